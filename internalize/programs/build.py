"""The inputs of one command: read, sorted into programs, and paired with their needs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..host.format import HostCode
from ..inputs.contents import Contents
from ..inputs.machines import Deployment
from ..inputs.outcomes import Diagnostic
from ..model import Need, NestedPath
from .fat_binaries import FatBinary, Program, programs_of
from .image_selection import loads
from .images import CompiledImage, DeviceImage, SimulatedImage


@dataclass(frozen=True)
class Build:
    contents: Contents
    every_image: Sequence[DeviceImage]
    prelinked: Sequence[CompiledImage]
    """The inputs of nvcc's device link, which a linked file keeps in case the driver has to link them again."""
    without_image: Sequence[tuple[HostCode, Sequence[Need]]]
    """The linked programs that look names up and have no device code for them."""
    deployment: Deployment
    judged_sources: frozenset[DeviceImage]
    """The `sources` that get a verdict of their own too."""
    diagnostics: Sequence[Diagnostic]
    files: Sequence[str]
    """Every file that was read."""

    @cached_property
    def sources(self) -> list[SimulatedImage]:
        """The links whose finished programs are among the inputs. They serve to explain what those have lost."""
        return [image for image in self.every_image if isinstance(image, SimulatedImage) and image.product]

    @cached_property
    def all_images(self) -> list[DeviceImage]:
        """Those of the programs, for every target."""
        return [image for image in self.every_image if not image.product or image in self.judged_sources]

    @cached_property
    def images(self) -> list[DeviceImage]:
        """Those that get a verdict. On a real machine, a fault in an image that no GPU loads does no harm."""
        selected = [image for image in self.all_images if self.deployment.selects(image.code)]
        if not self.deployment.has_machine:
            return selected
        tables = (
            loads(fat, machine) for fat in set(self.fat_binary_of.values()) for machine in self.deployment.machines
        )
        taken = {image for table in tables for load in table.values() for image in load.images}
        return [i for i in selected if i in taken or not i.arch or i.region == "data" or i.product]

    @property
    def links(self) -> list[SimulatedImage]:
        return [image for image in self.images if isinstance(image, SimulatedImage)]

    @cached_property
    def compiled(self) -> list[CompiledImage]:
        return [image for image in self.images if isinstance(image, CompiledImage)]

    @cached_property
    def programs(self) -> list[Program]:
        programs = programs_of(self.all_images, self.prelinked, self.contents)
        bare = dict.fromkeys(host.place.input for host, _ in self.without_image).keys() - {p.file for p in programs}
        return [*programs, *map(Program, sorted(bare))]

    @cached_property
    def fat_binary_of(self) -> dict[DeviceImage, FatBinary]:
        return {image: fat for program in self.programs for fat in program.fat_binaries for image in fat.images}

    @cached_property
    def program_of(self) -> dict[DeviceImage, NestedPath]:
        return {image: program.file for program in self.programs for image in program.images}

    def sources_of(self, image: DeviceImage) -> list[SimulatedImage]:
        """The links that a compiled image may have come from."""
        links = [link for link in self.sources if link.product in image.scopes and link.may_become(image)]
        return [link for link in links if link.arch == image.arch] or links

    def judging(self, sources: Iterable[SimulatedImage]) -> Build:
        return replace(self, judged_sources=self.judged_sources.union(sources))
