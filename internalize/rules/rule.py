"""What a rule provides, and what it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..model import Need
from ..options import Options
from ..policy.glob import GlobList
from ..results import Finding

if TYPE_CHECKING:
    from ..program.images import FinishedImage
    from ..program.links import DeviceLink
    from ..program.program import Program
    from ..simulation.pipeline import Pipeline
    from ..simulation.simulator import Simulation, Simulator


class Case:
    def __init__(self, options: Options, needs: Sequence[Need]) -> None:
        self.options = options
        self.needs = needs

    @cached_property
    def supplied(self) -> GlobList:
        return GlobList(self.options.supplied)


class FinishedCase(Case):
    def __init__(self, options: Options, needs: Sequence[Need], image: FinishedImage, program: Program) -> None:
        super().__init__(options, needs)
        self.image = image
        self.program = program
        self.lost = image.exports.unresolved(needs)


class LinkCase(Case):
    """A link of which only the symbol tables have been read."""

    def __init__(self, options: Options, needs: Sequence[Need], link: DeviceLink) -> None:
        super().__init__(options, needs)
        self.link = link


class PlannedCase(LinkCase):
    """A link, and the pipeline that is about to be simulated on it."""

    def __init__(self, case: LinkCase, pipeline: Pipeline, simulator: Simulator) -> None:
        super().__init__(case.options, case.needs, case.link)
        self.pipeline = pipeline
        self.simulator = simulator


class SimulatedCase(LinkCase):
    def __init__(self, case: LinkCase, simulation: Simulation) -> None:
        super().__init__(case.options, case.needs, case.link)
        self.simulation = simulation
        self.lost = simulation.exports.unresolved(case.needs)


class Rule(NamedTuple):
    summaries: Mapping[str, str]
    """Each id that it reports, with one sentence about it."""
    title: str
    """A finding's headline, with {} for the symbol."""
    in_finished: Callable[[FinishedCase], Iterable[Finding]] | None = None
    in_simulation: Callable[[SimulatedCase], Iterable[Finding]] | None = None
    in_program: Callable[[Program, Options], Iterable[Finding]] | None = None
    """For findings about a file and not about one image."""
    is_failed_lookup: bool = False
    """Its findings are the needs that do not resolve, which a summary and `diff` count by name."""
    breaks_image: bool = False
    """After one of its errors, no look-up in that image succeeds."""
    every_command: bool = False
    """Even a command that is no gate, such as `images`, reports it."""

    # Two shortcuts save time on large links. Each is taken only if every rule with `in_simulation` allows it.
    surely_silent: Callable[[PlannedCase], bool] = lambda _: False
    """Whether the symbol tables prove that it finds nothing, so that no simulation is needed."""
    ignores_dead_code: Callable[[LinkCase], bool] = lambda _: False
    """Whether it finds the same if the bodies of dead functions are never read."""
