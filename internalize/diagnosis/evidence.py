"""What is known of the run that gave one message: the programs that can have printed it, and its GPUs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from ..gpus.machine import BuiltGpus, GpuSet, Machine
from ..gpus.targets import CodeTarget, Gpu, named_by
from ..model import NestedPath
from ..producers import OPENMP, SYCL, UNKNOWN_PRODUCER
from ..programs.fat_binaries import FatBinary, Program
from ..resolution.table import Resolution
from ..rules.faults import Fault
from .messages import LoggedFailure


class Evidence:
    def __init__(
        self,
        resolutions: Sequence[Resolution],
        failure: LoggedFailure,
        advise: Callable[[Fault], Fault],
        indexes: Sequence[NestedPath],
    ) -> None:
        """`advise` gives a fault the fixes that its user can carry out."""
        self.advise, self.indexes = advise, indexes
        self.failure, self._vendor = failure, failure.runtime.vendor if failure.runtime else ""
        machines = dict.fromkeys(resolution.machine for resolution in resolutions)
        self.releases = tuple(release for machine in machines for release in machine.releases)
        self.knows_machine = any(isinstance(machine, Machine) for machine in machines)
        self.knows_variables = any(isinstance(machine, Machine) and machine.variables for machine in machines)
        self.gpus = self._stated_gpus(machines)
        named = [r for r in resolutions if failure.file and _stem(r.program.file.path) == _stem(failure.file)]
        self.has_file = bool(named)
        loaded = {r.program.file: self._loaded(r.program) for r in named or resolutions}
        self.programs = [Program(file, fats) for file, fats in loaded.items() if fats]
        """With only the fat binaries that this runtime would load."""
        self.is_foreign = not self.programs and any(r.program.fat_binaries for r in resolutions)
        self._resolutions = [r for r in resolutions if loaded.get(r.program.file) or not r.program.fat_binaries]

    def _stated_gpus(self, machines: Iterable[GpuSet]) -> list[Gpu]:
        stated = [gpu for machine in machines if not isinstance(machine, BuiltGpus) for gpu in machine.gpus]
        logged = [gpu for gpu in stated if gpu.processor == Gpu.of(self.failure.gpu).processor]
        return list(dict.fromkeys(logged if logged and not self.knows_machine else stated))

    def _loaded(self, program: Program) -> list[FatBinary]:
        fats = [fat for fat in program.fat_binaries if fat.is_used] or program.fat_binaries
        fats = [fat for fat in fats if not (self._vendor and fat.vendors) or self._vendor in fat.vendors]
        # These two runtimes load only their own code. The others may be speaking for any layer above them.
        if not self.failure.name and self.failure.runtime in (OPENMP.language, SYCL.language):
            return [
                fat for fat in fats if fat.producer is UNKNOWN_PRODUCER or fat.producer.language == self.failure.runtime
            ]
        return fats

    @property
    def fat_binaries(self) -> list[tuple[Program, FatBinary]]:
        return [(program, fat) for program in self.programs for fat in program.fat_binaries]

    def fat_binaries_of(self, file: NestedPath | None) -> list[FatBinary]:
        return [fat for program in self.programs if program.file == file for fat in program.fat_binaries]

    def owners(self, faults: Iterable[Fault]) -> list[str]:
        """The packages that have these faults, and the files that are in no package."""
        packages = {resolution.program.file: resolution.inspected.package for resolution in self._resolutions}
        return list(dict.fromkeys(str(packages.get(f.program) or f.program) for f in faults if f.program))

    def shares_gpu_with(self, other: LoggedFailure) -> bool:
        vendors = {self._vendor, other.runtime.vendor if other.runtime else ""} - {""}
        return len(vendors) < 2 and len({self.failure.gpu, other.gpu} - {""}) < 2

    @cached_property
    def faults(self) -> dict[Fault, None]:
        """Those of the code that this runtime would load, on the run's GPUs if they are known."""
        met = {fault for gpu in self.gpus for fault in self._on(gpu)}
        every = (fault for resolution in self._resolutions for fault in resolution.faults)
        fitting = (fault for fault in every if not self.gpus or not fault.arch or fault in met)
        return {
            f: None for f in fitting if not self._vendor or CodeTarget.of(f.arch).gpu.facts.vendor in ("", self._vendor)
        }

    def _on(self, gpu: Gpu) -> set[Fault]:
        columns = (resolution.on(gpu) for resolution in self._resolutions if gpu in resolution.loads)
        return {fault for column in columns for fault in column.faults}

    def is_unavoidable(self, faults: Sequence[Fault]) -> bool:
        """Whether the run met one of these faults of one program, whichever of its possible GPUs it used."""
        if any(fault.is_error and not fault.arch for fault in faults):
            return True
        return any(fault.arch for fault in faults) and all(
            not self._on(gpu).isdisjoint(faults) for gpu in self._possible_gpus(faults[0].program)
        )

    def _possible_gpus(self, program: NestedPath | None) -> Iterable[Gpu]:
        if self.knows_machine:  # A program uses its first GPU unless it says otherwise.
            return next((list(r.loads)[:1] for r in self._resolutions if r.program.file == program), ())
        built = named_by((code for fat in self.fat_binaries_of(program) for code in fat.targets), families=False)
        processors = {gpu.processor for gpu in built}
        return self.gpus or {gpu for r in self._resolutions for gpu in r.loads if gpu.processor in processors}


def _stem(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2].partition(".so")[0]
