"""Compares two builds, for each program and each GPU."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from shlex import quote
from typing import Literal, NamedTuple

from ...base.names import listing, plural, stable
from ...gpus.machine import Machine
from ...gpus.targets import CodeTarget, Gpu, named_by
from ...host.conventions import KERNEL_ENVIRONMENT
from ...inputs.machines import Deployment
from ...model import NestedPath
from ...programs.fat_binaries import FatBinary, Program
from ...programs.image_selection import load
from ...programs.images import DeviceImage
from ...results import Change, Finding, Image, Severity
from ...rules import by_id
from ...rules.cells import Health
from ...rules.rule import in_program
from ...rules.toolchain import to_build_for
from .pairs import LATER, gpus_for, pairs
from .side import Side, programs_in

_NOT_FOUND = 'a host that looks it up gets "symbol not found"'
_RESTORE = "restore its definition or its export; `internalize why {}` on the new build shows what is left of it"
_FACTS = {"compiler": "the compiler", "version": "the code's version", "bundle": "the compressed bundle's version"}


class _Loss(NamedTuple):
    """The GPUs that an old target served, and the fat binaries of a new program that do not run on them."""

    program: Program
    gpus: dict[Gpu, None]
    fat_binaries: dict[FatBinary, None]


class _OnGpu:
    """The names of some programs on one GPU."""

    def __init__(self, programs: Sequence[Program], gpu: Gpu, health: Health) -> None:
        self.resolvable: set[str] = set()
        self.failing: set[str] = set()
        self.exports: set[str] | None = None
        self.has_host = False
        self.images: dict[str, DeviceImage] = {}
        """The image in which each name is looked up."""
        self.stranded: dict[str, tuple[Program, FatBinary]] = {}
        """The names whose fat binary has no image for the GPU."""
        for program, fat in ((p, fat) for p in programs for fat in p.fat_binaries):
            taken = load(fat, gpu, Machine.of_each((), "")).images
            for image in taken or fat.images:
                result, names = health.result(image), {*health.names(image), *image.definitions()}
                self.has_host |= image.has_host
                if not taken:
                    self.stranded |= dict.fromkeys(names if fat.is_used or not image.has_host else (), (program, fat))
                    continue
                self.images |= dict.fromkeys(names, image)
                self.resolvable |= health.names(image)
                self.failing.update(
                    health.failing(image), (n.symbol for n in (result and result.needs) or () if not n.resolvable)
                )
                if result and result.symbols is not None:
                    self.exports = {*(self.exports or ()), *image.definitions()}
        self.failing |= self.stranded.keys()
        self.resolvable -= self.failing

    def interface(self, other: _OnGpu) -> set[str]:
        """With no host code to go by, a library's exports are its interface."""
        if self.has_host or self.exports is None:
            return self.resolvable
        if (
            other.exports is None and other.has_host
        ):  # A saved `symbols` report has no needs, so the other side's count.
            return self.resolvable | (self.exports & (other.resolvable | other.failing)) - self.failing
        return (self.resolvable | self.exports) - self.failing


def _changes(was: _OnGpu, now: _OnGpu) -> Iterator[tuple[str, str, Literal["lost", "gained", "dropped"]]]:
    """Each name in the old build and in the new, and what became of it."""
    old, new = was.interface(now), now.interface(was)
    # A rebuild renames symbols, so the names that are new are paired by their stable form.
    arrivals: dict[str, list[str]] = {}
    for name in [*sorted(now.failing - old - was.failing), *sorted(new - old - was.failing)]:
        arrivals.setdefault(stable(name), []).append(name)
    paired = set()
    kernels = {stable(name) for name in new if name.startswith("__omp_offloading_")}
    for before in sorted(old - new):
        name = before
        if name not in now.failing and arrivals.get(stable(name)):
            paired.add(name := arrivals[stable(name)].pop())
        if name not in new:
            is_lost = name in now.failing or not (
                now.has_host or (was.has_host and not now.images) or name in (now.exports or ())
            )
            # The runtime still reads the environment of a kernel that is still there.
            is_lost |= name.endswith(KERNEL_ENVIRONMENT) and stable(name.removesuffix(KERNEL_ENVIRONMENT)) in kernels
            yield before, name, "lost" if is_lost else "dropped"
    yield from ((name, name, "gained") for name in sorted(new - old - paired))


def _is_failed_lookup(finding: Finding) -> bool:
    return finding.rule in by_id() and by_id()[finding.rule].is_failed_lookup


def _fault(finding: Finding) -> tuple[str, str]:
    """A name that was `missing` and is now `internalized` has not got any worse."""
    return "" if _is_failed_lookup(finding) else finding.rule, stable(finding.symbol)


def _faults(side: Side) -> Iterator[Finding]:
    """Its findings, and one for each failing need that a saved report has no finding for."""
    yield from side.findings
    explained = {(finding.symbol, finding.arch, finding.program) for finding in side.findings}
    for image in side.images:
        for need in image.needs or ():
            if not need.resolvable and (need.symbol, image.arch, image.program) not in explained:
                cause, fix = f"{side.name} does not export it", _RESTORE.format(quote(need.symbol))
                finding = Finding("missing", "error", need.symbol, image.arch, need.needed_by, cause, _NOT_FOUND, fix)
                yield finding._replace(origin=image.origin, file=side.name, program=image.program)


class Comparison:
    def __init__(self, old: Side, new: Side, deployment: Deployment) -> None:
        self._old, self._new, self._scene = old, new, deployment
        self.findings: dict[Finding, None] = {}
        self.changes: set[Change] = set()
        self.notes: list[str] = []
        self._old_news: set[str] = set()
        faults = [list(_faults(side)) for side in (old, new)]
        self._health = [Health(side.images, found) for side, found in zip((old, new), faults, strict=True)]
        programs = [programs_in(side.images) for side in (old, new)]
        # A program with no device code at all is known only by its findings.
        for known, found in zip(programs, faults, strict=True):
            files = dict.fromkeys(finding.program for finding in found).keys() - {program.file for program in known}
            known += (Program(file, []) for file in sorted(filter(None, files)))
        by_program: list[dict[object, list[Finding]]] = [{}, {}]
        for table, found in zip(by_program, faults, strict=True):
            for finding in found:
                table.setdefault(finding.program, []).append(finding)
        for pair in pairs(*programs):
            had, has = (
                [f for p in side for f in table.get(p.file, ())] for side, table in zip(pair, by_program, strict=True)
            )
            earlier = self._compare(*pair, has)
            self._add_new_faults(had, has, earlier)
            self.notes += _what_changed(*pair, self._health)
        if self._old_news:
            self.notes.append(
                f"{new.name} also cannot resolve {listing(sorted(self._old_news))}, which did not resolve before either"
            )

    def _compare(self, old: list[Program], new: list[Program], faults: Sequence[Finding]) -> dict[str, set[str]]:
        """Returns, for each new target, the old ones that it stands for."""
        lookups = {(f.symbol, f.arch): f for f in reversed(faults) if _is_failed_lookup(f)}
        targets = [{i.code for p in side for fat in p.fat_binaries for i in fat.images} for side in (old, new)]
        earlier: dict[str, set[str]] = {}
        losses: dict[tuple[NestedPath, CodeTarget], _Loss] = {}
        for gpus in gpus_for(targets[0], targets[1], self._scene):
            was, now = (_OnGpu(side, gpus[0], health) for side, health in zip((old, new), self._health, strict=True))
            arches = {image.arch for image in was.images.values()}
            for image in set(now.images.values()):
                earlier.setdefault(image.arch, set()).update(arches)
            kernels = {
                n.symbol for i in set(was.images.values()) for n in i.needs if n.kind == "kernel" and n.source == "host"
            }
            lost: list[tuple[DeviceImage, Program, FatBinary]] = []
            for before, name, change in _changes(was, now):
                image = now.images.get(name) or was.images[before]
                self.changes.add(Change(name, image.arch, change))
                if change == "dropped" and before in kernels and self._scene.options.strict:
                    self._add_vanished(self._fell_back(name, image), new)
                elif change == "lost" and name in now.stranded:
                    lost.append((was.images[before], *now.stranded[name]))
                elif change == "lost":
                    found = lookups.get((name, image.arch)) or self._health[1].failing(image).get(name)
                    self.findings.update({found: None} if found else {})
                    self._add_vanished(None if found else self._unexported(name, image), new)
            if was.resolvable and not now.images and not lost:  # Its names have all changed too.
                lost += (
                    (next(iter(was.images.values())), *owner) for owner in now.stranded.values() if len(old) == len(new)
                )
            for image, program, fat in lost:
                loss = losses.setdefault((program.file, image.code), _Loss(program, {}, {}))
                loss.gpus.update(dict.fromkeys(gpus if gpus[0] not in loss.gpus else ()))
                loss.fat_binaries[fat] = None
        for (_, code), loss in losses.items():
            self._add_vanished(self._without_image(code, loss), [loss.program])
        return earlier

    def _add_vanished(self, finding: Finding | None, programs: Sequence[Program]) -> None:
        """For what the new build lacks. If part of it could not be read, it may only be in that part."""
        if finding and not self._new.record.gaps:
            self.findings[
                in_program(finding, programs[0] if len(programs) == 1 else Program(NestedPath(self._new.name), []))
            ] = None

    def _unexported(self, name: str, image: DeviceImage) -> Finding:
        cause = f"it resolves in {self._old.name}, and {self._new.name} does not export it"
        return Finding(
            "missing", "error", name, image.arch, self._old.name, cause, _NOT_FOUND, _RESTORE.format(quote(name))
        )

    def _fell_back(self, name: str, image: DeviceImage) -> Finding:
        cause = (
            f"it is a kernel in {self._old.name}, and neither the host nor the device code of {self._new.name} has it"
        )
        effect = "if its file was compiled without offloading, its work now runs on the host, with no message"
        fix = (
            "compile that file with the offload options; if the kernel was removed on purpose, accept it with --ignore"
        )
        return Finding("missing", "warning", name, image.arch, self._old.name, cause, effect, fix)

    def _without_image(self, code: CodeTarget, loss: _Loss) -> Finding:
        fats, named = list(loss.fat_binaries), named_by([code], families=True)
        modes = [gpu for whole in named for gpu in whole.in_each_mode()]
        if code.is_ptx and code.gpu not in loss.gpus:
            gpu = code.gpu._replace(takes="portable code")
        elif all(mode in loss.gpus for mode in modes) or self._scene.is_real:
            gpu = Gpu.of(str(code))
        else:
            gpu = next(iter(loss.gpus))
        names = [
            "later GPUs" if g == LATER else g.processor if g.processor != gpu.processor else str(gpu) for g in loss.gpus
        ]
        name = str(gpu) or fats[0].images[0].triple
        have = listing(
            sorted({image.target + " PTX" * image.code.is_ptx for fat in fats for image in fat.images}), most=12
        )
        landmark = f", such as for {fats[0].landmark}" if fats[0].landmark else ""
        cause = (
            f"{self._old.name} runs on {listing(list(dict.fromkeys(names)), most=8) or 'this target'}, and "
            f"{plural(len(fats), 'fat binary')} of {loss.program.file} no longer can, with only {have}{landmark}"
        )
        effect, fix = "the runtime finds no code for that GPU", to_build_for(gpu, "nvcc")
        return Finding("missing-arch", "error", name, name, self._old.name, cause, effect, fix, fat_binaries=len(fats))

    def _add_new_faults(self, old: Iterable[Finding], new: Iterable[Finding], earlier: dict[str, set[str]]) -> None:
        """Whatever else is wrong with a program fails too, unless it had the same fault before, and as badly."""
        severities: dict[Severity, tuple[Severity, ...]] = {"error": ("error", "warning"), "warning": ("warning",)}
        had = Counter((_fault(f), f.arch, severity) for f in old for severity in severities.get(f.severity, ()))
        for finding in new:
            keys = [(_fault(finding), arch, finding.severity) for arch in earlier.get(finding.arch, {finding.arch})]
            same = next((key for key in keys if had[key] > 0), None)
            if finding in self.findings:
                continue
            if finding.rule == "missing-arch":  # --require-arch or --machine asks for it, whatever the old build had.
                twins = (
                    f
                    for f in self.findings
                    if (f.rule, f.arch, f.program) == (finding.rule, finding.arch, finding.program)
                )
                self.findings.pop(next(twins, finding), None)
            if same is None or finding.rule in ("missing-arch", "runtime-refuses"):
                self.findings[finding] = None
            else:
                had[same] -= 1
                self._old_news.add(finding.symbol)


def _what_changed(old: Sequence[Program], new: Sequence[Program], healths: Sequence[Health]) -> Iterator[str]:
    """What may explain a loss."""
    sides: list[list[Image]] = [
        [result for p in side for fat in p.fat_binaries for image in fat.images if (result := health.result(image))]
        for side, health in zip((old, new), healths, strict=True)
    ]
    facts = {"the targets": [{i.target + " PTX" * i.code.is_ptx for i in images} for images in sides]}
    for key, title in _FACTS.items():
        facts[title] = [
            {f"{i.format} " * (key == "version") + str(v) for i in images if (v := getattr(i, key))} for images in sides
        ]
    for title, (was, now) in facts.items():
        if was and now and was != now:
            files = listing([str(program.file) for program in new])
            yield f"{files}: {title} changed from {listing(sorted(was), most=12)} to {listing(sorted(now), most=12)}"
