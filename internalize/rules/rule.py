"""What a rule provides, and what it is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..base.glob import GlobList
from ..facts.exemptions import Exempted, Exemption
from ..model import Need, NestedPath
from ..options import Options
from ..results import Finding

if TYPE_CHECKING:
    from ..containers.format import ContainerContext
    from ..inputs.machines import Deployment
    from ..inputs.outcomes import Diagnostic
    from ..programs.build import Build
    from ..programs.fat_binaries import Program
    from ..programs.images import CompiledImage
    from ..programs.links import DeviceLink
    from ..simulation.pipeline import Pipeline
    from ..simulation.simulator import Simulation, Simulator


class Case:
    def __init__(self, options: Options, needs: Sequence[Need]) -> None:
        self.options = options
        self.needs = needs
        self.diagnostics: list[Diagnostic] = []

    def exempt(self, exemption: Exemption, subject: str) -> None:
        self.diagnostics.append(Exempted(exemption, subject))

    @cached_property
    def supplied(self) -> GlobList:
        return GlobList(self.options.supplied)


class CompiledCase(Case):
    def __init__(self, options: Options, needs: Sequence[Need], image: CompiledImage, build: Build) -> None:
        super().__init__(options, needs)
        self.image = image
        self.build = build
        self.lost = image.exports.unresolved(needs)


class MachineCase(Case):
    """Programs and the machines that they have to run on. A saved report can give these too."""

    def __init__(self, deployment: Deployment, programs: Sequence[Program]) -> None:
        super().__init__(deployment.options, ())
        self.deployment = deployment
        self.programs = programs


class BuildCase(MachineCase):
    def __init__(self, build: Build) -> None:
        super().__init__(build.deployment, build.programs)
        self.build = build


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


def in_file(
    finding: Finding, place: ContainerContext, origin: object = None, program: NestedPath | None = None
) -> Finding:
    where = str(origin or place.origin)
    return finding._replace(
        origin=where, file=place.origin.file, member=place.input.member, program=program or place.input
    )


def in_program(finding: Finding, program: Program) -> Finding:
    file = program.file
    return finding._replace(origin=str(file), file=file.file, member=file.member, program=file)


class Rule(NamedTuple):
    summaries: Mapping[str, str]
    """Each id that it reports, with one sentence about it."""
    title: str
    """A finding's headline, with {} for the symbol."""
    in_finished: Callable[[CompiledCase], Iterable[Finding]] | None = None
    in_simulation: Callable[[SimulatedCase], Iterable[Finding]] | None = None
    in_build: Callable[[BuildCase], Iterable[Finding]] | None = None
    """For findings about a file and not about one image."""
    is_failed_lookup: bool = False
    """Its findings are the needs that do not resolve, which a summary and `diff` count by name."""
    breaks_image: bool = False
    """After one of its errors, no look-up in that image succeeds."""
    every_command: bool = False
    """Even a command that is no gate, such as `images`, reports it."""

    # Two shortcuts save time on large links. Each is taken only if every rule with `in_simulation` allows it.
    surely_silent: Callable[[PlannedCase], bool] = lambda _: False
    """Whether it can be shown without the optimizer that it finds nothing."""
    ignores_dead_code: Callable[[LinkCase], bool] = lambda _: False
    """Whether it finds the same if the bodies of dead functions are never read."""
