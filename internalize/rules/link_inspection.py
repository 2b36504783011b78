"""Applies every rule to a link of IR, under one policy or several."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ..base.names import listing
from ..device.predicted import structor_kernels
from ..host import conventions
from ..inputs.outcomes import Diagnostic, Unchecked
from ..model import STRUCTOR_LISTS, Need
from ..passes.llvm_link import BUILTIN
from ..policy.policies import AMDGPU_FLAG
from ..programs import needs as image_needs
from ..programs.images import SimulatedImage
from ..simulation import drivers, fates
from ..simulation.pipeline import Pipeline, Pipelines
from ..simulation.simulator import Depth, SimulatedLink, Simulator
from ..simulation.uses import used_by_code
from . import RULES
from .faults import Fault, FaultKind, Reach
from .inspection import Inspection, placed
from .rule import LinkCase, PlannedCase, SimulatedCase


def inspect_as_linked(image: SimulatedImage, pipelines: Pipelines, *, symbols: bool = False) -> Inspection:
    """For a verdict. If nothing shows whether the link has the flag, what only the flag would lose is a warning."""
    link = image.link
    depth: Depth = "symbols" if symbols else "needs"
    if not drivers.flag_is_unknown(link, pipelines.options):
        inspector = LinkInspector(image, pipelines, depth=depth)
        return inspector.inspect(inspector.pipelines[0], symbols=symbols)
    inspector = LinkInspector(image, pipelines, [pipelines.as_by_driver(link), pipelines.pipeline(link)], depth=depth)
    plain = inspector.inspect(inspector.pipelines[0], symbols=symbols)
    # Only the host's names are read from the second link, so files that cannot affect them are left out of it.
    if (part := link.around({need.symbol for need in plain.needs if need.source != "runtime"})) is not link:
        inspector = LinkInspector(replace(image, link=part), pipelines, inspector.pipelines[1:], depth="needs")
    flagged = inspector.inspect(inspector.pipelines[-1], symbols=symbols and part is link)
    # Every OpenMP program would lose the runtime's own names, so those say nothing about this one.
    at_risk = {need.symbol for need in flagged.needs if need.source != "runtime"} & flagged.lost - plain.lost
    warnings = (_if_flagged(fault) for fault in flagged.faults if fault.is_lookup and fault.symbol in at_risk)
    return plain._replace(faults=(*plain.faults, *warnings), diagnostics=(*plain.diagnostics, *flagged.notes))


def faults_beyond(source: SimulatedImage, made: Sequence[Inspection], pipelines: Pipelines) -> list[Fault]:
    """The errors of a link that the images said to come from it do not have.

    With no command, the link is the one that loses least, and its other files may not have been given.
    """
    link = source.link
    inspector = LinkInspector(source, pipelines, [] if link.command else [pipelines.as_by_driver(link)], depth="needs")
    observed = {fault.symbol for inspection in made for fault in inspection.faults}
    resolving = {need.symbol for inspection in made for need in inspection.needs}
    errors = (f for f in inspector.inspect(inspector.pipelines[0]).faults if f.is_error and f.symbol not in observed)
    about_needs = (FaultKind.SIZE_MISMATCH, *(kind for kind in FaultKind if kind.reach is Reach.LOOKUP))
    return [fault for fault in errors if link.command or (fault.kind in about_needs and fault.symbol in resolving)]


def _if_flagged(fault: Fault) -> Fault:
    cause = f"only if linked with {AMDGPU_FLAG}: {fault.cause}"
    return fault._replace(cause=cause, severity="warning", only_with_flag=fault.is_error)


class LinkInspector:
    """One link under some pipelines, which share its parse."""

    def __init__(
        self, image: SimulatedImage, planner: Pipelines, pipelines: Sequence[Pipeline] = (), *, depth: Depth = "symbols"
    ) -> None:
        self._image, self._planner, self._options = image, planner, planner.options
        self._rules = [rule for rule in RULES if rule.in_simulation]
        self.link = link = image.link
        self.pipelines = pipelines or [planner.pipeline(link)]
        self.needs = image_needs.of_link(image, self.pipelines[0].llvm)
        self._names = {need.symbol for need in self.needs}
        # A probed name is a need only if code uses it, and a policy might delete that code.
        case = LinkCase(self._options, link, self.needs)
        if any(map(_is_probe, self.needs)) or not all(rule.ignores_dead_code(case) for rule in self._rules):
            depth = "bodies"
        self.simulator = Simulator(link, self._options, self.pipelines, self._names, depth)

    def inspect(self, pipeline: Pipeline, *, symbols: bool = False) -> Inspection:
        if not symbols and (clean := self.surely_clean(pipeline)):
            return clean
        return self.of_simulation(self.simulator.run(pipeline), symbols=symbols)

    def surely_clean(self, pipeline: Pipeline) -> Inspection | None:
        """The result, if it can be shown without the optimizer that there is nothing to report."""
        if any(array in self.link.defined for array in STRUCTOR_LISTS):
            return None  # Only a simulation can tell what the needs are.
        case = PlannedCase(self._options, self.link, self.needs, pipeline, self.simulator)
        if not all(rule.surely_silent(case) for rule in self._rules):
            return None
        needs = [need for need in self.needs if not _is_probe(need) or need.symbol in self._used]
        return Inspection(needs, diagnostics=self._diagnostics(pipeline, case.diagnostics), simulated=pipeline.choice)

    def of_simulation(self, simulation: SimulatedLink, *, symbols: bool = False) -> Inspection:
        pipeline = simulation.pipeline
        in_use = (need for need in self.needs if not _is_probe(need) or self._is_in_use(need, simulation))
        needs = image_needs.merge((*in_use, *conventions.structor_kernels(structor_kernels(simulation.result))))
        case = SimulatedCase(self._options, self.link, needs, simulation, simulation.exports.unresolved(needs))
        faults = [fault for rule in RULES if rule.in_simulation for fault in rule.in_simulation(case)]
        more = (*case.diagnostics, *self._planner.notes_on_optimizer(pipeline), *self._retain_cost(simulation))
        return Inspection(
            needs,
            {need.symbol for need in case.lost},
            placed((fault._replace(simulated=pipeline.choice) for fault in faults), self._image),
            self._diagnostics(pipeline, more),
            fates.simulated(simulation) if symbols else None,
            pipeline.choice,
        )

    @cached_property
    def _used(self) -> set[str]:
        return used_by_code(self.simulator.start.modules)

    def _is_in_use(self, need: Need, simulation: SimulatedLink) -> bool:
        """Judged before the symbol is made local, since the optimizer then folds its loads to zero."""
        if need.symbol not in self._used:
            return False
        decision = simulation.last(need.symbol, "internalized")
        if decision is None or decision.step == BUILTIN or not simulation.pipeline.starts_with_lto:
            return True
        return bool(decision.users)  # If it had no users by then, full LTO had optimized the last use away.

    def _diagnostics(self, pipeline: Pipeline, more: Iterable[Diagnostic]) -> list[Diagnostic]:
        link = self.link
        found: list[Diagnostic] = list(self._planner.notes_on(pipeline, link))
        if self._image.has_host and not self._image.scopes:
            offered = {need.symbol for need in image_needs.offered(link.taken)}
            if unnamed := sorted(name for name in offered - self._names if not name.endswith(".managed")):
                found.append(f"the host code given does not look up {listing(unnamed)}; pass any host file that does")
        origin = link.command.origin if link.command else link.name
        doubts = self._planner.doubts_about(pipeline, link)
        return [*found, *(Unchecked(origin, doubt, self._image.inputs) for doubt in doubts), *more]

    def _retain_cost(self, simulation: SimulatedLink) -> Iterator[str]:
        retained = simulation.result.members("llvm.used") if self.link.builtins else ()
        if unused := [name for name in retained if fates.is_retained_unused(simulation, name)]:
            yield f"retain keeps {listing(unused)} in this program, although no device code uses that"


def _is_probe(need: Need) -> bool:
    return need.source == "runtime" and need.role in conventions.PROBED_ROLES
