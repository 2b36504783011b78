"""Formats of finished device code. Each module in the list exports one as `DEVICE`."""

from __future__ import annotations

from ..base.lazy import LazyList
from .format import DeviceFormat

DEVICE_FORMATS = LazyList[DeviceFormat](__name__, "DEVICE", [
    "amdgpu",
    "cubin",
    "zebin",
    "cpu",
    "spirv",
    "nvidia_lto",
    "ptx",
])  # fmt: skip
