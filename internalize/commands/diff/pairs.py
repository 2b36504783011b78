"""Finds the counterparts of each program of the old build, and the GPUs on which they have to be compared."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ...base.names import stable
from ...facts.exemptions import Exemption
from ...gpus.machine import Machine
from ...gpus.processors import PROCESSORS
from ...gpus.targets import CodeTarget, Gpu
from ...inputs.machines import Deployment
from ...resolution.table import InspectedProgram
from .sides import Side

# A library's version, and the hash that auditwheel adds.
_VOLATILE = r"(?<=\.so)(\.\d+)+\Z|-[0-9a-f]{8}(?=\.so)"
LATER = Gpu("sm_9990")
Programs = Sequence[InspectedProgram]


def pairs(old: Side, new: Side) -> Iterator[tuple[Programs, Programs]]:
    """Programs belong together if they have one path, or if a name has moved from one to the other."""
    counterpart = dict(_by_path(old.programs, new.programs))
    if new.is_one_file and len(old.programs) == len(new.programs) == 1:
        counterpart = {old.programs[0]: new.programs[0]}
    groups = {program: {program} for program in (*old.programs, *new.programs)}
    for first, second in (*counterpart.items(), *_by_moved_names(old.programs, new.programs, counterpart)):
        joined = groups[first] | groups[second]
        groups.update(dict.fromkeys(joined, joined))
    for group in dict.fromkeys(map(frozenset, groups.values())):
        yield [p for p in old.programs if p in group], [p for p in new.programs if p in group]


def _by_path(old: Programs, new: Programs) -> Iterator[tuple[InspectedProgram, InspectedProgram]]:
    """By the longest end of their paths that only the two share."""
    left = [{p: re.sub(_VOLATILE, "", p.program.file.path).split("/") for p in side} for side in (old, new)]
    for depth in range(max((len(names) for side in left for names in side.values()), default=0), 0, -1):
        ends: dict[tuple[str, ...], tuple[list[InspectedProgram], list[InspectedProgram]]] = {}
        for at, side in enumerate(left):
            for program, names in side.items():
                ends.setdefault(tuple(names[-depth:]), ([], []))[at].append(program)
        for was, now in (both for both in ends.values() if len(both[0]) == len(both[1]) == 1):
            del left[0][was[0]], left[1][now[0]]
            yield was[0], now[0]


def _by_moved_names(
    old: Programs, new: Programs, counterpart: dict[InspectedProgram, InspectedProgram]
) -> set[tuple[InspectedProgram, InspectedProgram]]:
    names = {program: _names(program) for program in (*old, *new)}
    other = counterpart | {now: was for was, now in counterpart.items()}
    changed = {p: names[p] - names[other[p]] if p in other else names[p] for p in names}
    arrivals: dict[str, list[InspectedProgram]] = {}
    for program in new:
        for name in changed[program]:
            arrivals.setdefault(stable(name), []).append(program)
    departures = ((was, name) for was in old for name in changed[was] if not Exemption.HEADER_OBJECT.covers(name))
    return {(was, now) for was, name in departures for now in arrivals.get(stable(name), ())}


def _names(inspected: InspectedProgram) -> set[str]:
    needs = {id(found.needs): found.needs for found in inspected.inspections.values()}.values()
    names = {need.symbol for shared in needs for need in shared if need.source != "runtime"}
    return names | {fault.symbol for fault in inspected.host_faults}


def targets_of(programs: Programs) -> set[CodeTarget]:
    fats = [fat for inspected in programs for fat in inspected.program.fat_binaries]
    inputs = (code for fat in fats for targets in fat.link_inputs for code in targets)
    return {*(image.code for fat in fats for image in fat.images), *inputs}


def gpus_for(old: set[CodeTarget], new: Iterable[CodeTarget], deployment: Deployment) -> list[list[Gpu]]:
    """Every GPU on which some of the old code runs, in classes that no target of either build tells apart."""
    gpus = [gpu for machine in deployment.machines if isinstance(machine, Machine) for gpu in machine.gpus]
    gpus = gpus or [mode for gpu in deployment.only for mode in gpu.in_each_mode()] or _every_gpu(old)
    targets = [*old, *new]
    classes: dict[tuple[bool, ...], list[Gpu]] = {}
    for gpu in gpus:
        if any((fits := tuple(code.runs_on(gpu) for code in targets))[: len(old)]):
            classes.setdefault(fits, []).append(gpu)
    return list(classes.values())


def _every_gpu(targets: Iterable[CodeTarget]) -> list[Gpu]:
    names = [name for name, row in PROCESSORS.items() if not row.is_generic]
    names += (code.gpu.processor for code in targets if not code.gpu.facts.is_generic)
    # PTX also runs on the GPUs that are yet to come.
    return [*(gpu for name in dict.fromkeys(names) for gpu in Gpu(name).in_each_mode()), LATER]
