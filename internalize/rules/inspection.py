"""Applies every rule to one compiled image. `link_inspection.py` does the same for IR."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from typing import NamedTuple

from ..device.exports import Exports
from ..inputs.outcomes import Diagnostic
from ..model import Need
from ..options import Options
from ..programs import needs as image_needs
from ..programs.build import Build
from ..programs.images import CompiledImage, DeviceImage
from ..results import SymbolResult
from ..simulation.drivers import Choice
from . import RULES
from .faults import Fault
from .rule import CompiledCase


class Inspection(NamedTuple):
    """What the rules found in one image."""

    needs: Sequence[Need]
    lost: Set[str] = frozenset()
    """The needs that do not resolve."""
    faults: Sequence[Fault] = ()
    diagnostics: Sequence[Diagnostic] = ()
    symbols: tuple[SymbolResult, ...] | None = None
    simulated: Choice | None = None
    """None for compiled code."""

    @property
    def notes(self) -> list[str]:
        return [item for item in self.diagnostics if isinstance(item, str)]


def placed(faults: Iterable[Fault], image: DeviceImage) -> tuple[Fault, ...]:
    return tuple(fault.in_file(image.places[0])._replace(origin=image.origin, arch=image.arch) for fault in faults)


def inspect_compiled(image: CompiledImage, build: Build, options: Options, *, symbols: bool = False) -> Inspection:
    needs = image_needs.of_compiled(image, build.sources_of(image))
    case = CompiledCase(options, build, image, needs, image.exports.unresolved(needs))
    faults = placed((fault for rule in RULES if rule.in_compiled for fault in rule.in_compiled(case)), image)
    lost = {*(need.symbol for need in case.lost), *(fault.symbol for fault in faults if fault.is_lookup)}
    diagnostics = (*image.exports.exempted, *case.diagnostics)
    return Inspection(needs, lost, faults, diagnostics, _observed(image.exports) if symbols else None)


def _observed(image: Exports) -> tuple[SymbolResult, ...]:
    rows = {name: SymbolResult(name, "unknown", "declared", False, "it is undefined") for name in image.undefined}
    rows |= {n: SymbolResult(n, kind, "local", False, "it is local in the image") for n, kind in image.local.items()}
    for kind, names in (("function", image.functions), ("variable", image.variables), ("kernel", image.kernels)):
        rows |= {name: SymbolResult(name, kind, "preserved", True, "the image exports it") for name in names}
    return tuple(rows[name] for name in sorted(rows))
