"""Finds the policy that, run on the objects, loses what a compiled image is seen to have lost."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set

from ..errors import InputError
from ..gpus.triples import family
from ..model import Need
from ..passes.llvm_link import BUILTIN
from ..passes.lto import is_thin
from ..policy.policies import AMDGPU_FLAG, BUILT_IN, Policy, default_name, fitting
from ..programs.build import Build
from ..programs.images import CompiledImage, SimulatedImage
from ..programs.links import DeviceLink
from ..simulation.pipeline import Pipelines
from ..simulation.simulator import SimulatedLink
from .faults import Attribution, Fault, FaultKind
from .fixes import Advice, DropFlag
from .inspection import Inspection
from .link_inspection import LinkInspector
from .unresolved.causes import lacks_target
from .unresolved.simulated import SimulatedCauses

_LOST_WITH_THE_RUNTIME = Fault(
    FaultKind.INTERNALIZED,
    f"once the device runtime is inlined, nothing uses it, so {AMDGPU_FLAG} makes it internal and GlobalDCE deletes it",
    (DropFlag(),),
    step=AMDGPU_FLAG,
)


class Trials:
    """One link under each policy that fits it. A policy is simulated only when it is reached."""

    def __init__(self, source: SimulatedImage, planner: Pipelines) -> None:
        self.source = source
        # On a tie the user's or the command's policy is the answer, then the plainest build, then the usual one.
        stated = [None] if planner.options.policy or source.link.command else []
        others = [name for name in fitting(source.triple) if _could_have_run(BUILT_IN[name], source.link)]
        names = dict.fromkeys((*stated, "none", "lto", default_name(source.triple), *others))
        self._inspector = LinkInspector(source, planner, [planner.pipeline(source.link, name) for name in names])
        self._done: dict[str, SimulatedLink | None] = {}
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[SimulatedLink]:
        for pipeline in self._inspector.pipelines:
            if (name := pipeline.policy.name) not in self._done:
                try:
                    self._done[name] = self._inspector.simulator.run(pipeline)
                except InputError as error:
                    self._done[name] = None
                    self.notes.append(f"{name} could not be tried as the cause: {error}")
            if simulation := self._done[name]:
                yield simulation


class Attributor:
    def __init__(self, build: Build, planner: Pipelines) -> None:
        self._build, self._planner = build, planner
        self._trials: Trials | None = None  # Only the last is kept, or every later fork would pay for its memory.

    def explain(self, image: CompiledImage, inspection: Inspection) -> Inspection:
        """Replaces what could be observed of each loss with the cause that the objects show."""
        causes = dict(self._by_missing_target(image, inspection.faults))
        sources, lost = self._build.sources_of(image), inspection.lost - causes.keys()
        if not (sources and lost):
            return inspection._replace(faults=[_with_cause(f, causes.get(f.symbol), None) for f in inspection.faults])
        if not self._trials or self._trials.source is not sources[0]:
            self._trials = Trials(sources[0], self._planner)
        causes |= _by_policy(self._trials, image, inspection.needs, lost)
        causes |= _in_every_build(self._trials, inspection.needs, lost - causes.keys())
        faults = [_with_cause(fault, causes.get(fault.symbol), sources[0].link) for fault in inspection.faults]
        return inspection._replace(faults=faults, diagnostics=(*inspection.diagnostics, *self._trials.notes))

    def _by_missing_target(self, image: CompiledImage, faults: Sequence[Fault]) -> Iterator[tuple[str, Fault]]:
        """A name is missing from an image if its object was compiled only for the program's other targets."""
        links = [link for link in self._build.sources if link.product in image.scopes] if faults else []
        targets: dict[str, set[str]] = {}
        for link in links:
            for place in (place for place in link.places if place.scopes):
                targets.setdefault(str(place.scopes[0].host), set()).add(link.target)
        present = {link.target for link in self._build.sources_of(image)} if links else set()
        objects = {n.symbol: n.origin for link in links for n in link.needs if n.symbol in link.link.defined}
        for name in (fault.symbol for fault in faults if fault.kind is FaultKind.MISSING and fault.symbol in objects):
            if (built := targets.get(objects[name])) and built.isdisjoint(present):
                yield name, lacks_target(objects[name], sorted(built), image.target)


def _by_policy(trials: Trials, image: CompiledImage, needs: Sequence[Need], lost: Set[str]) -> dict[str, Fault]:
    """The causes under the first policy that loses the names that the image lost, and keeps those that it kept."""
    link = trials.source.link
    known = [need for need in needs if need.symbol in link.available]  # Other objects may not have been given.
    lost = lost & link.available
    for simulation in trials:
        if _fits(simulation, link, image, known, lost):
            return _causes(simulation, link, needs, lost, needs_api_list=False)
    # The generic pass loses any set of names under a suitable public API list. On AMDGPU a version script does too,
    # and LTO leaves no trace of which it was.
    for simulation in (s for s in trials if s.pipeline.policy.name == "generic" and family(link.triple) != "amdgpu"):
        if lost <= _lost_in(simulation, known):
            return _causes(simulation, link, needs, lost, needs_api_list=True)
    return {}


def _lost_in(simulation: SimulatedLink, needs: Sequence[Need]) -> set[str]:
    return {need.symbol for need in simulation.exports.unresolved(needs)}


def _fits(simulation: SimulatedLink, link: DeviceLink, image: CompiledImage, needs: list[Need], lost: Set[str]) -> bool:
    predicted, pipeline = _lost_in(simulation, needs), simulation.pipeline
    if not (pipeline.flag_acts_at_link and pipeline.has_full_lto and link.lacks_openmp_runtime):
        return predicted == lost
    # The device runtime was not given. Where the real link inlined it, a kernel's environment had no use left,
    # and the flag would have deleted it.
    environments = {need.symbol for need in needs if need.role == "kernel-environment"}
    return predicted ^ lost <= environments and environments.isdisjoint(image.exports.unreferenced)


def _could_have_run(policy: Policy, link: DeviceLink) -> bool:
    """An object's bitcode is past its compile, and only bitcode with a summary takes part in ThinLTO."""
    if policy.flag_pipeline in ("default", "pre-link"):
        return not all(ir.place.scopes for ir in link.taken)
    return "thin-link" not in policy.stages or any(map(is_thin, link.outlines))


def _causes(
    simulation: SimulatedLink, link: DeviceLink, needs: Sequence[Need], lost: Set[str], *, needs_api_list: bool
) -> dict[str, Fault]:
    causes, found = SimulatedCauses(simulation, link, {need.symbol for need in needs}), {}
    # A version script leaves the same file as the flag does, so only the link command can tell them apart.
    has_rival = simulation.pipeline.flag_acts_at_link and not link.command
    for need in (need for need in needs if need.symbol in lost):
        fault = _LOST_WITH_THE_RUNTIME if simulation.exports.resolves(need) else causes.explain(need)
        if has_rival and fault.step == AMDGPU_FLAG:
            fault = fault._replace(fixes=(*fault.fixes, Advice.NOT_THE_FLAG))
        option = fault.step if fault.step in (AMDGPU_FLAG, BUILTIN) else "-passes=internalize"
        policy = simulation.pipeline.policy.name
        found[need.symbol] = fault._replace(
            attribution=Attribution(policy, option if fault.step else None, len(lost), needs_api_list)
        )
    return found


def _in_every_build(trials: Trials, needs: Sequence[Need], lost: Set[str]) -> dict[str, Fault]:
    """The causes that are in the objects themselves, such as a static variable."""
    link = trials.source.link
    if not lost or (plainest := next(iter(trials), None)) is None:
        return {}
    causes = SimulatedCauses(plainest, link, {need.symbol for need in needs})
    suspects = (need for need in needs if need.symbol in lost)
    always = (n for n in suspects if n.symbol not in link.available or not any(s.exports.resolves(n) for s in trials))
    found = {need.symbol: causes.explain(need) for need in always}
    return {name: fault for name, fault in found.items() if fault.kind is not FaultKind.INTERNALIZED}


def _with_cause(fault: Fault, cause: Fault | None, link: DeviceLink | None) -> Fault:
    if fault.is_lookup and cause:
        return fault._replace(
            kind=cause.kind, cause=cause.cause, fixes=cause.fixes, users=cause.users, location=cause.location,
            step=cause.step, attribution=cause.attribution, observed_as=fault.kind,
        )  # fmt: skip
    if link and Advice.ADD_OBJECTS in fault.fixes:  # The objects were given, so the fix must not ask for them.
        text = f"{fault.cause}; it is defined in {link.name}, and no policy loses exactly these names"
        fix = "look in the device link for a version script, --exclude-libs, an API list or a strip step that omits it"
        return fault._replace(cause=text, fixes=(fix,))
    return fault
