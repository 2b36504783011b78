"""Pairs the programs of two builds, and finds the GPUs on which they have to be compared."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ...gpus.processors import PROCESSORS
from ...gpus.targets import CodeTarget, Gpu
from ...inputs.machines import Deployment
from ...model import NestedPath
from ...programs.fat_binaries import Program

# A library's version, and the hash that auditwheel adds.
_VOLATILE = r"(?<=\.so)(\.\d+)+\Z|-[0-9a-f]{8}(?=\.so)"
LATER = Gpu("sm_9990")


def _path(file: NestedPath) -> list[str]:
    return re.sub(_VOLATILE, "", file.member or file.file).split("/")


def pairs(old: Sequence[Program], new: Sequence[Program]) -> Iterator[tuple[list[Program], list[Program]]]:
    """By the longest end of their paths that only the two share. All that are left over form one last pair."""
    left = [{program.file: program for program in side} for side in (old, new)]
    for depth in range(max((len(_path(program.file)) for program in (*old, *new)), default=0), 0, -1):
        ends: dict[tuple[str, ...], tuple[list[NestedPath], list[NestedPath]]] = {}
        for at, side in enumerate(left):
            for file in side:
                ends.setdefault(tuple(_path(file)[-depth:]), ([], []))[at].append(file)
        for was, now in ends.values():
            if len(was) == len(now) == 1:
                yield [left[0].pop(was[0])], [left[1].pop(now[0])]
    if any(left):
        yield list(left[0].values()), list(left[1].values())


def gpus_for(old: set[CodeTarget], new: Iterable[CodeTarget], deployment: Deployment) -> list[list[Gpu]]:
    """Every GPU on which some of the old code runs, in classes that no target of either build tells apart."""
    if deployment.is_real or deployment.options.arch:
        real = [gpu for machine in deployment.machines if deployment.is_real for gpu in machine.gpus]
        gpus = real or [gpu for name in deployment.options.arch for gpu in Gpu.of(name).device.in_each_mode()]
    else:
        names = [name for name, row in PROCESSORS.items() if not row.is_generic]
        names += (code.gpu.processor for code in old if not code.gpu.facts.is_generic)
        # PTX also runs on the GPUs that are yet to come.
        gpus = [*(gpu for name in dict.fromkeys(names) for gpu in Gpu(name).in_each_mode()), LATER]
    targets = [*old, *new]
    classes: dict[tuple[bool, ...], list[Gpu]] = {}
    for gpu in gpus:
        if any(fits := tuple(code.runs_on(gpu) for code in targets)) and any(fits[: len(old)]):
            classes.setdefault(fits, []).append(gpu)
    return list(classes.values())
