"""Applies every rule to one image."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ..base.names import listing
from ..base.recent import Recent
from ..device.predicted import structor_kernels
from ..host import conventions
from ..inputs.outcomes import Gap, Remark
from ..model import STRUCTOR_LISTS, Need
from ..options import Options
from ..passes.llvm_link import BUILTIN
from ..program import needs as image_needs
from ..program.build import Build
from ..program.images import DeviceImage, FinishedImage, LinkedImage
from ..results import Finding, Image, NeedResult
from ..simulation import fates
from ..simulation.pipeline import Pipeline, Pipelines
from ..simulation.simulator import Depth, Simulation, Simulator
from ..simulation.uses import used_by_code
from . import RULES
from .rule import FinishedCase, LinkCase, PlannedCase, SimulatedCase, in_file


class ImageResult(NamedTuple):
    image: Image
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    remarks: Sequence[Remark] = ()


_RESOLVED = Recent[tuple[NeedResult, ...]]()


def _results(needs: Sequence[Need], lost: Sequence[Need] = ()) -> tuple[NeedResult, ...]:
    results = _RESOLVED.get(needs, lambda: _all_resolved(needs))
    names = {need.symbol for need in lost}
    return (
        tuple([row._replace(resolvable=False) if row.symbol in names else row for row in results]) if lost else results
    )


def _all_resolved(needs: Sequence[Need]) -> tuple[NeedResult, ...]:
    return tuple([NeedResult(need.symbol, True, need.kind, need.source, need.evidence) for need in needs])


def _placed(findings: Iterable[Finding], image: DeviceImage) -> tuple[Finding, ...]:
    return tuple(in_file(f._replace(arch=image.arch), image.places[0], image.origin) for f in findings)


def judge_finished(image: FinishedImage, build: Build, options: Options, *, symbols: bool = False) -> ImageResult:
    case = FinishedCase(options, image_needs.of_finished(image, build.sources_of(image)), image, build)
    described = Image(
        origin=image.origin,
        triple=image.triple,
        arch=image.arch,
        basis="observed",
        format=image.format,
        needs=_results(case.needs, case.lost),
        symbols=fates.observed(image.exports) if symbols else None,
        file=image.file,
    )
    findings = _placed((f for r in RULES if r.in_finished for f in r.in_finished(case)), image)
    return ImageResult(described, findings, (), (), (*image.exports.exempted, *case.remarks))


def judge_link(image: LinkedImage, pipelines: Pipelines, *, symbols: bool = False) -> ImageResult:
    judge = LinkJudge(image, pipelines, depth="symbols" if symbols else "needs")
    [pipeline] = judge.pipelines
    if not symbols and (result := judge.surely_clean(pipeline)):
        return result
    return judge.judge(judge.simulator.run(pipeline), symbols=symbols)


class LinkJudge:
    """One link under one policy or several."""

    def __init__(
        self,
        image: LinkedImage,
        pipelines: Pipelines,
        policies: Sequence[str | None] = (None,),
        *,
        depth: Depth = "symbols",
    ) -> None:
        self._image = image
        self._planner = pipelines
        self._options = options = pipelines.options
        self._rules = [rule for rule in RULES if rule.in_simulation]
        self.link = link = image.link
        self.pipelines = [pipelines.pipeline(link, name) for name in policies]
        self.needs = image_needs.of_link(image, self.pipelines[0].llvm)
        self._names = {need.symbol for need in self.needs}
        # A probed name is a need only if code uses it, and a policy might delete that code.
        case = LinkCase(options, self.needs, link)
        if any(map(_is_probe, self.needs)) or not all(rule.ignores_dead_code(case) for rule in self._rules):
            depth = "bodies"
        self.simulator = Simulator(link, options, self.pipelines, self._names, depth)

    def surely_clean(self, pipeline: Pipeline) -> ImageResult | None:
        """The result, if it can be shown without the optimizer that there is nothing to report."""
        if any(array in self.link.defined for array in STRUCTOR_LISTS):
            return None  # Only a simulation can tell what the needs are.
        case = PlannedCase(LinkCase(self._options, self.needs, self.link), pipeline, self.simulator)
        if not all(rule.surely_silent(case) for rule in self._rules):
            return None
        needs = [need for need in self.needs if not _is_probe(need) or need.symbol in self._used]
        described = self._described(pipeline, _results(needs))
        return ImageResult(described, (), tuple(self._notes(pipeline)), self._gaps(pipeline), case.remarks)

    def judge(self, simulation: Simulation, *, symbols: bool = False) -> ImageResult:
        needs = image_needs.merge(
            (
                *(need for need in self.needs if not _is_probe(need) or self._is_in_use(need, simulation)),
                *conventions.structor_kernels(structor_kernels(simulation.result)),
            )
        )
        case = SimulatedCase(LinkCase(self._options, needs, self.link), simulation)
        findings = [finding for rule in RULES if rule.in_simulation for finding in rule.in_simulation(case)]
        described = self._described(simulation.pipeline, _results(needs, case.lost))
        return ImageResult(
            replace(described, symbols=fates.simulated(simulation) if symbols else None),
            _placed(findings, self._image),
            (
                *self._notes(simulation.pipeline),
                *self._planner.notes_on_optimizer(simulation.pipeline),
                *self._retain_cost(simulation),
            ),
            self._gaps(simulation.pipeline),
            case.remarks,
        )

    @cached_property
    def _used(self) -> set[str]:
        return used_by_code(self.simulator.start.modules)

    def _is_in_use(self, need: Need, simulation: Simulation) -> bool:
        """Judged before the symbol is made local, since the optimizer then folds its loads to zero."""
        if need.symbol not in self._used:
            return False
        decision = simulation.last(need.symbol, "internalized")
        if decision is None or decision.step == BUILTIN or not simulation.pipeline.starts_with_lto:
            return True
        return bool(decision.users)  # If it had no users by then, full LTO had optimized the last use away.

    def _described(self, pipeline: Pipeline, needs: tuple[NeedResult, ...]) -> Image:
        link = self.link
        return Image(
            origin=link.name,
            triple=link.triple,
            arch=link.arch,
            basis="simulated",
            format="ir",
            policy=pipeline.policy.name,
            policy_from=pipeline.source,
            predicates=tuple(pipeline.predicates),
            llvm=pipeline.llvm,
            opt_level=pipeline.opt_level,
            needs=needs,
        )

    def _notes(self, pipeline: Pipeline) -> Iterator[str]:
        yield from self._planner.notes_on(pipeline, self.link)
        if self._image.has_host and not self._image.scopes:
            offered = {need.symbol for need in image_needs.offered(self.link.taken)}
            if unnamed := sorted(name for name in offered - self._names if not name.endswith(".managed")):
                yield f"the host code given does not look up {listing(unnamed)}; pass any host file that does"

    def _gaps(self, pipeline: Pipeline) -> tuple[Gap, ...]:
        origin = self.link.command.origin if self.link.command else ""
        return tuple(Gap.of(origin, doubt) for doubt in self._planner.doubts_about(pipeline, self.link))

    def _retain_cost(self, simulation: Simulation) -> Iterator[str]:
        retained = simulation.result.members("llvm.used") if self.link.builtins else ()
        if unused := [name for name in retained if fates.is_retained_unused(simulation, name)]:
            yield f"retain keeps {listing(unused)} in this program, although no device code uses that"


def _is_probe(need: Need) -> bool:
    return need.source == "runtime" and need.role in conventions.PROBED_ROLES
