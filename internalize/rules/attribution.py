"""Finds the policy that, run on the objects, loses what a finished image is seen to have lost."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from ..errors import InputError
from ..gpus.triples import family
from ..model import Need
from ..passes.llvm_link import BUILTIN
from ..policy.policies import AMDGPU_FLAG, default_name, fitting
from ..programs import needs as image_needs
from ..programs.build import Build
from ..programs.images import CompiledImage, SimulatedImage
from ..programs.links import DeviceLink
from ..results import Finding
from ..simulation.pipeline import Pipelines
from ..simulation.simulator import Simulation
from . import by_id, locations
from .judge import ImageResult
from .link_judge import LinkJudge
from .unresolved.causes import Cause, lacks_target
from .unresolved.fixes import Fix
from .unresolved.simulated import SimulatedCauses

_WITH_THE_RUNTIME = Cause(
    "internalized",
    f"once the device runtime is inlined, nothing uses it, so {AMDGPU_FLAG} makes it internal and GlobalDCE deletes it",
    f"link without {AMDGPU_FLAG}",
    step=AMDGPU_FLAG,
)


class Attribution(NamedTuple):
    policy: str
    flag: str | None
    lost: int
    loss: Cause
    has_list: bool = False
    """The policy fits only with a public API list."""


class Attributor:
    def __init__(self, build: Build, pipelines: Pipelines) -> None:
        self._build = build
        self._pipelines = pipelines
        self._simulated: dict[tuple[SimulatedImage, str | None], Simulation | None] = {}
        self._judges: dict[SimulatedImage, LinkJudge] = {}
        self.found: dict[tuple[str, str], Attribution] = {}
        """By image and symbol."""
        self.notes: list[str] = []
        self.has_sources = bool(build.sources)

    def explain(self, image: CompiledImage, result: ImageResult) -> ImageResult:
        """Replaces what could be observed of each loss with the cause that the objects show."""
        result = self._with_objects_lacking(image, result)
        sources = self._build.sources_of(image)
        lost = {need.symbol for need in result.image.needs or () if not need.resolvable} if sources else set()
        if not (lost := lost - {finding.symbol for finding in result.findings if finding.observed_rule}):
            return result
        source, needs = sources[0], image_needs.of_finished(image, sources)
        if source not in self._judges:  # Every later fork would pay for the memory of the earlier programs.
            self._judges, self._simulated = {}, {}
        found = {}
        if source.link.command:  # Its own policy is the answer if it fits, and the others need not be simulated.
            found = _best_fit(self._simulations(source, 1), source.link, needs, lost)
        if not found:
            found = _best_fit(self._simulations(source), source.link, needs, lost)
        self.found |= {(image.origin, name): attribution for name, attribution in found.items()}
        plain = {} if lost <= found.keys() else self._in_every_build(source, needs, lost - found.keys())
        findings = (_with_cause(f, found.get(f.symbol), plain.get(f.symbol), source.link) for f in result.findings)
        return result._replace(findings=tuple(findings))

    def _with_objects_lacking(self, image: CompiledImage, result: ImageResult) -> ImageResult:
        """A name is missing from an image if its object was compiled only for the program's other targets."""
        links = [link for link in self._build.sources if link.product in image.scopes] if result.findings else []
        targets: dict[str, set[str]] = {}
        for link in links:
            for place in link.places:
                targets.setdefault(str(place.scopes[0].host) if place.scopes else "", set()).add(link.target)
        present = {link.target for link in links if link.may_become(image)}
        owners = {n.symbol: n.origin for link in links for n in link.needs if n.symbol in link.link.defined}

        def explained(finding: Finding) -> Finding:
            own = targets.get(owners.get(finding.symbol, "?"))
            if finding.rule != "missing" or not own or own & present:
                return finding
            loss = lacks_target(owners[finding.symbol], sorted(own), image.target)
            return finding._replace(cause=loss.cause, fix=loss.fix, observed_rule=finding.rule)

        return result._replace(findings=tuple(map(explained, result.findings)))

    def _in_every_build(self, source: SimulatedImage, needs: Sequence[Need], lost: set[str]) -> dict[str, Cause]:
        """The causes that are in the objects themselves, such as a static variable."""
        simulations = self._simulations(source, 1 if not lost & source.link.available else None)
        causes = [SimulatedCauses(s, source.link, {need.symbol for need in needs}) for s in simulations[:1]]
        always = (n for n in needs if n.symbol in lost and not any(s.exports.resolves(n) for s in simulations))
        found = {need.symbol: own.explain(need) for need in always for own in causes}
        return {name: cause for name, cause in found.items() if cause.rule != "internalized"}

    def policies_losing(self, name: str) -> list[str]:
        """For a name that resolves under the chosen policy, where no finished image says what really ran."""
        source = next((image for image in self._build.links if name in image.link.defined), None)
        simulations = self._simulations(source) if source else []
        return [s.pipeline.policy.name for s in simulations if not s.exports.resolves(Need(name, "any", ""))]

    def _simulations(self, source: SimulatedImage, count: int | None = None) -> list[Simulation]:
        if source not in self._judges:
            # On a tie the user's or the command's policy is the answer, then the plainest build, then the usual one.
            known = self._pipelines.options.policy or source.link.command
            first = self._pipelines.pipeline(source.link).policy.name if known else "none"
            names = (first, "none", "lto", default_name(source.triple), *fitting(source.triple))
            self._judges[source] = LinkJudge(source, self._pipelines, list(dict.fromkeys(names)))
        judge = self._judges[source]
        for pipeline in judge.pipelines[:count]:
            if (key := (source, pipeline.policy.name)) not in self._simulated:
                try:
                    self._simulated[key] = judge.simulator.run(pipeline)
                except InputError as error:
                    self._simulated[key] = None
                    self.notes.append(f"{pipeline.policy.name} could not be tried as the cause: {error}")
        return [s for pipeline in judge.pipelines[:count] if (s := self._simulated[source, pipeline.policy.name])]


def _best_fit(
    simulations: Sequence[Simulation], link: DeviceLink, needs: Sequence[Need], observed: set[str]
) -> dict[str, Attribution]:
    """The causes under the first policy that loses the names that the image lost, and keeps those that it kept."""
    own = [need for need in needs if need.symbol in link.available]  # Other objects may not have been given.
    seen = observed & link.available
    # Whether a kernel's environment has a use when the flag acts depends on the device runtime's code.
    open_ended = {n.symbol for n in own if n.role == "kernel-environment" and link.lacks_openmp_runtime}
    predicted = [(s, {need.symbol for need in own if not s.exports.resolves(need)}) for s in simulations]
    for has_list, (simulation, lost) in product((False, True), predicted):
        name = simulation.pipeline.policy.name
        # Some list fits any loss. On AMDGPU, so does some version script, and LTO leaves no trace of which it was.
        excused = open_ended if name == "amdgpu-lto" else set()
        excused = lost - seen if has_list and name == "generic" and family(link.triple) != "amdgpu" else excused
        if (lost ^ seen) - excused:
            continue
        losses, found = SimulatedCauses(simulation, link, {need.symbol for need in needs}), {}
        for need in (need for need in own if need.symbol in seen):
            decision = simulation.last(need.symbol, "internalized")
            loss = losses.explain(need) if need.symbol in lost else _WITH_THE_RUNTIME
            step = decision.step if decision else AMDGPU_FLAG
            flag = (
                (step if step in (AMDGPU_FLAG, BUILTIN) else "-passes=internalize")
                if loss.rule == "internalized"
                else None
            )
            found[need.symbol] = Attribution(name, flag, len(seen), loss, has_list)
        return found
    return {}


def _with_cause(finding: Finding, attribution: Attribution | None, plain: Cause | None, link: DeviceLink) -> Finding:
    if finding.observed_rule or not by_id()[finding.rule].is_failed_lookup:
        return finding
    loss = attribution.loss if attribution else plain
    if loss is None:
        return _unexplained(finding, link)
    return finding._replace(
        rule=loss.rule,
        cause=loss.cause,
        fix=loss.fix,
        users=loss.users,
        location=locations.of_symbol(loss.definition, link.modules) if loss.definition else None,
        policy=attribution.policy if attribution else None,
        step=loss.step,
        observed_rule=finding.rule,
    )


def _unexplained(finding: Finding, link: DeviceLink) -> Finding:
    """The objects were given, so the fix must not ask for them."""
    if finding.fix is not Fix.UNKNOWN_LOSS:
        return finding
    cause = f"{finding.cause}; it is defined in {link.name}, and no policy loses exactly these names"
    fix = (
        "look in the device link for a version script, --exclude-libs, a public API list or a strip step that omits it"
    )
    return finding._replace(cause=cause, fix=fix)
