"""The machines that the options describe, and so the images that matter."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from ..base.names import listing
from ..base.textio import PathLike, label, read_text
from ..errors import InputError
from ..gpus.machine import BuiltGpus, GpuSet, Machine, RequiredGpus
from ..gpus.runtimes import RUN, Release
from ..gpus.targets import CodeTarget, Gpu
from ..gpus.visibility import Device
from ..options import Options
from .outcomes import Diagnostic, Unchecked

if TYPE_CHECKING:
    from ..gpus.listings import MachineListing

HERE = "here"
COLLECT = "`rocminfo`, or `nvidia-smi --query-gpu=name,compute_cap,driver_version --format=csv`"


class Deployment(NamedTuple):
    """Where the programs have to run."""

    machines: Sequence[GpuSet] = (BuiltGpus(),)
    """One for each choice of releases. `BuiltGpus` is empty until the programs are known."""
    only: Sequence[Gpu] = ()
    """From --arch: the images for other GPUs are left out."""
    notes: Sequence[Diagnostic] = ()
    stated_runtimes: frozenset[str] = frozenset()
    """Those whose release --runtime or a log gives."""
    is_here: bool = False

    @property
    def library_paths(self) -> list[str]:
        paths = (machine.variable("LD_LIBRARY_PATH") for machine in self.machines if isinstance(machine, Machine))
        return list(dict.fromkeys(path for path in paths if path is not None))

    def with_installed(self, machine: GpuSet, installed: Sequence[Release]) -> Iterator[GpuSet]:
        """`installed` are the releases of the runtime libraries that one program loads."""
        open_ones = [release for release in installed if release.runtime not in self.stated_runtimes]
        return _with_releases(machine, (open_ones, machine.releases)) if open_ones else iter([machine])

    @property
    def has_machine(self) -> bool:
        return any(isinstance(machine, Machine) for machine in self.machines)

    @property
    def gpus(self) -> list[Gpu]:
        return [gpu for machine in self.machines for gpu in machine.gpus]

    def arch_selects(self, code: CodeTarget) -> bool:
        return not self.only or not code.processor or any(map(code.runs_on, self.only))

    def selects(self, code: CodeTarget) -> bool:
        """Whether an image for this target is checked."""
        fits_machine = not self.has_machine or not code.processor or any(map(code.runs_on, self.gpus))
        return fits_machine and self.arch_selects(code)


def deployment_of(options: Options, logged: Sequence[GpuSet] = (), releases: Sequence[Release] = ()) -> Deployment:
    """`logged` and `releases` are what a log shows. The options win over them."""
    machines: list[GpuSet] = [_named(path, options) for path in options.machine] or list(logged)
    if options.require_arch:
        machines.append(RequiredGpus.of(map(Gpu.of, options.require_arch), "--require-arch"))
    given = list(map(Release.of, options.runtime))
    machines = [each for m in machines or [BuiltGpus()] for each in _with_releases(m, (given, releases, m.releases))]
    only, stated = [Gpu.of(name).device for name in options.arch], frozenset(r.runtime for r in (*given, *releases))
    return Deployment(machines, only, list(_notes(machines, options)), stated, list(options.machine) == [HERE])


def _with_releases(machine: GpuSet, sources: Sequence[Sequence[Release]]) -> Iterator[GpuSet]:
    """For each runtime, the first source that has a release of it counts."""
    choices = {r.runtime: [o for o in source if o.runtime == r.runtime] for source in sources[::-1] for r in source}
    return (replace(machine, releases=releases) for releases in dict.fromkeys(product(*choices.values())))


def listing_of(path: PathLike, options: Options) -> MachineListing:
    from ..base.worker import isolated
    from ..gpus.here import here
    from ..gpus.listings import read_listing

    if path == HERE:
        return isolated("--machine here", here, options.limits, "NVIDIA's driver stopped")
    return read_listing(read_text(path))


def _named(path: PathLike, options: Options) -> Machine:
    found = listing_of(path, options)
    if path == HERE and not found.devices:
        no_gpu = f"this machine has no GPU; save the output of {COLLECT} on one that has"
        raise InputError("--machine here", found.failure or no_gpu)
    return machine_of(found, "this machine" if path == HERE else label(path))


def machine_of(found: MachineListing, origin: str) -> Machine:
    if not found.devices:
        raise InputError(origin, f"it lists no GPU; use the output of {COLLECT}, taken where the program runs")
    if not any(device.gpu.facts.vendor for device in found.devices):
        raise InputError(origin, _unknown_products(found.devices))
    return Machine(tuple(found.devices), origin, tuple(found.releases), tuple(found.variables.items()))


def _unknown_products(devices: Iterable[Device]) -> str:
    names = [device.gpu.processor.partition(" ")[2] for device in devices if not device.gpu.facts.vendor]
    return (
        f"it does not give the target of {listing(list(dict.fromkeys(names)))}; use the output of {COLLECT}"
        if names
        else ""
    )


def _notes(machines: Sequence[GpuSet], options: Options) -> Iterator[Diagnostic]:
    for machine in (machine for machine in machines if isinstance(machine, Machine)):
        if unknown := _unknown_products(machine.view((), uses_hip=False).devices):
            yield Unchecked(machine.evidence, unknown)
    for release in dict.fromkeys(release for machine in machines for release in machine.releases):
        if release.version > (newest := RUN.get(release.runtime, [release.version])[-1]):
            yield (
                f"{release.title} is taken to load what {Release(release.runtime, newest).title} does, the newest "
                f"that was run"
            )
    if any(path != HERE for path in options.machine):
        from ..gpus.here import variables

        if names := sorted(variables()):
            yield f"this shell's {listing(names)} does not apply to a saved machine; add it to the file as NAME=VALUE"


def files_of(options: Options) -> list[str]:
    return [os.fspath(path) for path in options.machine if path != HERE]
