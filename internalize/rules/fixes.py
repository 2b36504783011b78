"""The changes that cure a fault. `str` gives each one's words. A plain string is a change that no logic reads."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from ..gpus.runtimes import Release, last_cuda_for
from ..gpus.targets import Gpu
from ..model import Package
from ..policy.policies import AMDGPU_FLAG
from ..producers import UNKNOWN_PRODUCER
from ..producers.producer import Compiler, Producer

_VENDOR_TITLES = {"amd": "AMD", "nvidia": "NVIDIA", "intel": "Intel"}
_UNNAMED_TARGET = {
    Compiler.CLANG: "build with --offload-arch for that GPU",
    Compiler.PLAIN: "build with -mcpu for that GPU",
    Compiler.NVCC: "build with -gencode for that GPU",
    Compiler.ICPX: "build with that device in -fsycl-targets, or with spir64 first in it",
}


class AddTarget(NamedTuple):
    gpu: Gpu | None
    """None if the GPU is not known."""
    compiler: Compiler = Compiler.CLANG
    producer: Producer = UNKNOWN_PRODUCER

    def __str__(self) -> str:
        if (gpu := self.gpu) is None:
            return _UNNAMED_TARGET[self.compiler]
        vendor = gpu.facts.vendor
        only = "nvidia" if self.compiler is Compiler.NVCC else self.producer.vendor
        if vendor and only not in ("", vendor):
            return f"use a build for {_VENDOR_TITLES[vendor]}'s GPUs; this one is only for {_VENDOR_TITLES[only]}'s"
        if self.compiler is Compiler.NVCC:
            return f"build with -gencode arch={gpu._replace(takes='portable code')},code={gpu}"
        if self.compiler is Compiler.ICPX:
            return f"add {vendor}_gpu_{gpu.processor} to -fsycl-targets"
        if gpu.takes != "portable code":
            return f"build with -mcpu={gpu}" if self.compiler is Compiler.PLAIN else f"build with --offload-arch={gpu}"
        if vendor == "amd":
            return "build with --offload-arch=amdgcnspirv"
        return f"build with --offload-arch={gpu.processor} --cuda-include-ptx={gpu.processor}"


class HideGpu(NamedTuple):
    variable: str
    visible: tuple[int, ...]

    def __str__(self) -> str:
        return f"hide that GPU with {self.variable}={','.join(map(str, self.visible))}"


class SetVariable(NamedTuple):
    name: str
    value: str | None

    def __str__(self) -> str:
        return f"unset {self.name}" if self.value is None else f"run with {self.name}={self.value}"


class UseRelease(NamedTuple):
    release: Release
    or_later: bool

    def __str__(self) -> str:
        return f"use {self.release.as_installed}" + (" or later" if self.or_later else "")


class OtherBuild(NamedTuple):
    """It never promises that such a build exists."""

    package: Package
    gpu: Gpu | None
    """Set if the installed build has no code for it."""
    compiler: str = ""

    def __str__(self) -> str:
        if not self.gpu:
            return f"install another build of {self.package.name}"
        text = f"install a build of {self.package.name} for {self.gpu.device.processor}"
        major = int(toolkit[1]) if (toolkit := re.fullmatch(r"CUDA (\d+)\.\d+", self.compiler)) else 0
        if (last := last_cuda_for(self.gpu.device.processor)) and last < major:
            text += f" (CUDA {last + 1} dropped this GPU, so look for a CUDA {last} build)"
        return text


class UseCopy(NamedTuple):
    file: str
    folder_in_use: str

    def __str__(self) -> str:
        return f"load {self.file}, which has no such fault: take {self.folder_in_use or '.'} off the library path"


class DropFlag(NamedTuple):
    at_link: bool = True
    producer: Producer = UNKNOWN_PRODUCER

    def __str__(self) -> str:
        words = self.producer.to_drop_flag if self.at_link else "compile without {flag}"
        return words.format(flag=AMDGPU_FLAG)


class Advice(StrEnum):
    """The fixes that are the same wherever they apply."""

    USED = "mark it __attribute__((used))"
    RETAIN = "mark it __attribute__((used, retain))"
    KEEP_MODULE = "add the module that `internalize apply --emit-keep-module` writes to the device link"
    LOCAL = "give it external linkage: remove static or the anonymous namespace; used and retain do not help"
    VERSION_SCRIPT = "keep the version script and --exclude-libs out of the device link, or list the name under global:"
    NOT_THE_FLAG = "if the link never had that option, list the name in its version script, which has the same effect"
    HIDDEN = 'give its definition and every declaration __attribute__((visibility("protected")))'
    KERNEL_ALIAS = "look the kernel up by its own name, or replace the alias with a kernel that calls the shared code"
    GUARD = (
        "move the #if inside the body, so that every target defines the name and instantiates the same templates; "
        "if the host never uses it on these GPUs, accept it with --ignore"
    )
    MOVE = "move it to a path with no spaces"
    ADD_OBJECTS = "check it again with the objects that it was linked from, whose bitcode shows which step lost it"


Fix = AddTarget | HideGpu | SetVariable | UseRelease | OtherBuild | UseCopy | DropFlag | Advice | str


def worded(fixes: Iterable[Fix]) -> str:
    """Each fix is enough by itself."""
    return ", or ".join(map(str, fixes))
