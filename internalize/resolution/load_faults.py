"""Why a fat binary gives a GPU no code: no image suits it, the runtime refuses one, or another GPU is in the way."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from typing import TypeVar

from ..base.names import listing
from ..facts.exemptions import Exempted, Exemption
from ..gpus.machine import BuiltGpus, GpuSet, Machine
from ..gpus.targets import Gpu, named_by, select, with_products
from ..gpus.visibility import OVERRIDE, View
from ..inputs.outcomes import Diagnostic, Unchecked
from ..programs.fat_binaries import FatBinary, Program, labels
from ..programs.image_selection import Load, Refusal, refusals
from ..programs.images import DeviceImage
from ..rules.faults import Fault, FaultKind
from ..rules.fixes import AddTarget, Fix, HideGpu, SetVariable
from .refusals import refused, subject

K = TypeVar("K", bound=Hashable)
Row = Mapping[FatBinary, Load]


class LoadFaults:
    def __init__(self, program: Program, machine: GpuSet, loads: Mapping[Gpu, Row], required: Set[FatBinary]) -> None:
        self._program, self._machine, self._required = program, machine, required
        self._rows = {gpu: {fat: row[fat] for fat in row if fat in required} for gpu, row in loads.items()}
        self._direct: dict[Gpu, dict[FatBinary, Fault]] = {}

    @property
    def all(self) -> list[Fault]:
        on_gpus = dict.fromkeys(fault for gpu in self._rows for fault in self._caused_by(gpu).values())
        return [*self._without_gpu(), *on_gpus]

    def _views(self) -> Iterator[tuple[View, list[FatBinary]]]:
        if isinstance(machine := self._machine, Machine):
            required = filter(self._required.__contains__, self._program.fat_binaries)
            for fats in _grouped(required, lambda fat: (frozenset(fat.vendors), fat.producer.uses_hip)):
                yield machine.view(fats[0].vendors, uses_hip=fats[0].producer.uses_hip), fats

    @property
    def is_visibility_certain(self) -> bool:
        return all(view.is_certain for view, _ in self._views())

    def _of_variable(self, kind: FaultKind, name: str, harm: str, effect: str, fats: Sequence[FatBinary]) -> Fault:
        value = self._machine.variable(name) if isinstance(self._machine, Machine) else ""
        fault = Fault(kind, f"{name}={value} {harm}", (SetVariable(name, None),), name, self._machine.evidence, effect)
        return fault._replace(fat_binaries=tuple(fats)).in_program(self._program.file)

    def _without_gpu(self) -> Iterator[Fault]:
        for view, fats in self._views():
            if view.culprit:
                is_override = view.culprit.startswith(OVERRIDE)
                harm = (
                    "names no processor (write it as 10.3.0), so ROCm finds no GPU"
                    if is_override
                    else "hides every GPU"
                )
                yield self._of_variable(FaultKind.NO_GPU, view.culprit, harm, "the runtime sees no GPU", fats)

    def _disguised(self, gpu: Gpu) -> Iterator[Fault]:
        for view, fats in self._views():
            if device := next((device for device in view.devices if device.gpu == gpu and device.override), None):
                harm = f"makes a {device.real} pass for a {gpu.processor}, which has another instruction set"
                effect = '"illegal instruction", a memory fault or wrong results from the first kernel'
                fault = self._of_variable(FaultKind.WRONG_OVERRIDE, device.override, harm, effect, fats)
                yield fault._replace(gpu=gpu)

    def on(self, gpu: Gpu) -> dict[FatBinary, Fault]:
        """The fault of each fat binary that fails on a GPU, which may be that of another GPU or fat binary."""
        row, faults = self._rows.get(gpu, {}), dict(self._caused_by(gpu))
        for fat, load in row.items():
            if load.refusal and load.refusal.ends_the_program:
                return dict.fromkeys(row, faults[fat])
            if load.blockage and fat not in faults:
                faults[fat] = self.on(load.blockage.by)[fat]
        return faults

    def _caused_by(self, gpu: Gpu) -> dict[FatBinary, Fault]:
        if gpu not in self._direct:
            row = self._rows.get(gpu, {})
            found = (
                *self._blocked(gpu, row),
                *self._refused(gpu, row),
                *self._lacking(gpu, row),
                *self._disguised(gpu),
            )
            self._direct[gpu] = {fat: fault for fault in found for fat in fault.fat_binaries}
        return self._direct[gpu]

    def _no_code(self, gpu: Gpu, fats: Sequence[FatBinary], cause: str, *fixes: Fix) -> Fault:
        name, effect = str(self._as_named(gpu)), fats[0].producer.on_no_code_for_gpu
        fault = Fault(FaultKind.NO_CODE_FOR_GPU, cause, fixes, name, self._machine.evidence, effect, arch=name)
        return fault._replace(gpu=gpu, fat_binaries=tuple(fats)).in_program(self._program.file)

    def _as_named(self, gpu: Gpu) -> Gpu:
        """A real GPU is always in some mode, and nobody has to build for that."""
        return gpu._replace(modes=()) if isinstance(self._machine, Machine) else gpu

    def _lacking(self, gpu: Gpu, row: Row) -> Iterator[Fault]:
        if not (fats := [fat for fat in row if row[fat].lacks_code]):
            return
        # A mode matters only where there is code for the processor.
        is_by_mode = any(code.runs_on(gpu._replace(modes=())) for fat in fats for code in fat.targets)
        lacked = gpu if is_by_mode else gpu._replace(modes=())
        cause = f"{self._built_for(fats, len(row))}, and not for {lacked}{_example(fats)}{_why_not(gpu, fats)}"
        behind = (other for other, loads in self._rows.items() if any(_is_behind(v, gpu) for v in loads.values()))
        if blocked := [other.processor for other in behind]:
            cause += f". HIP stops at the first GPU that has no image, so {listing(blocked)} after it fails too"
        rebuild = AddTarget(self._as_named(gpu), fats[0].compiler, fats[0].producer)
        fault = self._no_code(gpu, fats, cause, *self._to_hide(), *_to_switch(gpu, fats), rebuild)
        # Hosts launch code for a target such as sm_90a only on that GPU.
        is_special = len(fats) < len(row) and all(code.is_special for fat in fats for code in fat.targets)
        is_harmless = is_special and isinstance(self._machine, Machine | BuiltGpus)
        yield fault._replace(severity="warning") if is_harmless else fault

    def _built_for(self, fats: Sequence[FatBinary], total: int) -> str:
        targets, file = labels(fats), self._program.file
        built = listing(list(map(with_products, targets)) if len(targets) == 1 else targets, most=12)
        if len(fats) == total:
            return f"{file} is built for {built}"
        verb = "is" if len(fats) == 1 else "are"
        return f"{len(fats):,} of the {total:,} fat binaries in {file} {verb} built for {built}"

    def _to_hide(self) -> Iterator[Fix]:
        served = {gpu: row for gpu, row in self._rows.items() if not any(load.lacks_code for load in row.values())}
        if served and isinstance(self._machine, Machine):
            gpu, row = next(iter(served.items()))
            uses_hip = all(fat.producer.uses_hip for fat in row)
            for_amd = "HIP_VISIBLE_DEVICES" if uses_hip else "ROCR_VISIBLE_DEVICES"
            devices = self._machine.view([gpu.facts.vendor], uses_hip=uses_hip).devices
            visible = tuple(device.number for device in devices if device.gpu in served)
            yield HideGpu("CUDA_VISIBLE_DEVICES" if gpu.facts.vendor == "nvidia" else for_amd, visible)

    def _refused(self, gpu: Gpu, row: Row) -> Iterator[Fault]:
        certain = {fat: load.refusal for fat, load in row.items() if load.refusal and load.refusal.is_certain}
        for fats in _grouped(certain, lambda fat: certain[fat].feature):
            yield refused(self._program, fats, gpu, certain[fats[0]])

    def _blocked(self, gpu: Gpu, row: Row) -> Iterator[Fault]:
        quirks = {fat: load.blockage for fat, load in row.items() if load.blockage and load.blockage.cause}
        for fats in _grouped(quirks, quirks.__getitem__):
            yield self._no_code(gpu, fats, quirks[fats[0]].cause, quirks[fats[0]].fix)

    def warnings(self, gpu: Gpu) -> Iterator[Fault]:
        """For a GPU whose xnack mode was not stated, and code that needs the mode that is usually off."""
        if gpu.mode("xnack") or "xnack" not in gpu.facts.traits or self._caused_by(gpu):
            return
        row, usual = self._rows.get(gpu, {}), gpu._replace(modes=(*gpu.modes, "xnack-"))
        if fats := [fat for fat, load in row.items() if load.images and not select(fat.images, usual)]:
            cause = f"{self._built_for(fats, len(row))}, so it loads only while xnack is on, and that is usually off"
            fixes = f"run with HSA_XNACK=1 and require {gpu}:xnack+", AddTarget(gpu, fats[0].compiler)
            yield self._no_code(gpu, fats, cause, *fixes)._replace(severity="warning")

    def refusals_of_built_targets(self, selected: Collection[DeviceImage]) -> Iterator[Fault]:
        """With a release and no GPU: an error on a GPU that a fat binary names, and a warning for its other images."""
        errors: dict[Fault, None] = {}
        spare: dict[FatBinary, tuple[Gpu, Refusal]] = {}
        for fat in filter(self._required.__contains__, self._program.fat_binaries) if self._machine.releases else ():
            named = {gpu.processor for gpu in named_by(fat.targets, families=False)}
            loads = {gpu: row[fat] for gpu, row in self._rows.items() if gpu.processor in named}
            errors |= {self._caused_by(g)[fat]: None for g, v in loads.items() if v.refusal and v.refusal.is_certain}
            if not any(load.refusal for load in loads.values()):
                taken = {image for load in loads.values() for image in load.images}
                if found := self._spare_refusal(fat, [i for i in fat.images if i in selected and i not in taken]):
                    spare[fat] = found
        yield from errors
        for fats in _grouped(spare, lambda fat: (spare[fat][0], spare[fat][1].feature)):
            yield refused(self._program, fats, *spare[fats[0]])._replace(severity="warning")

    def _spare_refusal(self, fat: FatBinary, images: Iterable[DeviceImage]) -> tuple[Gpu, Refusal] | None:
        """Such images, as PTX beside cubins, serve GPUs that the fat binary does not name."""
        tried = ((image, gpu) for image in images for gpu in named_by([image.code], families=True)[-1:])
        return next(((gpu, r) for i, gpu in tried for r in refusals(i, gpu, fat, self._machine) if r.is_certain), None)

    def diagnostics(self) -> Iterator[Diagnostic]:
        file, is_real = self._program.file, isinstance(self._machine, Machine)
        for fat in self._program.fat_binaries if not isinstance(self._machine, BuiltGpus) else ():
            if fat not in self._required and not fat.is_in_data:
                reason = Exemption.EMPTY_FAT_BINARY if fat.is_empty else Exemption.HEADER_OBJECT
                yield Exempted(reason, fat.images[0].origin)
        for gpu, row in self._rows.items():
            for refusal in (load.refusal for load in row.values() if load.refusal and not load.refusal.is_certain):
                what = f"{refusal.release.as_installed} loads {subject(refusal, gpu)}"
                yield Unchecked.of(file, f"it is unknown whether {what}: that was not run, and no source settles it")
            modes = [mode for mode in gpu.in_each_mode() if mode != gpu] if is_real else []
            if any(load.images and not select(fat.images, mode) for mode in modes for fat, load in row.items()):
                unknown = f"{self._machine.evidence} does not give the mode; rocminfo does"
                yield Unchecked.of(file, f"its {gpu.processor} code needs one sramecc mode, and {unknown}")


def _grouped(fats: Iterable[FatBinary], key: Callable[[FatBinary], K]) -> Iterable[list[FatBinary]]:
    groups: dict[K, list[FatBinary]] = {}
    for fat in fats:
        groups.setdefault(key(fat), []).append(fat)
    return groups.values()


def _is_behind(load: Load, gpu: Gpu) -> bool:
    return bool(load.images and load.blockage and load.blockage.by == gpu)


def _example(fats: Sequence[FatBinary]) -> str:
    landmark = next(filter(None, (fat.landmark for fat in fats)), "")
    return f". That code includes {landmark}" if landmark else ""


def _why_not(gpu: Gpu, fats: Sequence[FatBinary]) -> str:
    targets = {code for fat in fats for code in fat.targets}
    if gpu.takes and any(code.runs_on(gpu._replace(takes="")) for code in targets):
        kinds = {"portable code": "PTX" if gpu.facts.vendor == "nvidia" else "SPIR-V", "machine code": "a cubin"}
        return f". Only {kinds[gpu.takes]} will do"
    involved = (gpu, *(code.gpu for code in targets))
    if gpu.facts.vendor == "nvidia" and any("jetson" in other.facts.traits for other in involved):
        return ". A Jetson GPU shares no cubin with other GPUs, except that CUDA 13.2 lets it take their older ones"
    return ""


def _to_switch(gpu: Gpu, fats: Sequence[FatBinary]) -> Iterator[Fix]:
    """Settings under which the code that is there runs."""
    for value, now, wanted in (("1", "xnack-", "xnack+"), ("0", "xnack+", "xnack-")):
        switched = gpu._replace(modes=tuple(wanted if mode == now else mode for mode in gpu.modes))
        if now in gpu.modes and all(select(fat.images, switched) for fat in fats):
            yield SetVariable("HSA_XNACK", value)
    # These GPUs have one instruction set.
    if "gfx10-3-generic" in gpu.facts.also and all(select(fat.images, Gpu("gfx1030")) for fat in fats):
        yield SetVariable("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
