"""What a format of finished device code provides."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..containers.format import ContainerContext
from ..containers.reader import Bytes
from .exports import Exports


class DeviceFormat(NamedTuple):
    recognise: Callable[[Bytes, ContainerContext], bool]
    read: Callable[[Bytes], Exports]
    ending: str
    """For the files that `images --extract` writes."""
    object_ending: str = ""
    """The same for relocatable code, if it differs."""

    def read_at(self, data: Bytes, place: ContainerContext) -> Exports:
        exports = self.read(data)
        exports.own_arch = exports.arch
        # The runtime picks an image by its container's label.
        exports.triple = place.triple or exports.triple
        exports.arch = place.arch or exports.arch
        return exports
