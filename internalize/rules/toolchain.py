"""Fixes in the terms of the compiler that built the code."""

from __future__ import annotations

from ..gpus.targets import Gpu
from ..programs.fat_binaries import Compiler


def to_build_for(gpu: Gpu, compiler: Compiler) -> str:
    vendor = gpu.facts.vendor
    if vendor == "nvidia" and compiler == "nvcc":
        return f"build with -gencode arch={gpu._replace(takes='portable code')},code={gpu}"
    if compiler == "icpx":
        return f"add {vendor}_gpu_{gpu.processor} to -fsycl-targets"
    if gpu.takes == "portable code":
        return (
            "build with --offload-arch=amdgcnspirv"
            if vendor == "amd"
            else f"build with --offload-arch={gpu.processor} --cuda-include-ptx={gpu.processor}"
        )
    return f"build with --offload-arch={gpu}"
