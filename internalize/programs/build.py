"""The inputs of one command, read, linked and paired."""

from __future__ import annotations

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
    links: tuple[SimulatedImage, ...]
    finished: tuple[CompiledImage, ...]
    """With `links`, the images that --arch and --machine select."""
    sources: tuple[SimulatedImage, ...]
    """The links that made some of the finished images. They serve to explain what those have lost."""
    unselected: tuple[DeviceImage, ...]
    prelinked: tuple[CompiledImage, ...]
    """The inputs of nvcc's device link, which a linked file keeps in case the driver has to link them again."""
    without_image: tuple[tuple[HostCode, tuple[Need, ...]], ...]
    """The linked programs that look names up and have no device code for them."""
    deployment: Deployment
    diagnostics: tuple[Diagnostic, ...]
    files: tuple[str, ...]
    """Every file that was read."""

    @property
    def images(self) -> tuple[DeviceImage, ...]:
        return *self.links, *self.finished

    @property
    def all_images(self) -> tuple[DeviceImage, ...]:
        return *self.images, *self.unselected

    @cached_property
    def programs(self) -> list[Program]:
        return programs_of(self.all_images, self.prelinked, self.contents)

    @cached_property
    def fat_binary_of(self) -> dict[DeviceImage, FatBinary]:
        return {image: fat for program in self.programs for fat in program.fat_binaries for image in fat.images}

    @cached_property
    def program_of(self) -> dict[DeviceImage, NestedPath]:
        return {
            image: program.file for program in self.programs for fat in program.fat_binaries for image in fat.images
        }

    def on_its_machines(self) -> Build:
        """On a real machine, a fault in an image that no GPU loads does no harm."""
        if not self.deployment.is_real:
            return self
        fats = (fat for program in self.programs for fat in program.fat_binaries)
        taken = {i for fat in fats for m in self.deployment.machines for own in loads(fat, m) for i in own.images}
        taken.update(image for image in self.images if not image.arch or image.region == "data" or image.product)
        links, finished = (
            tuple(filter(taken.__contains__, self.links)),
            tuple(filter(taken.__contains__, self.finished)),
        )
        return replace(
            self, links=links, finished=finished, unselected=tuple(i for i in self.all_images if i not in taken)
        )

    def sources_of(self, image: CompiledImage) -> list[SimulatedImage]:
        """The links that a finished image may have come from."""
        return [link for link in self.sources if link.product in image.scopes and link.may_become(image)]

    def with_sources_judged(self) -> Build:
        """For the commands that look into IR, and so have a use for a link even if its finished image is there."""
        chosen = (image for image in self.sources if self.deployment.selects(image.code))
        return replace(self, links=tuple(dict.fromkeys((*self.links, *chosen))), sources=())
