"""Finds the policy that, run on the objects, loses what a finished image is seen to have lost."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError
from ..model import Need
from ..passes.llvm_link import BUILTIN
from ..policy.policies import FLAG, default_name, fitting
from ..program import needs as image_needs
from ..program.build import Build
from ..program.images import FinishedImage, LinkedImage
from ..program.links import DeviceLink
from ..results import Finding
from ..simulation.pipeline import Pipelines
from ..simulation.simulator import Simulation
from . import by_id, locations
from .judge import ImageResult, LinkJudge
from .unresolved import fixes
from .unresolved.causes import Cause, SimulatedCauses
from .unresolved.fixes import Fix


class Attribution(NamedTuple):
    policy: str
    flag: str | None
    exact: bool
    """It loses just the names that the image lost, no more and no fewer."""
    lost: int
    loss: Cause


class Attributor:
    def __init__(self, build: Build, pipelines: Pipelines) -> None:
        self._build = build
        self._pipelines = pipelines
        self._simulated: dict[tuple[LinkedImage, str | None], Simulation | None] = {}
        self._judges: dict[LinkedImage, LinkJudge] = {}
        self.found: dict[tuple[str, str], Attribution] = {}
        """By image and symbol."""
        self.notes: list[str] = []
        self.has_sources = bool(build.sources)

    def explain(self, image: FinishedImage, result: ImageResult) -> ImageResult:
        """Replaces what could be observed of each loss with the cause that the objects show."""
        sources = self._build.sources_of(image)
        lost = {need.symbol for need in result.image.needs or () if not need.resolvable} if sources else set()
        if not lost:
            return result
        source, needs = sources[0], image_needs.of_finished(image, sources)
        if source not in self._judges:  # Every later fork would pay for the memory of the earlier programs.
            self._judges, self._simulated = {}, {}
        found = {}
        if source.link.command:  # Its own policy is the answer if it fits, and the others need not be simulated.
            found = _best_fit(self._simulations(source, 1), source.link, needs, lost)
        if not any(attribution.exact for attribution in found.values()):
            found = _best_fit(self._simulations(source), source.link, needs, lost)
        self.found |= {(image.origin, name): attribution for name, attribution in found.items()}
        findings = (
            _with_cause(f, found.get(f.symbol), source.link) if by_id()[f.rule].is_failed_lookup else f
            for f in result.findings
        )
        return result._replace(findings=tuple(findings))

    def policies_losing(self, name: str) -> list[str]:
        """For a name that resolves under the chosen policy, where no finished image says what really ran."""
        source = next((image for image in self._build.links if name in image.link.defined), None)
        simulations = self._simulations(source) if source else []
        return [s.pipeline.policy.name for s in simulations if not s.exports.resolves(Need(name, "any", ""))]

    def _simulations(self, source: LinkedImage, count: int | None = None) -> list[Simulation]:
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
    """For each observed loss that some policy reproduces, the policy that fits the whole image best."""
    own = [need for need in needs if need.symbol in link.available]  # Other objects may not have been given.
    seen = observed & link.available
    predicted = [(s, {need.symbol for need in own if not s.exports.resolves(need)}) for s in simulations]
    found: dict[str, Attribution] = {}
    for simulation, lost in sorted(predicted, key=lambda pair: len(pair[1] ^ seen)):
        losses = SimulatedCauses(simulation, link, {need.symbol for need in needs})
        for need in own:
            if need.symbol in lost and need.symbol in seen and need.symbol not in found:
                loss = losses.explain(need)
                decision = simulation.last(need.symbol, "internalized") if loss.rule == "internalized" else None
                flag = decision and (decision.step if decision.step in (FLAG, BUILTIN) else "-passes=internalize")
                found[need.symbol] = Attribution(simulation.pipeline.policy.name, flag, lost == seen, len(lost), loss)
    return found


def _with_cause(finding: Finding, attribution: Attribution | None, link: DeviceLink) -> Finding:
    if attribution is None:
        return _unexplained(finding, link)
    loss = attribution.loss
    return finding._replace(
        rule=loss.rule,
        cause=loss.cause,
        fix=loss.fix,
        users=loss.users,
        location=locations.of_symbol(loss.definition, link.modules) if loss.definition else None,
        policy=attribution.policy,
        step=loss.step,
        observed_rule=finding.rule,
    )


def _unexplained(finding: Finding, link: DeviceLink) -> Finding:
    """The objects were given, so the fix must not ask for them."""
    if finding.fix is not Fix.UNKNOWN_LOSS:
        return finding
    if finding.symbol not in link.available:
        return finding._replace(
            cause=f"{finding.cause}; {link.name} does not define it either", fix=fixes.for_missing(None)
        )
    cause = f"{finding.cause}; it is defined in {link.name}, and no Internalize option would lose it"
    return finding._replace(
        cause=cause, fix="look for a version script, --exclude-libs or a strip step in the device link"
    )
