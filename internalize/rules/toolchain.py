"""Which compiler built an image, so that a fix can be given in that compiler's terms."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from ..gpus.triples import family

if TYPE_CHECKING:
    from ..program.build import Build
    from ..program.images import DeviceImage

Compiler = Literal["clang", "nvcc", "icpx"]


def compiler_of(image: DeviceImage, build: Build) -> Compiler:
    """CUDA code is taken to be nvcc's unless something shows that it is clang's."""
    place = image.places[0]
    if place.language == "sycl":
        return "icpx"
    if family(image.triple) != "nvptx" or image.format == "ir" or place.language == "openmp" or place.driver:
        return "clang"
    return "clang" if any(h.by_clang and h.scope in place.scopes for h in build.contents.hosts) else "nvcc"


def to_build_for(arch: str, compiler: Compiler) -> str:
    if compiler == "nvcc" and arch.startswith(("sm_", "compute_")):
        return f"build with -gencode arch=compute_{arch.partition('_')[2]},code={arch}"
    if compiler == "icpx":
        vendor = "amd" if arch.startswith("gfx") else "nvidia" if arch.startswith("sm_") else "intel"
        return f"add {vendor}_gpu_{arch} to -fsycl-targets"
    return f"build with --offload-arch={arch}"
