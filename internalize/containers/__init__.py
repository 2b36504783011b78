"""Formats that hold other things. Each module in the list exports one as `CONTAINER`."""

from __future__ import annotations

from ..lazy import LazyList
from .format import Blob, Container

CONTAINERS = LazyList[Container | Blob](__name__, "CONTAINER", [
    "spirv_elf",
    "elf_sections",
    "bitcode",
    "offload_binary",
    "bundle",
    "compressed",
    "fatbin",
    "archive",
    "bitcode_wrapper",
    "stream",
    "zip",
    "tar",
    "kpack",
    "coff_sections",
    "text_bundle",
    "sycl_table",
])  # fmt: skip
