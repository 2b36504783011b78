"""Triples and target ids, and when the runtime takes one target for another."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Family = Literal["", "amdgpu", "nvptx", "spir", "cpu"]

AMDGPU, NVPTX = "amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda"
_FAMILIES: dict[str, Family] = {"amdgcn": "amdgpu", "r600": "amdgpu", "nvptx": "nvptx", "spir": "spir"}

# AMDGPUUsage, "AMDGPU Generic Processors".
_GENERIC = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-1-generic": ("gfx1010", "gfx1011", "gfx1012", "gfx1013"),
    "gfx10-3-generic": tuple(f"gfx103{n}" for n in range(7)),
    "gfx11-generic": tuple(f"gfx11{series}{n}" for series in "05" for n in range(4)),
    "gfx12-generic": ("gfx1200", "gfx1201"),
}
_SM = re.compile(r"(?:sm|compute)_(\d{1,4})([af]?)")


@lru_cache(maxsize=64)
def family(triple: str) -> Family:
    """The kind of processor that a triple names. Empty for an empty triple."""
    for prefix, name in _FAMILIES.items():
        if triple.startswith(prefix):
            return name
    return "cpu" if triple else ""


def same_platform(first: str, second: str) -> bool:
    """Whether two triples link together. A part that one leaves open matches anything."""
    open_parts = ("", "unknown", "gpulibs")
    pairs = list(zip(first.split("-"), second.split("-"), strict=False))
    return all(a == b or a in open_parts or b in open_parts for a, b in pairs[:1] + pairs[2:3])


class TargetId(NamedTuple):
    """A processor and its features, as in gfx90a:xnack+."""

    processor: str
    features: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> TargetId:
        processor, *features = text.split(":")
        return cls(processor, frozenset(features))

    def __str__(self) -> str:
        return ":".join((self.processor, *sorted(self.features)))

    def refines(self, other: TargetId) -> bool:
        """Whether code for `other` belongs in a link for this target."""
        return other.processor in ("", self.processor) and other.features <= self.features


def runs_on(image_arch: str, device_arch: str, *, is_ptx: bool = False) -> bool:
    """Whether the runtime would load an image on a device. A feature that either leaves open matches."""
    image, device = TargetId.parse(image_arch), TargetId.parse(device_arch)
    if any(f[:-1] + ("-" if f.endswith("+") else "+") in device.features for f in image.features):
        return False
    if image.processor == device.processor or device.processor in _GENERIC.get(image.processor, ()):
        return True
    built, wanted = _SM.fullmatch(image.processor), _SM.fullmatch(device.processor)
    if not built or not wanted:
        return False
    old, new = int(built[1]), int(wanted[1])
    if built[2] == "a":
        return old == new
    # The driver compiles plain PTX for any later GPU; a cubin stays within its major version.
    return old <= new and ((is_ptx and not built[2]) or old // 10 == new // 10)
