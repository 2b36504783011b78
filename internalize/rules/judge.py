"""Applies every rule to one finished image. `link_judge.py` does the same for IR."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..base.recent import Recent
from ..device.exports import Exports
from ..inputs.outcomes import Gap, Remark
from ..model import Need
from ..options import Options
from ..program import needs as image_needs
from ..program.build import Build
from ..program.images import DeviceImage, FinishedImage
from ..results import Finding, Image, NeedResult, SymbolResult
from . import RULES
from .rule import FinishedCase, in_file


class ImageResult(NamedTuple):
    image: Image
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    remarks: Sequence[Remark] = ()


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


def judge_finished(image: FinishedImage, build: Build, options: Options, *, symbols: bool = False) -> ImageResult:
    case = FinishedCase(options, image_needs.of_finished(image, build.sources_of(image)), image, build)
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
    return ImageResult(described, findings, (), (), (*image.exports.exempted, *case.remarks))


def _observed(image: Exports) -> tuple[SymbolResult, ...]:
    rows = {name: SymbolResult(name, "unknown", "declared", False, "it is undefined") for name in image.undefined}
    rows |= {n: SymbolResult(n, kind, "local", False, "it is local in the image") for n, kind in image.local.items()}
    for kind, names in (("function", image.functions), ("variable", image.variables), ("kernel", image.kernels)):
        rows |= {name: SymbolResult(name, kind, "preserved", True, "the image exports it") for name in names}
    return tuple(rows[name] for name in sorted(rows))
