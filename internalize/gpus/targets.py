"""A GPU, the target of an image, and the one place that picks the image that a GPU loads."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, Protocol, TypeVar

from .processors import AMD_SPIRV, PROCESSORS, SPIR, is_intel

_SM = re.compile(r"(?:sm|compute)_(\d{1,4})([af]?)")


class Gpu(NamedTuple):
    """A device, such as gfx90a:xnack-. A mode that it does not state is not known."""

    processor: str
    modes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str) -> Gpu:
        processor, *modes = name.split(":")
        return cls(processor, tuple(modes))

    def __str__(self) -> str:
        return ":".join((self.processor, *self.modes))


class CodeTarget(NamedTuple):
    """What an image was built for."""

    processor: str
    features: frozenset[str] = frozenset()
    is_ptx: bool = False

    @staticmethod
    @lru_cache(maxsize=512)
    def of(arch: str, format: str = "") -> CodeTarget:
        processor, *features = arch.split(":")
        return CodeTarget(processor, frozenset(features), format == "ptx")

    def __str__(self) -> str:
        return str(self.gpu)

    @property
    def gpu(self) -> Gpu:
        """The GPU that it names."""
        return Gpu(self.processor, tuple(sorted(self.features)))

    @property
    def is_known(self) -> bool:
        name = f"sm_{sm[1]}" if (sm := _SM.fullmatch(self.processor)) else self.processor
        return name in PROCESSORS or name in (AMD_SPIRV, SPIR) or is_intel(name)

    def refines(self, other: CodeTarget) -> bool:
        """Whether code for `other` belongs in a link for this target."""
        return other.processor in ("", self.processor) and other.features <= self.features

    def runs_on(self, gpu: Gpu) -> bool:
        return _rank(self, gpu) is not None


class Targeted(Protocol):
    @property
    def code(self) -> CodeTarget: ...


T = TypeVar("T", bound=Targeted)


def select(images: Iterable[T], gpu: Gpu) -> list[T]:
    """The images that the runtime takes for a GPU. There are several only if they have one target."""
    ranked = [(rank, image) for image in images if (rank := _rank(image.code, gpu)) is not None]
    return [image for rank, image in ranked if rank == max(rank for rank, _ in ranked)]


@lru_cache(maxsize=4096)
def _rank(code: CodeTarget, gpu: Gpu) -> tuple[int, int] | None:
    """Higher for the image that the runtime prefers, and None for one that it cannot use."""
    if any(f[:-1] + ("-" if f.endswith("+") else "+") in gpu.modes for f in code.features):
        return None
    built, wanted = _SM.fullmatch(code.processor), _SM.fullmatch(gpu.processor)
    if built and wanted:
        old, new = int(built[1]), int(wanted[1])
        # The driver compiles plain PTX for any later GPU; a cubin stays within its major version.
        reaches = (code.is_ptx and not built[2]) or old // 10 == new // 10
        return (not code.is_ptx, old) if old == new or (old < new and reaches and built[2] != "a") else None
    if code.processor == gpu.processor:
        return 2, len(code.features)
    if code.processor and gpu.processor in PROCESSORS and PROCESSORS[gpu.processor].generic == code.processor:
        return 1, len(code.features)
    # HIP and Intel's driver compile SPIR-V for the GPU at hand.
    compiles = {AMD_SPIRV: gpu.processor.startswith("gfx"), SPIR: is_intel(gpu.processor)}
    return (0, 0) if compiles.get(code.processor) else None
