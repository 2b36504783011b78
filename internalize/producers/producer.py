"""The questions that the rest of the package asks about a language."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from ..facts.releases import LlvmRelease
from ..gpus.runtimes import Release, RuntimeFeature
from ..gpus.targets import CodeTarget, Gpu
from ..gpus.triples import Family
from ..model import Language


class Compiler(StrEnum):
    CLANG = "clang"
    PLAIN = "clang with no offloading, as for OpenCL"
    NVCC = "nvcc"
    ICPX = "icpx"


class Packaging(NamedTuple):
    """How a fat binary is stored, where that changes how it is loaded."""

    is_compressed: bool
    has_generic_target: bool
    is_in_kpack: bool


class LoadAttempt(NamedTuple):
    """What the runtime makes of a fat binary on one GPU alone."""

    gpu: Gpu
    code: CodeTarget | None
    """The target of the image that suits the GPU."""
    finds_nothing: bool
    """No image suits it, or the runtime passes over the one that does."""


class Blockage(NamedTuple):
    """One GPU gets no code because of another."""

    by: Gpu
    cause: str = ""
    """Empty if the other GPU's own fault is the cause."""
    fix: str = ""


class Producer:
    """The answers here are for code of no known language. Each language's module overrides those that differ."""

    language: Language = ""
    title = ""
    vendor = ""
    """Set if it runs only on one vendor's GPUs."""
    families: Collection[Family] = ("amdgpu", "nvptx", "spir", "cpu", "")
    """The kinds of device code that its host code can be talking to."""
    compiler: Compiler | None = None
    """Set if its code is never taken for another compiler's."""

    # What the program does.
    on_lost_kernel = on_lost_variable = 'the look-up fails with "symbol not found"'
    on_no_code_for_gpu = 'the runtime finds no code for that GPU ("hipErrorNoBinaryForGpu", "no kernel image")'
    on_no_device_code = "the look-up fails"
    on_size_mismatch = ""
    to_say_more = ""

    # The build.
    host_object_lists_names = True
    """Otherwise the names are listed only at the device link, and have to be inferred until then."""
    driver_adds_libraries = False
    """The driver links device libraries of its own, which define C names and the language's built-ins."""
    has_kernel_environments = False
    has_own_device_link = False
    """A step before the host link makes its relocatable code into a fat binary of its own."""
    may_link_runtime_statically = False
    to_drop_flag = "link without {flag}"
    can_keep_against_flag = True
    """An attribute or a keep module can save a symbol from the flag."""

    # The runtime.
    amd_runtimes: Sequence[str] = ("rocm",)
    uses_hip = True
    """On AMD's GPUs. Otherwise its runtime talks to ROCr, and HIP's variables do not apply."""
    skips_gpus_without_code = False
    needs_amdgpu_metadata = True
    stops_at_first_gpu = False

    def driver_passes_flag(self, *, is_bundled: bool, release: LlvmRelease) -> bool:
        """Whether the driver passes -amdgpu-internalize-symbols unasked, where no linker wrapper is involved."""
        return False

    def refuses_size(self, host: int, device: int) -> bool:
        """Whether a variable with these sizes in bytes cannot be used."""
        return False

    def features_for_generic_target(self, gpu: Gpu) -> Iterable[RuntimeFeature]:
        """What its runtime needs to load a generic target on this GPU, beyond knowing such targets."""
        return ()

    def prefers_exact_target(self, packaging: Packaging, rocm: Release | None) -> bool | None:
        """Whether it takes a GPU's own image before a generic one. None if that is unknown."""
        return True

    def blockages(self, attempts: Sequence[LoadAttempt], packaging: Packaging, rocm: Release | None) -> Blockages:
        """`attempts` has one item for each GPU of a machine, in the runtime's order."""
        return {}


Blockages = dict[Gpu, Blockage]
