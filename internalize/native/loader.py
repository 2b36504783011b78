"""Whether a look-up by name succeeds, by each target's own rule."""

from __future__ import annotations

from ..model import Need
from ..targets import family
from .image import NativeImage


def resolves(image: NativeImage, need: Need) -> bool:
    name = need.symbol
    by_kind = family(image.triple) not in ("cpu", "")  # dlsym does not ask what a symbol is.
    if name in image.kernels:
        return need.kind != "variable" or not by_kind
    if name in image.variables:
        return need.kind != "kernel" or not by_kind
    if name in image.functions:
        return not by_kind or (need.kind == "any" and name not in image.undescribed)
    # nvcc leaves every registered variable local, and the CUDA runtime finds them.
    registered = need.source == "host" and need.language == "cuda"
    return image.format in ("cubin", "ptx") and registered and image.local.get(name) == need.kind
