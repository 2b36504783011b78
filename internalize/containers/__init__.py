"""Formats that hold other things. Each module in the list exports one as `CONTAINER`."""

from __future__ import annotations

from ..base.lazy import LazyList
from .format import Blob, Container

CONTAINERS = LazyList[Container | Blob](__name__, "CONTAINER", [
    "objects.spirv_elf",
    "objects.elf_sections",
    "objects.bitcode",
    "offload.offload_binary",
    "offload.bundle",
    "offload.compressed",
    "offload.fatbin",
    "objects.archive",
    "objects.bitcode_wrapper",
    "packages.stream",
    "packages.zip",
    "packages.tar",
    "packages.rpm",
    "packages.cpio",
    "offload.kpack",
    "offload.aotriton",
    "offload.miopen",
    "objects.coff_sections",
    "offload.text_bundle",
    "offload.sycl_table",
    "packages.closed",
])  # fmt: skip
