"""rocPRIM registers kernels for every AMD GPU, and leaves some of them out of each image on purpose.

It instantiates `trampoline_kernel` once for each GPU that it is tuned for, and compiles only the instances that have
the image's wavefront size (ROCm/rocm-libraries PR 3680). Its host code never launches the others on that GPU.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from ..targets import TargetId
from .images import DeviceImage

ImageT = TypeVar("ImageT", bound=DeviceImage)
_PREFIX = "_ZN7rocprim"
_TRAMPOLINE = re.compile(r"_ZN7rocprim\w{0,40}?6detail17trampoline_kernelI")
_GPU, _WAVEFRONT = re.compile(r"11target_archE(\d+)E"), re.compile(r"9wavefront6targetE([01])E")
_NO_GPU = "4294967295"


class Trampolines:
    def __init__(self) -> None:
        self.absent: set[str] = set()
        self._variant = lru_cache(maxsize=None)(_variant)  # Every target has the same names.

    def left_out_of(self, images: Iterable[ImageT]) -> list[ImageT]:
        """The images, without their needs for trampolines that they rightly lack."""
        return [self._left_out_of(image) if image.arch.startswith("gfx") else image for image in images]

    def _left_out_of(self, image: ImageT) -> ImageT:
        names = {need.symbol for need in image.needs if need.source == "host" and need.symbol.startswith(_PREFIX)}
        if names:
            names = names.difference(image.definitions(), image.other_names())
        processor = TargetId.parse(image.arch).processor.removeprefix("gfx")
        gpu, wavefront = processor.replace("90a", "910"), "0" if re.match(r"1\d(?:\d\w|-)", processor) else "1"
        absent = {name for name in names if _is_for_another(self._variant(name), gpu, wavefront)}
        self.absent |= absent
        return replace(image, needs=tuple(n for n in image.needs if n.symbol not in absent)) if absent else image


def _variant(name: str) -> tuple[str, str] | None:
    """The GPU that a trampoline is tuned for, and its wavefront size: 0 for 32 lanes, and 1 for 64."""
    gpus = _GPU.findall(name) if _TRAMPOLINE.match(name) else None
    return (gpus[-1], "".join(_WAVEFRONT.findall(name)[-1:])) if gpus else None


def _is_for_another(variant: tuple[str, str] | None, gpu: str, wavefront: str) -> bool:
    """A GPU with no variant of its own uses another of its wavefront size, so those must all be there."""
    return variant is not None and variant[0] != gpu and variant[1] != wavefront and variant != (_NO_GPU, "")
