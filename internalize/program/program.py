"""The inputs of one command, read, linked and paired."""

from __future__ import annotations

from dataclasses import dataclass

from ..results import Problem
from .contents import Contents
from .images import DeviceImage, FinishedImage, LinkedImage


@dataclass(frozen=True, kw_only=True)
class Program:
    contents: Contents
    links: tuple[LinkedImage, ...]
    finished: tuple[FinishedImage, ...]
    """With `links`, the images that --arch selects."""
    unselected: tuple[DeviceImage, ...]
    problems: tuple[Problem, ...]
    """What could not be read or found."""
    lookup_problems: tuple[Problem, ...]
    """Why the needs may be incomplete. These do not matter to a command that only lists symbols."""
    notes: tuple[str, ...]
    files: tuple[str, ...]
    """Every file that was read."""

    @property
    def images(self) -> tuple[DeviceImage, ...]:
        return *self.links, *self.finished

    @property
    def all_images(self) -> tuple[DeviceImage, ...]:
        return *self.images, *self.unselected
