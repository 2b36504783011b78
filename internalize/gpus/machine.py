"""The machine that a program has to run on, and the variables that hide or rename its GPUs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from ..errors import InputError
from .processors import amd_gpu
from .runtimes import Release
from .targets import Gpu

VARIABLES = (
    r"HSA_OVERRIDE_GFX_VERSION(?:_\d+)?|HSA_XNACK|(?:ROCR|HIP|CUDA)_VISIBLE_DEVICES|HIP_FORCE_SPIRV_CODEOBJECT"
    r"|CUDA_(?:FORCE|DISABLE)_PTX_JIT"
)


class Device(NamedTuple):
    """A GPU as a tool lists it."""

    gpu: Gpu
    uuid: str = ""
    node: int | None = None
    """Its KFD node."""
    number: int = 0
    """What HIP_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES calls it."""


@dataclass(frozen=True)
class GpuSet:
    """GPUs to run on, and the releases of the runtimes that are known to be there."""

    devices: tuple[Device, ...] = ()
    evidence: str = ""
    """What names them, such as a file or an option."""
    releases: tuple[Release, ...] = ()

    @classmethod
    def of(cls, gpus: Iterable[Gpu], evidence: str = "", releases: Iterable[Release] = ()) -> Self:
        return cls(tuple(map(Device, gpus)), evidence, tuple(releases))

    @cached_property
    def gpus(self) -> list[Gpu]:
        return list(dict.fromkeys(device.gpu for device in self.devices))

    def release(self, runtime: str) -> Release | None:
        return next((release for release in self.releases if release.runtime == runtime), None)


@dataclass(frozen=True)
class Machine(GpuSet):
    """One computer. Its GPUs are in the runtime's order, and one of them can break another."""

    library_path: str | None = None
    """The job's LD_LIBRARY_PATH, if that is known."""


class RequiredGpus(GpuSet):
    """GPUs that were asked for, each of which has to work alone."""


class BuiltGpus(GpuSet):
    """The GPUs that the programs were built for. They stand in when none was asked for."""


def as_the_runtime_sees(listed: Sequence[Device], variables: Mapping[str, str], origin: str) -> list[Device]:
    amd, nvidia, other = ([d for d in listed if d.gpu.facts.vendor == name] for name in ("amd", "nvidia", "intel"))
    amd = [device._replace(gpu=_amd(device, at, variables, origin)) for at, device in enumerate(amd)]
    amd = _visible(amd, variables.get("ROCR_VISIBLE_DEVICES"))
    amd = _visible(amd, variables.get("HIP_VISIBLE_DEVICES", variables.get("CUDA_VISIBLE_DEVICES")))
    nvidia = _visible(nvidia, variables.get("CUDA_VISIBLE_DEVICES"))
    if variables.get("CUDA_FORCE_PTX_JIT") == "1":
        nvidia = [device._replace(gpu=device.gpu._replace(takes="portable code")) for device in nvidia]
    elif variables.get("CUDA_DISABLE_PTX_JIT") == "1":
        nvidia = [device._replace(gpu=device.gpu._replace(takes="machine code")) for device in nvidia]
    return [*amd, *nvidia, *other]


def _amd(device: Device, position: int, variables: Mapping[str, str], origin: str) -> Gpu:
    gpu = device.gpu
    node = position + 1 if device.node is None else device.node  # Node 0 is usually the CPU.
    if override := variables.get(f"HSA_OVERRIDE_GFX_VERSION_{node}") or variables.get("HSA_OVERRIDE_GFX_VERSION"):
        if not (match := re.fullmatch(r"(\d{1,2})\.(\d{1,3})\.(\d{1,3})", override)):
            cause = f"HSA_OVERRIDE_GFX_VERSION={override} is not three numbers such as 10.3.0, so ROCm finds no GPU"
            raise InputError(origin, cause)
        gpu = gpu._replace(processor=amd_gpu(*map(int, match.groups())))
    xnack = {"1": "+", "0": "-"}.get(variables.get("HSA_XNACK", "")) or gpu.mode("xnack") or "-"
    modes = {"sramecc": gpu.mode("sramecc"), "xnack": xnack}
    stated = tuple(name + mode for name, mode in modes.items() if mode and name in gpu.facts.traits)
    return Gpu(gpu.processor, stated, "portable code" if variables.get("HIP_FORCE_SPIRV_CODEOBJECT") == "1" else "")


def _visible(devices: Sequence[Device], chosen: str | None) -> list[Device]:
    """The runtimes read the list up to its first entry that is no GPU."""
    numbered = [device._replace(number=at) for at, device in enumerate(devices)]
    if chosen is None:
        return numbered
    visible: list[Device] = []
    for word in map(str.strip, chosen.split(",")):
        if word.startswith(("GPU-", "MIG-")) and not any(d.uuid.startswith(word[:4]) for d in devices):
            return numbered  # Nothing says which is meant, so each has to work.
        found = [d for d in numbered if word == str(d.number) or (word[:4] == "GPU-" and d.uuid.startswith(word))]
        if len(found) != 1 or found[0] in visible:
            break
        visible += found
    return visible
