"""A GPU, the target of an image, and the one place that picks the image that a GPU loads."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import product
from typing import Literal, NamedTuple, Protocol, TypeVar

from .processors import AMD_SPIRV, MODES, PROCESSORS, SPIR, Processor, processor

_SM = re.compile(r"(?:sm|compute)_(\d{1,4})([af]?)")
_EXACT, _FAMILY, _COMPILED = 3, 2, 1


class Gpu(NamedTuple):
    """A device, such as gfx90a:xnack-. A mode that it does not state is not known."""

    processor: str
    """As a requirement, sm_90a asks for code with that suffix."""
    modes: tuple[str, ...] = ()
    takes: Literal["", "machine code", "portable code"] = ""
    """Set if only that kind will do, as for CMake's 90-real and 90-virtual."""

    @classmethod
    def of(cls, name: str) -> Gpu:
        first, *modes = name.split(":")
        if first.startswith("compute_"):
            return cls(first.replace("compute_", "sm_"), tuple(modes), "portable code")
        return cls(first.removesuffix("-real"), tuple(modes), "machine code" if first.endswith("-real") else "")

    def __str__(self) -> str:
        name = self.processor.replace("sm_", "compute_") if self.takes == "portable code" else self.processor
        return ":".join((name, *self.modes))

    @property
    def device(self) -> Gpu:
        """Without what a requirement asks of the code."""
        return Gpu(f"sm_{sm[1]}" if (sm := _SM.fullmatch(self.processor)) else self.processor, self.modes)

    @property
    def facts(self) -> Processor:
        return _facts(self.processor)

    def mode(self, feature: str) -> str:
        """`+`, `-`, or empty if it is not known."""
        return next((mode[-1] for mode in self.modes if mode[:-1] == feature), "")

    def in_each_mode(self, features: Iterable[str] = MODES) -> list[Gpu]:
        unknown = [name for name in features if name in self.facts.traits and not self.mode(name)]
        choices = product(*((f"{name}-", f"{name}+") for name in unknown))
        return [self._replace(modes=tuple(sorted((*self.modes, *modes)))) for modes in choices]


class CodeTarget(NamedTuple):
    """What an image was built for."""

    processor: str
    features: frozenset[str] = frozenset()
    is_ptx: bool = False
    has_spirv: bool = False
    """Intel's driver can compile it again for another GPU."""

    @staticmethod
    @lru_cache(maxsize=512)
    def of(arch: str, format: str = "", has_spirv: bool = False) -> CodeTarget:
        name, *features = arch.split(":")
        return CodeTarget(name, frozenset(features), format in ("ptx", "lto"), has_spirv)

    @staticmethod
    def of_label(label: str) -> CodeTarget:
        return CodeTarget.of(label.removesuffix(" PTX"), "ptx" if label.endswith(" PTX") else "")

    def __str__(self) -> str:
        return ":".join((self.processor, *sorted(self.features)))

    @property
    def label(self) -> str:
        """For a reader, who has to tell PTX from a cubin."""
        return f"{self} PTX" if self.is_ptx else str(self)

    @property
    def gpu(self) -> Gpu:
        """The GPU that it names."""
        return _gpu_of(self)

    @property
    def is_known(self) -> bool:
        return self.gpu.processor in (*PROCESSORS, AMD_SPIRV) or self.gpu.facts.vendor == "intel"

    @property
    def is_special(self) -> bool:
        """It uses instructions of one NVIDIA GPU or family, as sm_90a and sm_100f do."""
        return bool((sm := _SM.fullmatch(self.processor)) and sm[2])

    def refines(self, other: CodeTarget) -> bool:
        """Whether code for `other` belongs in a link for this target."""
        return other.processor in ("", self.processor) and other.features <= self.features

    def runs_on(self, gpu: Gpu) -> bool:
        return _rank(self, gpu) is not None


@lru_cache(maxsize=512)  # These are asked for each of thousands of images, on each GPU.
def _facts(name: str) -> Processor:
    return processor(Gpu(name).device.processor)


@lru_cache(maxsize=512)
def _gpu_of(code: CodeTarget) -> Gpu:
    return Gpu(code.processor, tuple(sorted(code.features))).device


class Targeted(Protocol):
    @property
    def code(self) -> CodeTarget: ...


T = TypeVar("T", bound=Targeted)


def select(images: Iterable[T], gpu: Gpu) -> list[T]:
    """The images that the runtime takes for a GPU. There are several only if it has no reason to prefer one."""
    ranked = [(rank, image) for image in images if (rank := _rank(image.code, gpu)) is not None]
    best = max((rank for rank, _ in ranked), default=None)
    return [image for rank, image in ranked if rank == best]


def named_by(targets: Iterable[CodeTarget], *, families: bool) -> list[Gpu]:
    """The real GPUs that some targets name, in each mode that one of them cares about."""
    targets = {code for code in targets if code.processor and not code.processor.startswith("mach-")}
    generic = {code.processor for code in targets if code.gpu.facts.is_generic}
    names = {code.gpu.processor for code in targets} - generic - {AMD_SPIRV, SPIR}
    if families or not names:
        names |= {name for name, row in PROCESSORS.items() if generic.intersection(row.also)}
    gpus: list[Gpu] = []
    for name in names or {code.processor for code in targets}:
        stated = {f[:-1] for code in targets if code.runs_on(Gpu(name)) for f in code.features}
        gpus += (gpu for gpu in Gpu(name).in_each_mode(stated) if any(code.runs_on(gpu) for code in targets))
    return sorted(gpus, key=lambda gpu: (gpu.facts.vendor, len(gpu.processor), gpu))


@lru_cache(maxsize=1 << 14)
def _rank(code: CodeTarget, gpu: Gpu) -> tuple[int, int] | None:
    """Higher for the image that the runtime prefers, and None for one that it cannot use."""
    if any(gpu.mode(feature[:-1]) not in ("", feature[-1:]) for feature in code.features):
        return None
    if gpu.takes and (gpu.takes == "portable code") != (code.is_ptx or code.processor == AMD_SPIRV):
        return None
    built, wanted, facts = _SM.fullmatch(code.processor), _SM.fullmatch(gpu.processor), gpu.facts
    if built and wanted:
        fits = wanted[2] in ("", built[2]) and _fits_nvidia(code, built[2], int(built[1]), int(wanted[1]), facts)
        return (_COMPILED if code.is_ptx else _EXACT, int(built[1])) if fits else None
    if code.processor == gpu.processor or code.processor in facts.also:
        return _EXACT if code.processor == gpu.processor else _FAMILY, 0
    # HIP and Intel's driver compile SPIR-V for the GPU at hand.
    compiles = {"amd": code.processor == AMD_SPIRV, "intel": code.processor == SPIR or code.has_spirv}
    return (_COMPILED, not code.has_spirv) if compiles.get(facts.vendor) else None


def _fits_nvidia(code: CodeTarget, suffix: str, old: int, new: int, gpu: Processor) -> bool:
    """Whether code for sm_OLD, with a suffix such as the a of sm_90a, runs on sm_NEW."""
    built_for = code.gpu.facts
    if old == new or (built_for.id and built_for.id == gpu.id):
        return True
    if suffix == "a":
        return False
    if code.is_ptx and not suffix and old < new:  # The driver compiles plain PTX for any later GPU.
        return True
    if built_for.name in PROCESSORS and gpu.name in PROCESSORS:
        return built_for.name in gpu.also
    return old < new and old // 10 == new // 10


def with_products(target: str) -> str:
    """`gfx90a (MI210, MI250)`, for a reader who knows the GPU by its product's name."""
    products = CodeTarget.of_label(target).gpu.facts.products
    return f"{target} ({', '.join(products[:2])}{', ...' if products[2:] else ''})" if products else target
