"""SPIR-V, which is recognised but not read."""

from __future__ import annotations

from ..containers.reader import Bytes
from .exports import Exports
from .format import DeviceFormat


def read(data: Bytes) -> Exports:
    raise data.error("SPIR-V cannot be checked; pass the bitcode that it was made from")


DEVICE = DeviceFormat(lambda data, _: data.starts_with(b"\x03\x02\x23\x07"), read, "spv")
