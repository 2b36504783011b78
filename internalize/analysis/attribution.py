"""Finds the policy that, run on the objects, loses what the finished image is seen to have lost."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ..model import Need
from ..native.loader import resolves
from ..passes.llvm_link import BUILTIN
from ..policy.policies import FLAG, default_name
from .compare import fitting_policies
from .losses import Loss, SimulatedLosses
from .project import Project
from .simulator import Simulation
from .subjects import Subject
from .verdicts import LinkJudge


class Attribution(NamedTuple):
    policy: str
    flag: str | None
    exact: bool
    """It loses just the names that the image lost, no more and no fewer."""
    lost: int
    loss: Loss


def responsible_flag(simulation: Simulation, name: str) -> str | None:
    decision = simulation.last(name, "internalized")
    if decision is None:
        return None
    return decision.step if decision.step in (FLAG, BUILTIN) else "-passes=internalize"


class Reproducer:
    def __init__(self, project: Project, subject: Subject) -> None:
        self._subject = subject
        # On a tie the plainest build is the answer, and then the usual one.
        usual = dict.fromkeys(
            ("none", "lto", default_name(subject.link.triple), *fitting_policies(subject.link))
        )
        self._judge = LinkJudge(
            project, subject, [project.options.policy] if project.options.policy else list(usual)
        )

    @cached_property
    def _simulations(self) -> list[Simulation]:
        return [self._judge.simulator.run(build) for build in self._judge.builds]

    def policies_losing(self, need: Need) -> list[str]:
        return [s.build.policy.name for s in self._simulations if not resolves(s.exports, need)]

    def attribute(self, needs: Sequence[Need], observed: set[str]) -> dict[str, Attribution]:
        """For each observed loss that some policy reproduces, the policy that fits the whole image best."""
        link = self._subject.link
        known = link.defined | {name for ir in link.left_out for name in ir.unit.outline.symbols}
        own = [need for need in needs if need.symbol in known]  # Other objects may not have been given.
        seen = observed & known
        predicted = [
            (s, {need.symbol for need in own if not resolves(s.exports, need)}) for s in self._simulations
        ]
        found: dict[str, Attribution] = {}
        for simulation, lost in sorted(predicted, key=lambda pair: len(pair[1] ^ seen)):
            losses = SimulatedLosses(simulation, link, {need.symbol for need in needs})
            for need in own:
                if need.symbol in lost and need.symbol in seen and need.symbol not in found:
                    loss = losses.explain(need)
                    flag = responsible_flag(simulation, need.symbol) if loss.rule == "internalized" else None
                    found[need.symbol] = Attribution(
                        simulation.build.policy.name, flag, lost == seen, len(lost), loss
                    )
        return found
