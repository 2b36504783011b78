"""The GPUs that a program has to run on."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from .runtimes import Release
from .targets import Gpu
from .visibility import Device, View, through_cuda, through_hip, through_rocr


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True, eq=False)
class Machine(GpuSet):
    """One computer, with a job's variables. Each runtime has its own view of its GPUs, and one can break another."""

    variables: tuple[tuple[str, str], ...] = ()

    def variable(self, name: str) -> str | None:
        return dict(self.variables).get(name)

    @cached_property
    def _views(self) -> dict[bool, dict[str, View]]:
        variables, rocm = dict(self.variables), self.release("rocm")
        listed: dict[str, list[Device]] = {}
        for device in self.devices:
            listed.setdefault(vendor_of(device.gpu), []).append(device)
        direct = {vendor: View(devices) for vendor, devices in listed.items()}
        if "nvidia" in listed:
            direct["nvidia"] = through_cuda(listed["nvidia"], variables)
        if "amd" not in listed:
            return {False: direct, True: direct}
        direct["amd"] = through_rocr(listed["amd"], variables, rocm)
        return {False: direct, True: direct | {"amd": through_hip(direct["amd"], variables, rocm)}}

    def view(self, vendors: Iterable[str], *, uses_hip: bool) -> View:
        """Another vendor's GPUs matter only if the machine has none of these."""
        views = self._views[uses_hip]
        chosen = [views[vendor] for vendor in sorted(vendors) if vendor in views] or list(views.values())
        devices = [device for view in chosen for device in view.devices]
        culprit = "" if devices else max((view.culprit for view in chosen), default="")
        return View(devices, culprit, all(view.is_certain for view in chosen))

    def gpus_for(self, vendors: Iterable[str], *, uses_hip: bool) -> list[Gpu]:
        """Each kind once, in the runtime's order."""
        if (key := (frozenset(vendors), uses_hip)) not in self._gpus:
            devices = self.view(key[0], uses_hip=uses_hip).devices
            self._gpus[key] = list(dict.fromkeys(device.gpu for device in devices if device.gpu.facts.vendor))
        return self._gpus[key]

    @cached_property
    def _gpus(self) -> dict[tuple[frozenset[str], bool], list[Gpu]]:
        return {}

    @cached_property
    def gpus(self) -> list[Gpu]:
        """Those that any runtime sees."""
        return list(dict.fromkeys((*self.gpus_for((), uses_hip=True), *self.gpus_for((), uses_hip=False))))


class RequiredGpus(GpuSet):
    """GPUs that were asked for, each of which has to work alone."""


class BuiltGpus(GpuSet):
    """The GPUs that the programs were built for. They stand in when none was asked for."""


def unknown_product(vendor: str, name: str) -> Gpu:
    """It keeps its place among its vendor's GPUs, since the variables count them."""
    return Gpu(f"?{vendor} {name}")


def vendor_of(gpu: Gpu) -> str:
    return gpu.facts.vendor or gpu.processor[1:].partition(" ")[0]
