"""The table of one program on one machine: the image that each fat binary loads, and the status of each name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Literal

from ..base.names import listing
from ..base.recent import Recent
from ..facts.exemptions import Exempted, Exemption
from ..gpus.machine import BuiltGpus, GpuSet, Machine, RequiredGpus
from ..gpus.runtimes import Release
from ..gpus.targets import CodeTarget, Gpu, named_by
from ..inputs.machines import Deployment
from ..inputs.outcomes import Diagnostic, Unchecked
from ..model import Package
from ..programs.fat_binaries import FatBinary, Program
from ..programs.image_selection import Load, loads
from ..programs.images import DeviceImage
from ..rules.faults import Fault, FaultKind, Reach
from ..rules.inspection import Inspection
from .load_faults import LoadFaults
from .uneven_targets import uneven_targets

_UNNAMED = "its kernels"
"""Stands for the names of a fat binary whose host code does not list them."""
_NAMES = Recent[frozenset[str]]()


class Answer(Enum):
    RESOLVES = auto()
    UNKNOWN = auto()


@dataclass(frozen=True, eq=False)
class InspectedProgram:
    """All that is known of a program before a machine is chosen."""

    program: Program
    inspections: Mapping[DeviceImage, Inspection] = field(default_factory=dict)
    """An image has none if it was not selected, or could not be inspected."""
    host_faults: Sequence[Fault] = ()
    is_complete: bool = True
    """False if some of it could not be checked, so that no name is known to resolve."""
    package: Package | None = None
    source: object = None
    """The input that it was found in."""
    runtimes: Sequence[Release] = ()
    """The releases of the runtime libraries that it loads, where those were found."""

    @cached_property
    def faults(self) -> list[Fault]:
        inspected = (self.inspections[image] for image in self.program.images if image in self.inspections)
        return [*(fault for inspection in inspected for fault in inspection.faults), *self.host_faults]

    def names_in(self, image: DeviceImage) -> frozenset[str]:
        """The names that are looked up in an image. Most targets of a fat binary share them."""
        needs = self.inspections[image].needs if image in self.inspections else image.needs
        return _NAMES.get(needs, lambda: frozenset(need.symbol for need in needs))


@dataclass
class GpuColumn:
    """The names of one program on one GPU."""

    gpu: Gpu
    names: set[str] = field(default_factory=set)
    failing: dict[str, Fault] = field(default_factory=dict)
    unknown: set[str] = field(default_factory=set)
    images: dict[DeviceImage, FatBinary] = field(default_factory=dict)
    """Those that the runtime takes."""
    faults: list[Fault] = field(default_factory=list)
    """All that the GPU meets, warnings included."""
    is_complete: bool = True

    @property
    def extent(self) -> Literal["all", "some", "none", "unknown"]:
        """How many of the names resolve."""
        if self.failing:
            return "some" if self.names - self.failing.keys() else "none"
        return "all" if self.is_complete and not self.unknown else "unknown"

    def status(self, name: str) -> Answer | Fault:
        is_known = self.is_complete and name in self.names and name not in self.unknown
        return self.failing.get(name) or (Answer.RESOLVES if is_known else Answer.UNKNOWN)


class Resolution:
    """One program on one machine."""

    def __init__(self, inspected: InspectedProgram, machine: GpuSet, left_to_others: Set[Gpu] = frozenset()) -> None:
        """`left_to_others` are the GPUs of another vendor that the program is not held to."""
        self.left_to_others = left_to_others
        self.inspected, self.program, self.machine = inspected, inspected.program, machine
        self.loads: dict[Gpu, dict[FatBinary, Load]] = {}
        for fat in self.program.fat_binaries:
            for gpu, load in loads(fat, machine).items():
                if gpu not in left_to_others:
                    self.loads.setdefault(gpu, {})[fat] = load
        if self.program.is_dispatcher:
            self.loads = {gpu: _dispatched(row) for gpu, row in self.loads.items()}
        if not self.program.fat_binaries:
            self.loads = {gpu: {} for gpu in machine.gpus}
        required = set(filter(self._must_load, self.program.fat_binaries))
        if isinstance(machine, Machine) and all(fat.producer.skips_gpus_without_code for fat in required):
            served = {
                gpu: row for gpu, row in self.loads.items() if not all(row[f].lacks_code for f in required & row.keys())
            }
            self.loads = served or self.loads
        self.load_faults = LoadFaults(self.program, machine, self.loads, required)
        self._columns: dict[Gpu, GpuColumn] = {}

    def _must_load(self, fat: FatBinary) -> bool:
        if fat.is_in_data:  # What a program does with code in its data cannot be seen, unless --need says so.
            return self.program.is_dispatcher or any(image.needs for image in fat.images)
        return not fat.is_empty if isinstance(self.machine, RequiredGpus) else fat.is_used

    def status(self, name: str, gpu: Gpu) -> Answer | Fault:
        return self.on(gpu).status(name)

    def on(self, gpu: Gpu) -> GpuColumn:
        if gpu not in self._columns:
            self._columns[gpu] = self._column(gpu)
        return self._columns[gpu]

    @property
    def columns(self) -> list[GpuColumn]:
        return [self.on(gpu) for gpu in self.loads]

    @property
    def faults(self) -> list[Fault]:
        return [*self.inspected.faults, *self._on_this_machine[0]]

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return self._on_this_machine[1]

    @cached_property
    def _on_this_machine(self) -> tuple[list[Fault], list[Diagnostic]]:
        found = self.load_faults
        if isinstance(self.machine, BuiltGpus):  # Nobody asked for these GPUs, so a program may lack some.
            faults = list(found.refusals_of_built_targets(self.inspected.inspections.keys()))
        else:
            faults = [*found.all, *(fault for gpu in self.loads for fault in found.warnings(gpu))]
        diagnostics = list(found.diagnostics())
        if faults and not found.is_visibility_certain and any(not found.on(gpu) for gpu in self.loads):
            faults, lacking = [], listing(list(dict.fromkeys(fault.symbol for fault in faults)))
            doubt = f"{self.machine.evidence} does not show whether *_VISIBLE_DEVICES hides that GPU"
            advice = "set CUDA_DEVICE_ORDER=PCI_BUS_ID, or use --machine here"
            diagnostics.append(Unchecked.of(self.program.file, f"it cannot load on {lacking}, and {doubt}; {advice}"))
        if self.left_to_others and not isinstance(self.machine, BuiltGpus):
            diagnostics.append(Exempted(Exemption.OTHER_VENDOR, str(self.program.file)))
        if not isinstance(self.machine, Machine) and not self.program.is_dispatcher:  # A machine has the exact answer.
            # A required GPU has a fault of its own, and --arch leaves others out.
            built = {image.code.gpu.processor for image in self.inspected.inspections}
            required = set() if isinstance(self.machine, BuiltGpus) else {g.device.processor for g in self.loads}
            faults += uneven_targets(self.program, built - required, diagnostics)
        return faults, diagnostics

    def _column(self, gpu: Gpu) -> GpuColumn:
        inspected, load_faults = self.inspected, self.load_faults.on(gpu)
        faults = [*dict.fromkeys(load_faults.values()), *self.load_faults.warnings(gpu)]
        column = GpuColumn(gpu, faults=faults, is_complete=inspected.is_complete)
        for fat, load in self.loads.get(gpu, {}).items():
            fault = load_faults.get(fat)
            if load.lacks_code and not (fault and fault.is_error):
                continue  # The program does not use this fat binary here.
            names = set[str]().union(*map(inspected.names_in, load.images or fat.images))
            names = names or ({_UNNAMED} if fault else names)
            column.names |= names
            column.images |= dict.fromkeys(load.images, fat)
            if fault:
                column.failing |= dict.fromkeys(names, fault)
                continue
            if load.refusal or load.is_unread or not all(image in inspected.inspections for image in load.images):
                column.unknown |= names
                column.is_complete &= bool(names)
            for image in (image for image in load.images if image in inspected.inspections):
                _add(column, inspected.inspections[image].faults, inspected.names_in(image))
        _add(column, (f for f in inspected.host_faults if not f.arch or CodeTarget.of(f.arch).runs_on(gpu)), ())
        return column


def _dispatched(row: dict[FatBinary, Load]) -> dict[FatBinary, Load]:
    """What a dispatcher uses on one GPU. Code in its data counts only if it registers nothing."""
    registered = [fat for fat in row if fat.is_used and not fat.is_in_data]
    used = {fat: row[fat] for fat in registered or row if fat.is_used}
    suitable = {fat: load for fat, load in used.items() if not load.lacks_code}
    return {fat: load for fat, load in suitable.items() if not load.refusal} or suitable or used


def _add(column: GpuColumn, faults: Iterable[Fault], names_in_image: Iterable[str]) -> None:
    for fault in faults:
        column.faults.append(fault)
        if fault.only_with_flag:
            column.unknown.add(fault.symbol)
        elif fault.is_error and fault.kind.reach is Reach.IMAGE:  # A name's own fault says more.
            column.failing = dict.fromkeys(names_in_image, fault) | column.failing
        elif fault.is_error and fault.kind is not FaultKind.UNEVEN_TARGETS:
            column.names.add(fault.symbol)
            column.failing[fault.symbol] = fault


def resolve(programs: Sequence[InspectedProgram], deployment: Deployment) -> Iterator[Resolution]:
    """Each program on each machine."""
    for machine in deployment.machines:
        if isinstance(machine, BuiltGpus):
            machine = BuiltGpus.of(_built_for(programs, deployment.only), "the rest of the code", machine.releases)
        left = _left_to_others(programs, machine)
        for program in programs:
            yield from (
                Resolution(program, m, left[program]) for m in deployment.with_installed(machine, program.runtimes)
            )


def _left_to_others(programs: Sequence[InspectedProgram], machine: GpuSet) -> dict[InspectedProgram, set[Gpu]]:
    """A program is held only to its own vendor's GPUs, provided that other programs serve the rest.

    If it has none of those, the other programs must come with it, in one package or folder.
    """
    vendors = {program: program.program.vendors for program in programs}
    served: dict[object, set[str]] = {}
    for program in programs:
        served.setdefault(program.package or program.source, set()).update(vendors[program])
    by_any, present = set[str]().union(*served.values()), {gpu.facts.vendor for gpu in machine.gpus}

    def left(program: InspectedProgram) -> set[Gpu]:
        others = by_any if vendors[program] & present else served[program.package or program.source]
        others = others - vendors[program] if vendors[program] else set()
        return {gpu for gpu in machine.gpus if gpu.facts.vendor in others}

    return {program: left(program) for program in programs}


def _built_for(programs: Iterable[InspectedProgram], only: Sequence[Gpu]) -> Sequence[Gpu]:
    gpus = named_by((code for inspected in programs for code in inspected.program.targets), families=True)
    wanted = {gpu.processor for gpu in only}
    return [gpu for gpu in gpus if not wanted or gpu.processor in wanted] or only
