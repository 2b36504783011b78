"""Finds the policy that, run on the objects, loses what a finished image is seen to have lost."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import InputError
from ..model import Need
from ..native.image import NativeImage
from ..native.loader import resolves
from ..passes.llvm_link import BUILTIN
from ..policy.policies import FLAG, default_name
from ..results import Finding, Problem
from ..targets import family, runs_on
from . import image_needs, locations
from .compare import fitting_policies
from .links import Link
from .losses import Loss, SimulatedLosses
from .project import Project
from .simulator import Simulation
from .subjects import Subject
from .verdicts import LinkJudge, Verdict


class Attribution(NamedTuple):
    policy: str
    flag: str | None
    exact: bool
    """It loses just the names that the image lost, no more and no fewer."""
    lost: int
    loss: Loss


class Attributor:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.links = [subject for subject in project.subjects if isinstance(subject.code, Link)]
        self._finished = {
            subject.origin: (subject, subject.code)
            for subject in project.subjects
            if isinstance(subject.code, NativeImage) and subject.needs
        }
        self._simulated: dict[Subject, list[Simulation]] = {}
        self.found: dict[tuple[str, str], Attribution] = {}
        """By image and symbol."""

    def only_explains(self, subject: Subject) -> bool:
        """Whether this is IR that one of the finished images may have been linked from."""
        return subject in self.links and any(_is_source(subject, image) for _, image in self._finished.values())

    def explain(self, verdict: Verdict) -> Verdict:
        """Replaces what could be observed of each loss with the cause that the objects show."""
        lost = {need.symbol for need in verdict.image.needs or () if not need.resolvable}
        if not lost or verdict.image.origin not in self._finished:
            return verdict
        subject, image = self._finished[verdict.image.origin]
        source = next((link for link in self.links if _is_source(link, image)), None)
        if source is None:
            return verdict
        found = _best_fit(self._simulations(source), source.link, image_needs.of_finished(subject, image), lost)
        self.found |= {(subject.origin, name): attribution for name, attribution in found.items()}
        findings = (_with_cause(f, found[f.symbol], source.link) if f.symbol in found else f for f in verdict.findings)
        return verdict._replace(findings=tuple(findings))

    def policies_losing(self, name: str) -> list[str]:
        """For a name that resolves under the chosen policy, where no finished image says what really ran."""
        source = next((s for s in self.links if name in s.link.defined and not self.only_explains(s)), None)
        simulations = self._simulations(source) if source else []
        return [s.build.policy.name for s in simulations if not resolves(s.exports, Need(name, "any", ""))]

    def _simulations(self, source: Subject) -> list[Simulation]:
        if source not in self._simulated:
            # On a tie the user's policy is the answer, then the plainest build, then the usual one.
            first = (self._project.options.policy or "none", "none", "lto", default_name(source.link.triple))
            judge = LinkJudge(self._project, source, list(dict.fromkeys((*first, *fitting_policies(source.link)))))
            simulations = self._simulated[source] = []
            for build in judge.builds:
                try:
                    simulations.append(judge.simulator.run(build))
                except InputError as error:
                    self._project.problems.append(Problem(error.origin, error.cause))
        return self._simulated[source]


def _is_source(link: Subject, image: NativeImage) -> bool:
    triple, arch = link.code.triple, link.code.arch
    return family(triple) == family(image.triple) and (not arch or not image.arch or runs_on(arch, image.arch))


def _best_fit(
    simulations: Sequence[Simulation], link: Link, needs: Sequence[Need], observed: set[str]
) -> dict[str, Attribution]:
    """For each observed loss that some policy reproduces, the policy that fits the whole image best."""
    own = [need for need in needs if need.symbol in link.available]  # Other objects may not have been given.
    seen = observed & link.available
    predicted = [(s, {need.symbol for need in own if not resolves(s.exports, need)}) for s in simulations]
    found: dict[str, Attribution] = {}
    for simulation, lost in sorted(predicted, key=lambda pair: len(pair[1] ^ seen)):
        losses = SimulatedLosses(simulation, link, {need.symbol for need in needs})
        for need in own:
            if need.symbol in lost and need.symbol in seen and need.symbol not in found:
                loss = losses.explain(need)
                decision = simulation.last(need.symbol, "internalized") if loss.rule == "internalized" else None
                flag = decision and (decision.step if decision.step in (FLAG, BUILTIN) else "-passes=internalize")
                found[need.symbol] = Attribution(simulation.build.policy.name, flag, lost == seen, len(lost), loss)
    return found


def _with_cause(finding: Finding, attribution: Attribution, link: Link) -> Finding:
    loss = attribution.loss
    return finding._replace(
        rule=loss.rule,
        cause=loss.cause,
        fix=loss.fix,
        users=loss.users,
        location=locations.of_symbol(loss.definition, link.modules) if loss.definition else None,
        policy=attribution.policy,
    )
