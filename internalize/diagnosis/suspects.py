"""The faults that these inputs have, or would have on a machine that the log leaves open."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..base.names import demangle, listing
from ..gpus.machine import Machine
from ..gpus.runtimes import known_releases
from ..gpus.targets import CodeTarget, Gpu, named_by
from ..host.conventions import KERNEL_ENVIRONMENT
from ..programs.build import Build
from ..programs.fat_binaries import FatBinary, Program
from ..programs.image_selection import Refusal, load, refusals
from ..results import Finding
from ..rules import by_id, runtime_refuses, unloadable
from ..rules.rule import in_program
from .faults import FAULTS, OUTSIDE, Fault
from .messages import Failure

_VENDORS = {"hip": "amd", "hsa": "amd", "cuda": "nvidia"}
_BY_KIND = {"hip-generic-on": "generic", "spirv": "generic", "gpu": "unknown-gpu"}
_BY_RULE = {"missing-arch": "wrong-gpu", "unloadable": "unloadable", "no-image": "no-device-code"}


class Suspect(NamedTuple):
    fault: Fault
    why: str
    fix: str
    findings: Sequence[Finding] = ()
    doubts: int = 0
    """0 if it is there on the machine that ran, 1 if only on some GPUs, and 2 if it rests on a guess at the machine."""
    language: str = ""

    @classmethod
    def of(cls, fault: Fault, doubts: int = 3) -> Suspect:
        return cls(fault, fault.why, fault.fix, doubts=doubts)


def fault_of(finding: Finding) -> Fault | None:
    if by_id()[finding.rule].is_failed_lookup:
        return FAULTS["lost-environment" if finding.symbol.endswith(KERNEL_ENVIRONMENT) else "lost-name"]
    name = _BY_KIND.get(finding.kind, finding.kind) or _BY_RULE.get(finding.rule)
    return FAULTS.get(name or "") or next((fault for fault in FAULTS.values() if fault.rule == finding.rule), None)


def _fits(fat: FatBinary, failure: Failure) -> bool:
    """Whether the runtime that printed the message would load it."""
    vendors = {code.gpu.facts.vendor for code in fat.targets} - {""}
    if vendors and _VENDORS.get(failure.runtime, min(vendors)) not in vendors:
        return False
    return bool(failure.name) or failure.runtime not in ("openmp", "sycl") or fat.language in ("", failure.runtime)


def _stem(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2].partition(".so")[0]


class Evidence:
    """What is known of the run that gave one message."""

    def __init__(self, build: Build, findings: Sequence[Finding], failure: Failure) -> None:
        self.failure = failure
        self._machines = build.deployment.machines
        self.is_whole = build.deployment.is_real
        """Every GPU of the machine is known."""
        self.gpus = [gpu for machine in self._machines for gpu in machine.gpus]
        self.gpus = [Gpu.of(failure.gpu)] if failure.gpu and not self.is_whole else self.gpus
        named = [p for p in build.programs if _stem(p.file.member or p.file.file) == _stem(failure.file)]
        self.has_file = bool(failure.file and named)
        programs = named if self.has_file else build.programs
        loaded = (Program(p.file, [f for f in p.used or p.fat_binaries if _fits(f, failure)]) for p in programs)
        self.programs = [program for program in loaded if program.fat_binaries]
        self.is_foreign = bool(build.programs) and not self.programs
        self._left_out = {p.file for p in build.programs} - {p.file for p in self.programs}
        self.findings = list(filter(self.admits, findings))

    def shares_gpu_with(self, other: Failure) -> bool:
        vendors = {_VENDORS.get(failure.runtime) for failure in (self.failure, other)} - {None}
        return len(vendors) < 2 and len({self.failure.gpu, other.gpu} - {""}) < 2

    def admits(self, finding: Finding) -> bool:
        """Whether it is about code that this runtime would load on this machine."""
        code = CodeTarget.of(finding.arch)
        if finding.program in self._left_out:
            return False
        if code.gpu.facts.vendor and _VENDORS.get(self.failure.runtime) not in (None, code.gpu.facts.vendor):
            return False
        return not (self.gpus and finding.arch) or any(_is_for(finding, gpu) for gpu in self.gpus)

    def of_findings(self, findings: Iterable[Finding]) -> Iterator[Suspect]:
        groups: dict[tuple[Fault, str], list[Finding]] = {}
        for finding in findings:
            if fault := fault_of(finding):
                groups.setdefault((fault, finding.rule), []).append(finding)
        for (fault, rule), found in groups.items():
            first = found[0]
            fats = [fat for program in self.programs if program.file == first.program for fat in program.fat_binaries]
            # A program uses the first GPU unless it says otherwise.
            gpus = (
                self.gpus[:1]
                if self.is_whole
                else self.gpus or named_by((c for fat in fats for c in fat.targets), families=False)
            )
            is_sure = all(any(not f.arch or _is_for(f, gpu) for f in found) for gpu in gpus)
            is_sure &= rule != "uneven-targets" and any(f.severity == "error" for f in found)
            why, fix = first.cause, first.fix
            if first.symbol != first.arch and rule not in ("unloadable", "uneven-targets") and not self.failure.name:
                why = f"{listing(sorted({demangle(f.symbol) for f in found}))}: {why}"
            if fault.name == "lost-environment":
                why += f"; {fault.why}"
            language = next((fat.language for fat in fats), "")
            if rule == "missing-arch" and language == "hip" and not self.is_whole:
                fix += ". If the program is meant for another GPU there, hide this one with HIP_VISIBLE_DEVICES"
            yield Suspect(fault._replace(rule=rule), why, fix, found, int(not is_sure), language)

    def suspects(self, company: Sequence[Failure]) -> Iterator[Suspect]:
        """For a message that names no symbol, or one that resolves."""
        signs = {other.sign for other in company}
        serious = (f for f in self.findings if f.severity == "error" or not by_id()[f.rule].is_failed_lookup)
        yield from self.of_findings(serious)
        fats = [(program, fat) for program in self.programs for fat in program.fat_binaries]
        if not fats:
            return
        language = fats[0][1].language
        if not self.gpus and (wrong := self._wrong_gpu()):
            yield wrong._replace(language=language)
        is_settled = self.gpus and ("no-image" in signs or any(f.rule == "missing-arch" for f in self.findings))
        if language == "hip" and not (self.is_whole or is_settled):
            yield Suspect.of(FAULTS["second-gpu"], 2)._replace(language=language)
        if "other-release" in signs:
            fault = FAULTS["other-release"]
            name, effect = fats[0][1].images[0].target, "the kernel cannot be launched"
            finding = Finding("runtime-refuses", "error", name, name, "libomptarget", fault.why, effect, fault.fix)
            yield Suspect(fault, fault.why, fault.fix, [in_program(finding, fats[0][0])], 2, "openmp")
        loose = (p for p, fat in fats if not fat.host and fat.images[0].places[0].origin.parts != p.file.parts)
        is_direct = all(f.runtime == "hsa" and "AMD HSA Code Object" not in f.text for f in (self.failure, *company))
        if is_direct and (program := next(loose, None)):
            fault, name = FAULTS["bundle-for-hsa"], program.fat_binaries[0].images[0].target
            why = f"{program.file} is an offload bundle. HIP unpacks one, but the HSA loader takes only the ELF inside"
            finding = in_program(unloadable.finding(name, why, "the loader refuses it", fault.fix), program)
            yield Suspect(fault, why, fault.fix, [finding], int(not self.has_file))
            if self.has_file:
                return  # The loader never gets as far as the code object.
        yield from self._refusals(fats)

    def _wrong_gpu(self) -> Suspect | None:
        program = min(self.programs, key=lambda program: len(program.targets) or 99)
        if not (
            targets := {i.target + " PTX" * i.code.is_ptx for f in program.fat_binaries for i in f.images if i.arch}
        ):
            return None
        how = {
            "nvcc": "with -gencode for that GPU",
            "icpx": "with that device in -fsycl-targets, or with spir64 first in it",
        }
        fix = f"build {how.get(program.fat_binaries[0].compiler, 'with --offload-arch for that GPU')}"
        if any("xnack+" in target for target in targets):
            fix += ", or run with HSA_XNACK=1 if it is the GPU of an xnack+ target"
        why = f"{program.file} is built only for {listing(sorted(targets), most=12)}, and the GPU may be another"
        return Suspect(FAULTS["wrong-gpu"], why, fix, doubts=2)

    def _refusals(self, fats: Sequence[tuple[Program, FatBinary]]) -> Iterator[Suspect]:
        """For each release that may have run, what it would refuse."""
        stated = tuple(release for machine in self._machines for release in machine.releases)
        alike = {(f.language, *((i.code, i.version, i.bundle) for i in f.images)): (p, f) for p, f in reversed(fats)}
        found: dict[str, tuple[Program, FatBinary, Gpu, Refusal]] = {}
        for release in (r for r in known_releases() if all(r.runtime != known.runtime for known in stated)):
            machine = Machine.of_each((), "", (*stated, release))
            for program, fat in alike.values():
                for gpu, refusal in self._refused(fat, machine):
                    if refusal and refusal.is_certain and refusal.release == release:
                        kind = refusal.feature.kind  # The newest release that refuses it is the likeliest.
                        found[_BY_KIND.get(kind, kind)] = program, fat, gpu, refusal
        for name, (program, fat, gpu, refusal) in found.items():
            finding = runtime_refuses.finding(program, fat, gpu, refusal)
            fix = finding.fix if self.gpus else finding.fix.replace(f"={gpu.processor}", " for the GPU itself")
            fault = FAULTS[name]
            if refusal.release.runtime == "libomptarget":
                fault = fault._replace(to_confirm="ldd PROGRAM | grep omptarget, and add --runtime libomptarget-N")
            yield Suspect(fault, finding.cause, fix, [finding._replace(fix=fix, needed_by="the log")], 2, fat.language)

    def _refused(self, fat: FatBinary, machine: Machine) -> Iterator[tuple[Gpu, Refusal | None]]:
        yield from ((gpu, load(fat, gpu, machine).refusal) for gpu in self.gpus)
        for image in () if self.gpus else fat.images:
            for gpu in named_by([image.code], families=True)[:1]:
                yield from ((gpu, r) for r in refusals(image, gpu, fat, machine) if r.feature.kind != "hip-generic-on")

    def outside(self) -> Iterator[Suspect]:
        is_compressed = any(f.images[0].bundle for program in self.programs for f in program.fat_binaries)
        left_out = {"stale-cache": not is_compressed, "own-string": bool(self.failure.name)}
        left_out["no-device"] = self.is_whole and self.failure.sign != "no-device"
        return (Suspect.of(fault) for name, fault in OUTSIDE.items() if not left_out.get(name))


def _is_for(finding: Finding, gpu: Gpu) -> bool:
    if finding.rule in ("missing-arch", "runtime-refuses"):
        return Gpu.of(finding.arch).processor == gpu.processor
    return any(CodeTarget.of(finding.arch, format).runs_on(gpu) for format in ("", "ptx"))
