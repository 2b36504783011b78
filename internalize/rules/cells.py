"""Whether each name of a program resolves on each GPU. `check`, `runs-on`, `diff` and `diagnose` all read this."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from ..base.names import listing
from ..gpus.machine import Machine
from ..gpus.targets import CodeTarget, Gpu, named_by
from ..inputs.machines import Deployment
from ..model import NestedPath
from ..programs.fat_binaries import FatBinary, Program
from ..programs.image_selection import Load, demands, loads
from ..programs.images import DeviceImage
from ..results import Finding, Image, Support
from . import by_id, runtime_refuses

_OF_ONE_NAME = ("size-mismatch", "not-registered", "interposed", "no-image")


class Cell(NamedTuple):
    """A name that fails on a GPU."""

    fat_binary: FatBinary | None
    reason: str
    finding: Finding | None = None


class Health:
    """What the rules found in each image."""

    def __init__(self, images: Iterable[Image], findings: Iterable[Finding]) -> None:
        self._results = {(image.origin, image.arch): image for image in images}
        self._errors: dict[tuple[str, str], list[Finding]] = {}
        self._of_program: dict[NestedPath | None, list[Finding]] = {}
        self._names: dict[int, frozenset[str]] = {}
        for finding in (finding for finding in findings if finding.severity == "error" and finding.rule in by_id()):
            if (key := (finding.origin, finding.arch)) in self._results and not by_id()[finding.rule].in_build:
                self._errors.setdefault(key, []).append(finding)
            elif finding.rule in _OF_ONE_NAME:
                self._of_program.setdefault(finding.program, []).append(finding)

    def result(self, image: DeviceImage) -> Image | None:
        return self._results.get((image.origin, image.arch))

    def names(self, image: DeviceImage) -> frozenset[str]:
        needs = (result.needs or ()) if (result := self.result(image)) else image.needs
        if id(needs) not in self._names:  # Every target of a fat binary has the same tuple.
            self._names[id(needs)] = frozenset(need.symbol for need in needs)
        return self._names[id(needs)]

    def failing(self, image: DeviceImage) -> dict[str, Finding]:
        errors = self._errors.get((image.origin, image.arch), [])
        fatal = next((finding for finding in errors if by_id()[finding.rule].breaks_image), None)
        return (dict.fromkeys(self.names(image), fatal) if fatal else {}) | {
            f.symbol: f for f in errors if f is not fatal and not by_id()[f.rule].breaks_image
        }

    def of_program(self, file: NestedPath | None) -> list[Finding]:
        return self._of_program.get(file, [])


class Column:
    """One program on one GPU."""

    def __init__(self, program: Program, gpu: Gpu, found: dict[FatBinary, Load], health: Health) -> None:
        self.program, self.gpu, self.loads = program, gpu, found
        self.names: set[str] = set()
        self.failing: dict[str, Cell] = {}
        self.is_unknown = False
        fatal = next((own for own in found.values() if own.refusal and own.refusal.ends_the_program), None)
        for fat, own in found.items():
            names = set[str]().union(*map(health.names, own.images or fat.images))
            self.names |= names
            if fatal or own.fails:
                self.failing |= dict.fromkeys(names, Cell(fat, _reason(fat, fatal or own)))
                continue
            self.is_unknown |= bool(own.refusal or (own.is_elsewhere and not fat.inputs))
            for image in own.images:
                self.is_unknown |= health.result(image) is None
                self.failing |= {name: Cell(fat, f.cause, f) for name, f in health.failing(image).items()}
        for finding in health.of_program(program.file):
            if not finding.arch or CodeTarget.of(finding.arch).runs_on(gpu):
                self.names.add(finding.symbol)
                self.failing[finding.symbol] = Cell(None, finding.cause, finding)

    def support(self, machine: Machine, is_incomplete: bool) -> Support:
        taken = [(fat, image) for fat, own in self.loads.items() for image in own.images]
        asked = {feature for fat, image in taken for feature in demands(image, self.gpu, fat)}
        floors = [feature.oldest for feature in asked if feature.runtime != "libomptarget"]
        oldest = max(filter(None, floors)) if floors and all(floors) else None
        row = Support(
            str(self.program.file), str(self.gpu), "unknown" if self.is_unknown or is_incomplete else "all",
            self.gpu.facts.products, len(self.names), len(self.failing),
            tuple(sorted({image.target + " PTX" * image.code.is_ptx for _, image in taken})), oldest and str(oldest),
            machine=machine.evidence if machine.is_real else None,
        )  # fmt: skip
        if not self.failing:
            return row
        fats = dict.fromkeys(cell.fat_binary for cell in self.failing.values())
        kernels = (
            need.symbol
            for fat in fats
            if fat
            for need in (fat.example, *fat.images[0].needs)
            if need and need.kind == "kernel"
        )
        name = next(filter(self.failing.__contains__, kernels), min(self.failing))
        fat, reason, finding = self.failing[name]
        source = finding.location.file if finding and finding.location else fat.source if fat else ""
        resolves: Literal["some", "none"] = "some" if self.names - self.failing.keys() else "none"
        return row._replace(resolves=resolves, symbol=name, source=source or None, reason=reason)


def _reason(fat: FatBinary, own: Load) -> str:
    if own.lacks_code:
        return f"it is built only for {listing(sorted({image.target for image in fat.images}), most=8)}"
    if own.refusal and own.refusal.is_certain:
        return (
            f"{runtime_refuses.title(own.refusal.release)} cannot load {runtime_refuses.subject(own.refusal, own.gpu)}"
        )
    return f"HIP gives it no code while {own.blocker} is visible"


def columns(program: Program, machine: Machine, health: Health) -> list[Column]:
    table: dict[Gpu, dict[FatBinary, Load]] = {}
    for fat in program.used:
        for own in loads(fat, machine):
            table.setdefault(own.gpu, {})[fat] = own
    if not program.fat_binaries:
        table = {gpu: {} for gpu in machine.gpus}
    return [Column(program, gpu, found, health) for gpu, found in table.items()]


def supports(
    programs: Sequence[Program], deployment: Deployment, health: Health, unchecked: set[NestedPath]
) -> Iterator[Support]:
    """With no machine, for the GPUs that the programs were built for."""
    built = named_by((code for program in programs for code in program.targets), families=True)
    built = [
        gpu
        for gpu in built
        if not deployment.options.arch or gpu.processor in {Gpu.of(a).device.processor for a in deployment.options.arch}
    ] or [Gpu.of(a).device for a in deployment.options.arch]
    rows: dict[tuple[str, str, str | None], Support] = {}
    for machine in deployment.machines or [Machine.of_each((), "")]:
        machine = machine if machine.devices else Machine.of_each(built, "", machine.releases)
        for program in programs:
            for column in columns(program, machine, health):
                row = column.support(machine, program.file in unchecked)
                key = (row.program, row.gpu, row.machine)  # Of several releases, the worst counts.
                rows[key] = max(rows.get(key, row), row, key=lambda row: (row.failing, row.resolves != "all"))
    return iter(rows.values())
