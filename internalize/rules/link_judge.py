"""Applies every rule to a link of IR, under one policy or several."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ..base.names import listing
from ..device.predicted import structor_kernels
from ..host import conventions
from ..inputs.outcomes import Unchecked
from ..model import STRUCTOR_LISTS, Need
from ..passes.llvm_link import BUILTIN
from ..programs import needs as image_needs
from ..programs.images import SimulatedImage
from ..results import Image, NeedResult
from ..simulation import fates
from ..simulation.pipeline import Pipeline, Pipelines
from ..simulation.simulator import Depth, Simulation, Simulator
from ..simulation.uses import used_by_code
from . import RULES
from .judge import ImageResult, need_results, placed
from .rule import LinkCase, PlannedCase, SimulatedCase


def judge_link(image: SimulatedImage, pipelines: Pipelines, *, symbols: bool = False) -> ImageResult:
    judge = LinkJudge(image, pipelines, depth="symbols" if symbols else "needs")
    [pipeline] = judge.pipelines
    if not symbols and (result := judge.surely_clean(pipeline)):
        return result
    return judge.judge(judge.simulator.run(pipeline), symbols=symbols)


class LinkJudge:
    """One link under one policy or several."""

    def __init__(
        self,
        image: SimulatedImage,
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
        described = self._described(pipeline, need_results(needs))
        return ImageResult(described, (), tuple(self._notes(pipeline)), self._gaps(pipeline), case.diagnostics)

    def judge(self, simulation: Simulation, *, symbols: bool = False) -> ImageResult:
        needs = image_needs.merge(
            (
                *(need for need in self.needs if not _is_probe(need) or self._is_in_use(need, simulation)),
                *conventions.structor_kernels(structor_kernels(simulation.result)),
            )
        )
        case = SimulatedCase(LinkCase(self._options, needs, self.link), simulation)
        findings = [finding for rule in RULES if rule.in_simulation for finding in rule.in_simulation(case)]
        described = self._described(simulation.pipeline, need_results(needs, case.lost))
        return ImageResult(
            replace(described, symbols=fates.simulated(simulation) if symbols else None),
            placed(findings, self._image),
            (
                *self._notes(simulation.pipeline),
                *self._planner.notes_on_optimizer(simulation.pipeline),
                *self._retain_cost(simulation),
            ),
            self._gaps(simulation.pipeline),
            case.diagnostics,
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

    def _gaps(self, pipeline: Pipeline) -> tuple[Unchecked, ...]:
        origin = self.link.command.origin if self.link.command else ""
        return tuple(Unchecked.of(origin, doubt) for doubt in self._planner.doubts_about(pipeline, self.link))

    def _retain_cost(self, simulation: Simulation) -> Iterator[str]:
        retained = simulation.result.members("llvm.used") if self.link.builtins else ()
        if unused := [name for name in retained if fates.is_retained_unused(simulation, name)]:
            yield f"retain keeps {listing(unused)} in this program, although no device code uses that"


def _is_probe(need: Need) -> bool:
    return need.source == "runtime" and need.role in conventions.PROBED_ROLES
