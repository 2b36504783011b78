"""The inputs of one command, read, linked and paired."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..host.format import HostCode
from ..model import Need
from ..results import Input
from .contents import Contents
from .images import DeviceImage, FinishedImage, LinkedImage
from .outcomes import Gap


class Program(NamedTuple):
    contents: Contents
    links: tuple[LinkedImage, ...]
    finished: tuple[FinishedImage, ...]
    """With `links`, the images that --arch selects."""
    sources: tuple[LinkedImage, ...]
    """The links that made some of the finished images. They serve to explain what those have lost."""
    unselected: tuple[DeviceImage, ...]
    gaps: tuple[Gap, ...]
    """What could not be read or found."""
    lookup_gaps: tuple[Gap, ...]
    """Why the needs may be incomplete. These do not matter to a command that only lists symbols."""
    prelinked: tuple[FinishedImage, ...]
    """The inputs of nvcc's device link, which a linked file keeps in case the driver has to link them again."""
    fat_binaries: Mapping[tuple[str, ...], Sequence[FinishedImage]]
    """Every finished image, selected or not, under the key that it shares with its other targets."""
    without_image: tuple[tuple[HostCode, tuple[Need, ...]], ...]
    """The linked programs that look names up and have no device code for them."""
    inputs: tuple[Input, ...]
    notes: tuple[str, ...]
    files: tuple[str, ...]
    """Every file that was read."""

    @property
    def images(self) -> tuple[DeviceImage, ...]:
        return *self.links, *self.finished

    @property
    def all_images(self) -> tuple[DeviceImage, ...]:
        return *self.images, *self.unselected

    def sources_of(self, image: FinishedImage) -> list[LinkedImage]:
        """The links that a finished image may have come from."""
        return [link for link in self.sources if link.product in image.scopes and link.may_become(image)]

    def with_sources_judged(self) -> Program:
        """For the commands that look into IR, and so have a use for a link even if its finished image is there."""
        return self._replace(links=tuple(dict.fromkeys((*self.links, *self.sources))), sources=())
