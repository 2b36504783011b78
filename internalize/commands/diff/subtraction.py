"""Subtracts the table of the new build from that of the old one."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

from ...base.names import listing, plural, stable
from ...gpus.machine import RequiredGpus
from ...gpus.targets import CodeTarget, Gpu, named_by
from ...host.conventions import KERNEL_ENVIRONMENT
from ...inputs.machines import Deployment
from ...inputs.outcomes import Unchecked
from ...model import Need, NestedPath
from ...programs.fat_binaries import FatBinary, labels
from ...programs.images import DeviceImage
from ...resolution.table import Resolution, resolve
from ...results import Change
from ...rules.faults import Fault, FaultKind
from ...rules.fixes import AddTarget
from ..report_builder import ReportBuilder
from .pairs import LATER, Programs, gpus_for, targets_of
from .saved import SavedImage, not_exported_by
from .sides import Side

_FACTS: dict[str, Callable[[DeviceImage], object]] = {
    "the targets": lambda image: image.label,
    "the compiler": lambda image: image.compiler,
    "the code's version": lambda image: image.version and f"{image.format} {image.version}",
    "the compressed bundle's version": lambda image: image.bundle,
}


class _OnGpu:
    """The columns of a program and of those that it was split into or merged with."""

    def __init__(self, resolutions: Sequence[Resolution], gpu: Gpu) -> None:
        columns = [resolution.on(gpu) for resolution in resolutions]
        self.failing = {name: fault for column in columns for name, fault in column.failing.items()}
        self.has_host = any(image.has_host for resolution in resolutions for image in resolution.program.images)
        self.is_omitted = any(isinstance(i, SavedImage) and i.is_omitted for c in columns for i in c.images)
        self.loaded: dict[str, tuple[Need, CodeTarget]] = {}
        """For each name whose fat binary has code for the GPU, the target of that code."""
        for resolution in resolutions:
            inspections = resolution.inspected.inspections
            for fat, load in resolution.loads[gpu].items():
                relinked = [code for code in fat.link_inputs[0] if code.runs_on(gpu)] if load.is_relinked else []
                for image in filter(inspections.__contains__, fat.images if relinked else load.images):
                    code = max(relinked, default=image.code)
                    self.loaded |= {need.symbol: (need, code) for need in inspections[image].needs}

    def resolving(self, other: _OnGpu) -> set[str]:
        """Beside a side with host code, an export counts only if that host looks it up."""
        names = self.loaded.keys() - self.failing.keys()
        if not other.has_host:
            return names
        return {n for n in names if self.loaded[n][0].source != "export" or n in other.loaded or n in other.failing}


def _changes(was: _OnGpu, now: _OnGpu) -> Iterator[tuple[str, str, Literal["lost", "gained", "dropped"]]]:
    """Each name in the old build and in the new, and what became of it."""
    old, new = was.resolving(now), now.resolving(was)
    # A rebuild renames symbols, so the names that are new are paired by their stable form.
    arrivals: dict[str, list[str]] = {}
    for name in [*sorted(now.failing.keys() - old - was.failing.keys()), *sorted(new - old - was.failing.keys())]:
        arrivals.setdefault(stable(name), []).append(name)
    paired, kernels = set(), {stable(name) for name in new if name.startswith("__omp_offloading_")}
    for before in sorted(old - new):
        name = before
        if name not in now.failing and arrivals.get(stable(name)):
            paired.add(name := arrivals[stable(name)].pop())
        # The runtime still reads the environment of a kernel that is still there.
        is_read = name.endswith(KERNEL_ENVIRONMENT) and stable(name.removesuffix(KERNEL_ENVIRONMENT)) in kernels
        if name not in new:
            yield before, name, "lost" if name in now.failing or is_read or not now.has_host else "dropped"
    yield from ((name, name, "gained") for name in sorted(new - old - paired))


class Subtraction:
    def __init__(self, old: Side, new: Side, deployment: Deployment, report: ReportBuilder) -> None:
        self._old, self._new, self._deployment, self._report = old, new, deployment, report
        self.changes: set[Change] = set()

    def add(self, old: Programs, new: Programs) -> None:
        """Compares some programs with their counterparts. Either list may be empty."""
        classes = gpus_for(targets_of(old), targets_of(new), self._deployment)
        machine = RequiredGpus.of(gpus[0] for gpus in classes)
        tables = [[Resolution(program, machine) for program in side] for side in (old, new)]
        lost: dict[Fault, None] = {}
        stranded: dict[tuple[NestedPath, CodeTarget], tuple[dict[Gpu, None], dict[FatBinary, None]]] = {}
        earlier: dict[str, set[str]] = {}
        for gpus in classes:
            was, now = (_OnGpu(table, gpus[0]) for table in tables)
            if self._is_omitted(was, now, gpus[0]):
                continue
            for arch in {str(code) for _, code in now.loaded.values()}:
                earlier.setdefault(arch, set()).update(str(code) for _, code in was.loaded.values())
            for code, fault in self._losses(was, now, new):
                if fault.kind is FaultKind.NO_CODE_FOR_GPU:
                    served, fats = stranded.setdefault((fault.file, code), ({}, {}))
                    served.update(dict.fromkeys(gpus))
                    fats.update(dict.fromkeys(fault.fat_binaries))
                else:
                    lost[fault] = None
        faults = list(self._worse(old, new, lost, earlier))
        asked = {(fault.arch, fault.file) for fault in faults if fault.kind is FaultKind.NO_CODE_FOR_GPU}
        gone = [self._without_code(*key, list(served), list(fats)) for key, (served, fats) in stranded.items()]
        gone += self._vanished(tables[0]) if not new else ()
        # If part of the new build could not be read, what it lacks may only be in that part.
        faults += (fault for fault in gone if self._new.is_complete and (fault.arch, fault.file) not in asked)
        self._report.faults += faults
        self._report.add(_what_changed(old, new))

    def _is_omitted(self, was: _OnGpu, now: _OnGpu, gpu: Gpu) -> bool:
        message = f"it was saved with --arch or --machine, and does not say what resolves on {gpu.processor}"
        for side in (side for side, view in ((self._old, was), (self._new, now)) if view.is_omitted):
            self._report.add([Unchecked.of(side.name, f"{message}; save it without that option, or pass it here too")])
        return was.is_omitted or now.is_omitted

    def _losses(self, was: _OnGpu, now: _OnGpu, new: Programs) -> Iterator[tuple[CodeTarget, Fault]]:
        """Records the changes on one GPU. Each fault comes with the old target that had the name."""
        file = new[0].program.file if len(new) == 1 else NestedPath(self._new.name)
        for before, name, change in _changes(was, now):
            need, code = was.loaded.get(before) or now.loaded[name]
            arch = str(now.loaded[name][1] if name in now.loaded else code)
            self.changes.add(Change(name, arch, change))
            if change == "lost" and name in now.failing:
                yield code, now.failing[name]
            elif new and self._new.is_complete and (fault := self._left_no_trace(need, name, change)):
                yield code, fault._replace(arch=arch).in_program(file)
        if not now.loaded:  # The GPU has lost its code, even if every name has changed too.
            codes = {code for name, (_, code) in was.loaded.items() if name not in was.failing}
            yield from ((code, fault) for code in codes for fault in set(now.failing.values()) if fault.gpu)

    def _left_no_trace(self, need: Need, name: str, change: str) -> Fault | None:
        old, new = self._old.name, self._new.name
        if change == "lost":
            fault = not_exported_by(new, name, old)
            return fault._replace(cause=f"it resolves in {old}, and {fault.cause}")
        if change == "gained" or not (self._report.options.strict and (need.kind, need.source) == ("kernel", "host")):
            return None
        cause = f"it is a kernel in {old}, and neither the host nor the device code of {new} has it"
        effect = "if its file was compiled without offloading, its work now runs on the host, with no message"
        fix = "compile that file with the offload options; if it was removed on purpose, accept it with --ignore"
        return Fault(FaultKind.MISSING, cause, (fix,), name, old, effect, "warning")

    def _worse(self, old: Programs, new: Programs, lost: Iterable[Fault], earlier: dict[str, set[str]]) -> set[Fault]:
        """The losses, and any other fault unless the old build had the same one, and as badly.

        `earlier` gives, for each new target, the old ones that it stands for.
        """
        was, now = (list(resolve(side, self._deployment)) for side in (old, new))
        self._report.add(item for resolution in now for item in resolution.diagnostics)
        before = dict.fromkeys(fault for resolution in was for fault in resolution.faults)
        had = Counter((*_identity(f), f.arch, severity) for f in before for severity in {f.severity, "warning"})
        worse, as_before = set(lost), set()
        for fault in dict.fromkeys(f for resolution in now for f in resolution.faults if f not in worse):
            keys = ((*_identity(fault), arch, fault.severity) for arch in earlier.get(fault.arch, {fault.arch}))
            # --require-arch, --machine and --runtime ask for a GPU, whatever the old build had.
            if not fault.gpu and (same := next((key for key in keys if had[key] > 0), None)):
                had[same] -= 1
                as_before.add(fault.symbol)
            else:
                worse.add(fault)
        if as_before:
            self._report.notes.append(f"{listing(sorted(as_before))} had the same fault in {self._old.name} already")
        return worse

    def _without_code(self, file: NestedPath, code: CodeTarget, gpus: list[Gpu], fats: list[FatBinary]) -> Fault:
        """`gpus` are those that the old target served."""
        modes = [gpu for whole in named_by([code], families=True) for gpu in whole.in_each_mode()]
        gpu = Gpu.of(str(code)) if set(modes) <= set(gpus) or self._deployment.has_machine else gpus[0]
        if code.is_ptx and code.gpu not in gpus:
            gpu = code.gpu._replace(takes="portable code")
        name = str(gpu) or fats[0].images[0].triple
        served = dict.fromkeys(str(gpu) if g.processor == gpu.processor else _gpu_name(g) for g in gpus)
        landmark = f". That code includes {fats[0].landmark}" if fats[0].landmark else ""
        cause = (
            f"{self._old.name} loads on {listing(list(served), most=8) or 'this target'}, but {file} has "
            f"{plural(len(fats), 'fat binary')} built only for {listing(labels(fats), most=12)}"
        )
        fix, effect = AddTarget(gpu, fats[0].compiler, fats[0].producer), fats[0].producer.on_no_code_for_gpu
        fault = Fault(FaultKind.NO_CODE_FOR_GPU, cause + landmark, (fix,), name, self._old.name, effect, arch=name)
        return fault._replace(fat_binaries=tuple(fats)).in_program(file)

    def _vanished(self, resolutions: Iterable[Resolution]) -> Iterator[Fault]:
        for resolution in (r for r in resolutions if any(c.names - c.failing.keys() for c in r.columns)):
            file, targets = resolution.program.file, listing(labels(resolution.program.fat_binaries), most=12)
            cause = f"{file} has code for {targets}, and no device code in {self._new.name} has its path or its names"
            fix = "build and ship it with its GPU code; if it was removed on purpose, accept it with --ignore"
            name, effect = os.path.basename(file.path), "its users fail to load it, or their work runs on the host"
            fault = Fault(FaultKind.NO_DEVICE_CODE, cause, (fix,), name, self._old.name, effect)
            yield fault.in_program(NestedPath(self._new.name))


def _gpu_name(gpu: Gpu) -> str:
    return "later GPUs" if gpu == LATER else gpu.processor


def _identity(fault: Fault) -> tuple[str, str]:
    """A name that was `missing` and is now `internalized` has not got any worse."""
    return "" if fault.is_lookup else fault.kind.rule, stable(fault.symbol)


def _what_changed(old: Programs, new: Programs) -> Iterator[str]:
    """What may explain a loss."""
    for title, fact in _FACTS.items():
        was, now = (sorted({str(fact(i)) for p in side for i in p.inspections if fact(i)}) for side in (old, new))
        if was and now and was != now:
            files = listing([str(inspected.program.file) for inspected in new])
            yield f"{files}: {title} changed from {listing(was, most=12)} to {listing(now, most=12)}"
