"""What a rule provides, and what it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..base.glob import GlobList
from ..facts.exemptions import Exempted, Exemption
from ..inputs.outcomes import Diagnostic
from ..model import Need
from ..options import Options
from ..programs.build import Build
from ..programs.images import CompiledImage
from ..programs.links import DeviceLink
from .faults import Fault

if TYPE_CHECKING:  # A check of compiled code loads no simulator.
    from ..simulation.pipeline import Pipeline
    from ..simulation.simulator import SimulatedLink, Simulator


@dataclass
class Case:
    options: Options
    diagnostics: list[Diagnostic] = field(default_factory=list, kw_only=True)

    def exempt(self, exemption: Exemption, subject: str) -> None:
        self.diagnostics.append(Exempted(exemption, subject))

    @cached_property
    def supplied(self) -> GlobList:
        return GlobList(self.options.supplied)


@dataclass
class BuildCase(Case):
    build: Build


@dataclass
class CompiledCase(BuildCase):
    image: CompiledImage
    needs: Sequence[Need]
    lost: Sequence[Need]


@dataclass
class LinkCase(Case):
    """A link of which only the symbol tables have been read."""

    link: DeviceLink
    needs: Sequence[Need]


@dataclass
class PlannedCase(LinkCase):
    """A link, and the pipeline that is about to be simulated on it."""

    pipeline: Pipeline
    simulator: Simulator


@dataclass
class SimulatedCase(LinkCase):
    simulation: SimulatedLink
    lost: Sequence[Need]


class Rule(NamedTuple):
    in_compiled: Callable[[CompiledCase], Iterable[Fault]] | None = None
    in_simulation: Callable[[SimulatedCase], Iterable[Fault]] | None = None
    in_build: Callable[[BuildCase], Iterable[Fault]] | None = None
    """For the faults of a host file, which are in no one image."""

    # Two shortcuts save time on large links. Each is taken only if every rule with `in_simulation` allows it.
    surely_silent: Callable[[PlannedCase], bool] = lambda _: False
    """Whether it can be shown without the optimizer that it finds nothing."""
    ignores_dead_code: Callable[[LinkCase], bool] = lambda _: False
    """Whether it finds the same if the bodies of dead functions are never read."""
