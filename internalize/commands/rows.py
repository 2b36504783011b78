"""Turns faults, inspections and resolutions into the rows of a report. No logic reads what is made here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..base.names import listing
from ..base.recent import Recent
from ..gpus.machine import Machine
from ..gpus.runtimes import Release
from ..gpus.targets import Gpu
from ..model import Need
from ..programs.fat_binaries import FatBinary, Program, labels
from ..programs.image_selection import features_needed
from ..programs.images import DeviceImage
from ..resolution.table import GpuColumn, Resolution
from ..results import Finding, Image, NeedResult, Support
from ..rules.faults import Fault, FaultKind
from ..rules.fixes import worded
from ..rules.inspection import Inspection

_RESOLVED = Recent[tuple[NeedResult, ...]]()


def finding_of(fault: Fault) -> Finding:
    return Finding(
        fault.kind.rule, fault.severity, fault.symbol, fault.arch, fault.needed_by, fault.cause, fault.effect,
        worded(fault.fixes), fault.origin, fault.file.file, fault.location, fault.nearest, fault.users,
        fault.policy, fault.program, len(fault.fat_binaries), tuple(map(str, fault.fixes)), fault.package,
    )  # fmt: skip


def need_rows(inspection: Inspection) -> tuple[NeedResult, ...]:
    def all_resolved(needs: Sequence[Need]) -> tuple[NeedResult, ...]:
        return tuple([NeedResult(need.symbol, True, need.kind, need.source, need.evidence) for need in needs])

    rows, lost = _RESOLVED.get(inspection.needs, lambda: all_resolved(inspection.needs)), inspection.lost
    return tuple([row._replace(resolvable=False) if row.symbol in lost else row for row in rows]) if lost else rows


def image_rows(programs: Iterable[Program], inspections: Mapping[DeviceImage, Inspection | None]) -> list[Image]:
    """In the order of `inspections`."""
    homes = {i: (p, at, fat) for p in programs for at, fat in enumerate(p.fat_binaries) for i in fat.images}
    return [_with(_image_row(image, *homes[image]), inspection) for image, inspection in inspections.items()]


def _image_row(image: DeviceImage, program: Program, number: int, fat: FatBinary) -> Image:
    link_inputs = {tuple(sorted(code.label for code in targets)) for targets in fat.link_inputs}
    return Image(
        origin=image.origin, triple=image.triple, arch=image.arch, format=image.format, file=image.file,
        basis="simulated" if image.format == "ir" else "observed", program=program.file, fat_binary=number,
        language=fat.producer.language, version=image.version or None, compiler=image.compiler or None,
        bundle=image.bundle or None, indexed=image.is_indexed or None, has_spirv=image.has_spirv or None,
        link_inputs=tuple(sorted(link_inputs)) or None, is_zstd=image.is_zstd or None,
    )  # fmt: skip


def _with(row: Image, inspection: Inspection | None) -> Image:
    if inspection and (link := inspection.simulated):
        row = replace(row, policy=link.policy, policy_from=link.source, predicates=link.predicates)
        row = replace(row, llvm=link.llvm, opt_level=link.opt_level)
    return replace(row, needs=need_rows(inspection), symbols=inspection.symbols) if inspection else row


def support_rows(resolutions: Iterable[Resolution]) -> list[Support]:
    """One for each program and GPU. Of several releases, the worst counts."""
    rows: dict[tuple[str, str, str | None], Support] = {}
    for resolution in (r for r in resolutions if r.program.targets or not r.program.fat_binaries):
        for row in (_support(resolution, column) for column in resolution.columns):
            key = (row.program, row.gpu, row.machine)
            rows[key] = max(rows.get(key, row), row, key=lambda row: (row.failing, row.resolves != "all"))
    return list(rows.values())


def oldest_release(column: GpuColumn) -> Release | None:
    """The oldest that is known to load every image that the GPU takes."""
    needed = {feature for image, fat in column.images.items() for feature in features_needed(image, column.gpu, fat)}
    floors = [feature.oldest for feature in needed if feature.runtime != "libomptarget"]
    return max(filter(None, floors)) if floors and all(floors) else None


def _support(resolution: Resolution, column: GpuColumn) -> Support:
    machine, oldest = resolution.machine, oldest_release(column)
    row = Support(
        str(resolution.program.file), str(column.gpu), column.extent, column.gpu.facts.products, len(column.names),
        len(column.failing), tuple(sorted({image.label for image in column.images})), oldest and str(oldest),
        machine=machine.evidence if isinstance(machine, Machine) else None, package=resolution.inspected.package,
    )  # fmt: skip
    if not column.failing:
        return row
    kernels = (
        (need.symbol, fat.source)
        for fat in resolution.program.fat_binaries
        for need in (fat.example, *fat.images[0].needs)
        if need and need.kind == "kernel" and need.symbol in column.failing
    )
    name, source = next(kernels, (min(column.failing), ""))
    fault = column.failing[name]
    source = fault.location.file if fault.location else source
    return row._replace(symbol=name, source=source or None, reason=_reason(fault, column.gpu))


def _reason(fault: Fault, gpu: Gpu) -> str:
    if fault.gpu not in (None, gpu):
        return f"HIP gives it no code while {fault.gpu} is visible"
    has_no_image = not any(code.runs_on(gpu) for fat in fault.fat_binaries for code in fat.targets)
    if fault.kind is FaultKind.NO_CODE_FOR_GPU and has_no_image:
        targets = dict.fromkeys(label.removesuffix(" PTX") for label in labels(fault.fat_binaries))
        return f"it is built for {listing(list(targets), most=4)}"
    return fault.cause
