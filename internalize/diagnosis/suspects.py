"""The faults that the inputs have, or would have on a machine that the log leaves open."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from ..base.names import demangle, listing
from ..gpus.machine import RequiredGpus
from ..gpus.runtimes import Release, known_releases
from ..gpus.targets import named_by
from ..indexes.format import gpu_in
from ..model import NestedPath
from ..programs.fat_binaries import FatBinary, Program, labels
from ..resolution.table import InspectedProgram, Resolution
from ..rules.faults import Fault, FaultKind, Reach
from ..rules.fixes import AddTarget, Fix
from ..rules.unloadable import unloadable
from . import known_causes
from .evidence import Evidence
from .known_causes import KnownCause, Step, cause_shown_by
from .messages import LoggedFailure
from .symptoms import Runtime, Symptom

_TO_FIND = {"libomptarget": Step.LIBOMPTARGET, "rocm": Step.ROCM, "cuda": Step.DRIVER}


class Basis(IntEnum):
    """What a suspicion rests on, the firmest first."""

    PROVEN = 0
    """The fault is there on the machine that ran."""
    SOME_GPUS = 1
    """It is there on some of the GPUs that may have run."""
    GUESSED_MACHINE = 2
    """It would be there on some GPU or release."""
    UNTESTED = 3


class Suspect(NamedTuple):
    cause: KnownCause
    why: str
    fixes: Sequence[Fix]
    basis: Basis = Basis.UNTESTED
    faults: Sequence[Fault] = ()
    runtime: Runtime | None = None
    """That of the code that has it."""
    to_confirm: str = ""
    """If it is not the cause's usual step."""
    file: NestedPath | None = None
    """None if it lies in no file, or in any of several."""

    @classmethod
    def of(cls, cause: KnownCause, basis: Basis = Basis.UNTESTED, runtime: Runtime | None = None) -> Suspect:
        return cls(cause, cause.why, [cause.fix], basis, (), runtime)

    @property
    def is_in_one_place(self) -> bool:
        return self.file is not None or all(fault.kind.is_of_machine for fault in self.faults)

    @property
    def is_in_the_inputs(self) -> bool:
        return self.basis <= Basis.SOME_GPUS


def _runtime_of(fats: Iterable[FatBinary]) -> Runtime | None:
    return next((Runtime(fat.producer.language) for fat in fats if fat.producer.language), None)


def of_faults(faults: Iterable[Fault], evidence: Evidence) -> Iterator[Suspect]:
    """One suspect for each kind of fault."""
    groups: dict[tuple[KnownCause, FaultKind], list[Fault]] = {}
    for fault in faults:
        if cause := cause_shown_by(fault):
            groups.setdefault((cause, fault.kind), []).append(fault)
    for (cause, kind), found in groups.items():
        first, fats = evidence.advise(found[0]), evidence.fat_binaries_of(found[0].program)
        why, fixes, owners = first.cause, list(first.fixes), evidence.owners(found)
        if kind.reach is not Reach.GPU and first.symbol != first.arch and not evidence.failure.name:
            why = f"{listing(sorted({demangle(fault.symbol) for fault in found}))}: {why}"
        if cause is known_causes.LOST_ENVIRONMENT:
            why += f"; {cause.why}"
        if first.gpu and cause is known_causes.WRONG_GPU and not evidence.knows_machine and _stops_at_first_gpu(fats):
            fixes.append("hide this GPU with HIP_VISIBLE_DEVICES if the program is meant for another one there")
        if is_open := len(owners) > 1 and not kind.is_of_machine:
            why = f"{listing(owners)} each have this fault, and the log does not show which was running. First, {why}"
        is_sure = any(fault.is_error for fault in found) and evidence.is_unavoidable(found)
        file, step = (None, Step.RUN) if is_open else (None if kind.is_of_machine else first.program, "")
        basis = Basis.PROVEN if is_sure else Basis.SOME_GPUS
        yield Suspect(cause, why, fixes, basis, found, _runtime_of(fats), step, file)


def _stops_at_first_gpu(fats: Sequence[FatBinary]) -> bool:
    return any(fat.producer.stops_at_first_gpu for fat in fats[:1])


def in_the_inputs(evidence: Evidence, others: Sequence[LoggedFailure]) -> Iterator[Suspect]:
    """For a message that names no symbol, or one that resolves. `others` are all the messages about its GPU."""
    yield from of_faults((fault for fault in evidence.faults if fault.is_error or not fault.is_lookup), evidence)
    if not evidence.programs:
        return
    symptoms = {other.symptom for other in others}
    yield from _wrong_gpu(evidence)
    yield from _second_gpu(evidence, symptoms)
    yield from _other_release(evidence) if Symptom.OTHER_RELEASE in symptoms else ()
    is_hsa_alone = all(other.runtime is Runtime.HSA and not other.is_via_hip for other in (evidence.failure, *others))
    bundles = list(_bundle_for_hsa(evidence)) if is_hsa_alone else []
    yield from bundles
    if not (bundles and evidence.has_file):  # Then the loader never got as far as the code object.
        yield from _older_releases(evidence)


def outside_the_inputs(evidence: Evidence) -> Iterator[Suspect]:
    is_ruled_out = {
        known_causes.STALE_CACHE: not any(fat.packaging.is_compressed for _, fat in evidence.fat_binaries),
        known_causes.OWN_STRING: bool(evidence.failure.name),
        known_causes.NO_DEVICE: evidence.knows_machine and evidence.failure.symptom is not Symptom.NO_DEVICE,
        known_causes.OVERRIDE: evidence.knows_variables,
    }
    for cause in (cause for cause in known_causes.OUTSIDE if not is_ruled_out.get(cause)):
        yield _index_elsewhere(cause, evidence) or Suspect.of(cause)


def _index_elsewhere(cause: KnownCause, evidence: Evidence) -> Suspect | None:
    """The library did not find its index for a GPU, and yet the inputs have one."""
    library = {known_causes.NO_LIBRARY: "rocblas", known_causes.NO_LT_LIBRARY: "hipblaslt"}.get(cause)
    names = {gpu.processor for gpu in evidence.gpus}
    indexes = (file for file in evidence.indexes if library and f"{library}/" in file.path)
    if not (index := next((file for file in indexes if gpu_in(os.path.basename(file.path)) in names), None)):
        return None
    folder = index.with_path(os.path.dirname(index.path))
    why = f"the library looked for its index in another folder than {folder}, which has one for this GPU"
    fix = f"run with {str(library).upper()}_TENSILE_LIBPATH={folder}"
    return Suspect(cause, why, [fix], to_confirm="run the job again with that variable", file=index)


def _wrong_gpu(evidence: Evidence) -> Iterator[Suspect]:
    candidates = (program for program in evidence.programs if any(code.processor for code in program.targets))
    if (
        evidence.gpus
        or evidence.knows_machine
        or not (program := min(candidates, key=lambda program: len(program.targets), default=None))
    ):
        return
    fats = program.fat_binaries
    fixes: list[Fix] = [AddTarget(None, fats[0].compiler)]
    if any("xnack+" in code.features for code in program.targets):
        fixes.append("run with HSA_XNACK=1 if it is the GPU of an xnack+ target")
    why = f"{program.file} is built only for {listing(labels(fats), most=12)}, and the GPU may be another"
    yield Suspect(known_causes.WRONG_GPU, why, fixes, Basis.GUESSED_MACHINE, (), _runtime_of(fats), file=program.file)


def _second_gpu(evidence: Evidence, symptoms: set[Symptom]) -> Iterator[Suspect]:
    lacks_code = Symptom.NO_IMAGE in symptoms or any(f.kind is FaultKind.NO_CODE_FOR_GPU for f in evidence.faults)
    fats = evidence.programs[0].fat_binaries
    if _stops_at_first_gpu(fats) and not evidence.knows_machine and not (evidence.gpus and lacks_code):
        yield Suspect.of(known_causes.SECOND_GPU, Basis.GUESSED_MACHINE, _runtime_of(fats))


def _other_release(evidence: Evidence) -> Iterator[Suspect]:
    cause, program = known_causes.OTHER_RELEASE, evidence.programs[0]
    target, effect = program.images[0].target, "the kernel cannot be launched"
    fault = Fault(FaultKind.OTHER_RELEASE, cause.why, (cause.fix,), target, "libomptarget", effect, arch=target)
    yield Suspect.of(cause, Basis.GUESSED_MACHINE, Runtime.OPENMP)._replace(
        faults=[fault.in_program(program.file)], file=program.file
    )


def _bundle_for_hsa(evidence: Evidence) -> Iterator[Suspect]:
    cause = known_causes.BUNDLE_FOR_HSA
    loose = (p for p, fat in evidence.fat_binaries if not fat.host and fat.images[0].places[0].origin != p.file)
    if program := next(loose, None):
        why = f"{program.file} is an offload bundle. HIP unpacks one, but the HSA loader takes only the ELF inside"
        fault = unloadable(program.images[0].target, why, "the loader refuses it", cause.fix, FaultKind.BUNDLE_FOR_HSA)
        basis = Basis.PROVEN if evidence.has_file else Basis.SOME_GPUS
        yield Suspect(cause, why, fault.fixes, basis, [fault.in_program(program.file)], file=program.file)


def _older_releases(evidence: Evidence) -> Iterator[Suspect]:
    """Resolves the programs under each release that may have run. The newest that has a fault is the likeliest."""
    alike = {
        (f.producer, " " in str(p.file), *((i.code, i.version, i.bundle, i.is_zstd) for i in f.images)): (p, f)
        for p, f in evidence.fat_binaries[::-1]
    }
    stated, found = {release.runtime for release in evidence.releases}, dict[KnownCause, Suspect]()
    for release in (release for release in known_releases() if release.runtime not in stated):
        for program, fat in alike.values():
            for fault in _refusals(Program(program.file, [fat]), release, evidence):
                if cause := cause_shown_by(fault):
                    fault = evidence.advise(
                        fault._replace(needed_by="the job", fixes=tuple(_for(evidence, fault.fixes)))
                    )
                    basis, runtime = Basis.GUESSED_MACHINE, _runtime_of([fat])
                    found[cause] = Suspect(
                        cause,
                        fault.cause,
                        fault.fixes,
                        basis,
                        [fault],
                        runtime,
                        _TO_FIND[release.runtime],
                        program.file,
                    )
    return iter(found.values())


def _refusals(program: Program, release: Release, evidence: Evidence) -> Iterator[Fault]:
    # Of a family, the oldest GPU is known to every release, and the newest is the likeliest to be refused.
    families = (named_by([code], families=True) for code in sorted(program.targets, key=str))
    gpus = evidence.gpus or [gpu for family in families for gpu in (*family[-1:], *family[:1])]
    resolution = Resolution(InspectedProgram(program), RequiredGpus.of(gpus, "", (*evidence.releases, release)))
    for gpu, loads in resolution.loads.items():
        for fat, load in loads.items():
            if load.refusal and load.refusal.is_certain and load.refusal.release == release:
                yield from filter(None, [resolution.load_faults.on(gpu).get(fat)])


def _for(evidence: Evidence, fixes: Iterable[Fix]) -> Iterator[Fix]:
    """A fix does not name a GPU that was only tried."""
    return (fix._replace(gpu=None) if isinstance(fix, AddTarget) and not evidence.gpus else fix for fix in fixes)
