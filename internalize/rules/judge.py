"""Applies every rule to one finished image. `link_judge.py` does the same for IR."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..base.recent import Recent
from ..device.exports import Exports
from ..inputs.outcomes import Diagnostic, Unchecked
from ..model import Need
from ..options import Options
from ..programs import needs as image_needs
from ..programs.build import Build
from ..programs.images import CompiledImage, DeviceImage
from ..results import Finding, Image, NeedResult, SymbolResult
from . import RULES
from .rule import CompiledCase, in_file


class ImageResult(NamedTuple):
    image: Image
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    gaps: tuple[Unchecked, ...] = ()
    diagnostics: Sequence[Diagnostic] = ()


_RESOLVED = Recent[tuple[NeedResult, ...]]()


def need_results(needs: Sequence[Need], lost: Sequence[Need] = ()) -> tuple[NeedResult, ...]:
    results = _RESOLVED.get(needs, lambda: _all_resolved(needs))
    names = {need.symbol for need in lost}
    return (
        tuple([row._replace(resolvable=False) if row.symbol in names else row for row in results]) if lost else results
    )


def _all_resolved(needs: Sequence[Need]) -> tuple[NeedResult, ...]:
    return tuple([NeedResult(need.symbol, True, need.kind, need.source, need.evidence) for need in needs])


def placed(findings: Iterable[Finding], image: DeviceImage) -> tuple[Finding, ...]:
    return tuple(in_file(f._replace(arch=image.arch), image.places[0], image.origin) for f in findings)


def judge_finished(image: CompiledImage, build: Build, options: Options, *, symbols: bool = False) -> ImageResult:
    case = CompiledCase(options, image_needs.of_finished(image, build.sources_of(image)), image, build)
    described = Image(
        origin=image.origin,
        triple=image.triple,
        arch=image.arch,
        basis="observed",
        format=image.format,
        needs=need_results(case.needs, case.lost),
        symbols=_observed(image.exports) if symbols else None,
        file=image.file,
    )
    findings = placed((f for r in RULES if r.in_finished for f in r.in_finished(case)), image)
    return ImageResult(described, findings, (), (), (*image.exports.exempted, *case.diagnostics))


def _observed(image: Exports) -> tuple[SymbolResult, ...]:
    rows = {name: SymbolResult(name, "unknown", "declared", False, "it is undefined") for name in image.undefined}
    rows |= {n: SymbolResult(n, kind, "local", False, "it is local in the image") for n, kind in image.local.items()}
    for kind, names in (("function", image.functions), ("variable", image.variables), ("kernel", image.kernels)):
        rows |= {name: SymbolResult(name, kind, "preserved", True, "the image exports it") for name in names}
    return tuple(rows[name] for name in sorted(rows))
