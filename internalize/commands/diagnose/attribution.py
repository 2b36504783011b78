"""Finds the policy that, run on the objects, loses what a finished image is seen to have lost."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...errors import InputError
from ...model import Need
from ...passes.llvm_link import BUILTIN
from ...policy.policies import FLAG, default_name, fitting
from ...program import needs as image_needs
from ...program.images import DeviceImage, LinkedImage
from ...program.links import DeviceLink
from ...program.outcomes import Gap
from ...results import Finding
from ...rules import locations
from ...rules.judge import ImageResult, LinkJudge
from ...rules.unresolved.causes import Cause, SimulatedCauses
from ...simulation.simulator import Simulation
from ...targets import family, runs_on
from ..run import Run


class Attribution(NamedTuple):
    policy: str
    flag: str | None
    exact: bool
    """It loses just the names that the image lost, no more and no fewer."""
    lost: int
    loss: Cause


class Attributor:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.links = run.program.links
        self._finished = {image.origin: image for image in run.program.finished if image.needs}
        self._simulated: dict[LinkedImage, list[Simulation]] = {}
        self.found: dict[tuple[str, str], Attribution] = {}
        """By image and symbol."""

    def only_explains(self, link: LinkedImage) -> bool:
        """Whether one of the finished images may have been linked from this IR."""
        return any(_is_source(link, image) for image in self._finished.values())

    def explain(self, result: ImageResult) -> ImageResult:
        """Replaces what could be observed of each loss with the cause that the objects show."""
        lost = {need.symbol for need in result.image.needs or () if not need.resolvable}
        if not lost or result.image.origin not in self._finished:
            return result
        image = self._finished[result.image.origin]
        source = next((link for link in self.links if _is_source(link, image)), None)
        if source is None:
            return result
        found = _best_fit(self._simulations(source), source.link, image_needs.of_finished(image), lost)
        self.found |= {(image.origin, name): attribution for name, attribution in found.items()}
        findings = (_with_cause(f, found[f.symbol], source.link) if f.symbol in found else f for f in result.findings)
        return result._replace(findings=tuple(findings))

    def policies_losing(self, name: str) -> list[str]:
        """For a name that resolves under the chosen policy, where no finished image says what really ran."""
        source = next((s for s in self.links if name in s.link.defined and not self.only_explains(s)), None)
        simulations = self._simulations(source) if source else []
        return [s.pipeline.policy.name for s in simulations if not s.exports.resolves(Need(name, "any", ""))]

    def _simulations(self, source: LinkedImage) -> list[Simulation]:
        if source not in self._simulated:
            # On a tie the user's policy is the answer, then the plainest build, then the usual one.
            first = (self._run.options.policy or "none", "none", "lto", default_name(source.triple))
            judge = LinkJudge(source, self._run.pipelines, list(dict.fromkeys((*first, *fitting(source.triple)))))
            simulations = self._simulated[source] = []
            for pipeline in judge.pipelines:
                try:
                    simulations.append(judge.simulator.run(pipeline))
                except InputError as error:
                    self._run.gaps.append(Gap(error.origin, error.cause, source.inputs))
        return self._simulated[source]


def _is_source(link: DeviceImage, image: DeviceImage) -> bool:
    same_family = family(link.triple) == family(image.triple)
    return same_family and (not link.arch or not image.arch or runs_on(link.arch, image.arch))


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


def _with_cause(finding: Finding, attribution: Attribution, link: DeviceLink) -> Finding:
    loss = attribution.loss
    return finding._replace(
        rule=loss.rule,
        cause=loss.cause,
        fix=loss.fix,
        users=loss.users,
        location=locations.of_symbol(loss.definition, link.modules) if loss.definition else None,
        policy=attribution.policy,
    )
