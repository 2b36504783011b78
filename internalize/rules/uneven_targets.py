"""One fat binary of a linked file does not run on GPUs that the rest runs on.

Published CUDA libraries are often uneven on purpose, so only the kinds that none of them has are findings.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from ..base.names import listing, plural
from ..facts.exemptions import Exemption
from ..gpus.targets import CodeTarget, Gpu, named_by
from ..model import Location
from ..programs.fat_binaries import FatBinary, Program
from ..results import Finding, Severity
from .rule import MachineCase, Rule, in_program
from .toolchain import to_build_for


def _names(gpus: frozenset[Gpu]) -> str:
    return listing([str(gpu) for gpu in sorted(gpus, key=lambda gpu: (len(gpu.processor), gpu))], most=12)


def _number(gpu: Gpu) -> int:
    return int(gpu.processor.removeprefix("sm_"))


def _severity(fat: FatBinary, own: frozenset[Gpu], usual: frozenset[Gpu]) -> Severity | None:
    if not own & usual:
        return "error"
    if all(gpu.facts.vendor == "nvidia" and gpu.facts.name[3:].isdecimal() for gpu in own | usual):
        kernels = [need.symbol for image in fat.images for need in image.needs if need.kind == "kernel"]
        if all(re.search(r"(?i)sm_?\d", name) for name in kernels if not Exemption.HEADER_OBJECT.covers(name)):
            return None
        # A higher oldest GPU is a floor that its author chose.
        return "warning" if max(map(_number, usual - own)) > min(map(_number, own)) else None
    return "warning"


def _in_program(case: MachineCase, program: Program, fats: list[FatBinary]) -> Iterator[Finding]:
    gpus = named_by((code for fat in fats for code in fat.targets), families=False)
    served = {fat: frozenset(g for g in gpus if any(c.runs_on(g) for c in (*fat.targets, *fat.unread))) for fat in fats}
    counts = Counter(served.values())
    usual = max(counts, key=lambda own: (counts[own], len(own), sorted((len(g.processor), g) for g in own)))
    # A GPU that --require-arch names has a finding of its own.
    required = {Gpu.of(name).device.processor for name in case.options.require_arch}
    asked = {gpu for gpu in usual if gpu.processor not in required and case.options.selects(CodeTarget(gpu.processor))}
    deliberate = []
    for fat, own in served.items():
        if not asked - own or fat.example is None:
            continue
        if (severity := _severity(fat, own, usual)) is None:
            deliberate.append(fat)
            continue
        lacking, have = frozenset(asked - own), listing(sorted({image.target for image in fat.images}), most=12)
        cause = (
            f"the fat binary of {fat.landmark} has {have}, and lacks {_names(lacking)}, on which the rest of "
            f"{program.file} runs"
        )
        effect = "on those GPUs its kernels cannot be launched, though the others can"
        fix = (
            f"compile {fat.source or 'its source file'} for the same GPUs as the other files: "
            f"{to_build_for(min(lacking), fat.compiler)}"
        )
        finding = Finding("uneven-targets", severity, fat.example.symbol, "", fat.example.evidence, cause, effect, fix)
        yield in_program(finding._replace(location=Location(fat.source) if fat.source else None), program)
    if deliberate:
        count = plural(len(deliberate), "fat binary")
        case.diagnostics.append(
            f"{program.file}: some of its GPUs are left out of {count}, probably on purpose, such as for "
            f"{deliberate[0].landmark}"
        )


def _find(case: MachineCase) -> Iterator[Finding]:
    for program in case.programs if not case.deployment.is_real else ():  # There missing-arch has the exact answer.
        by_vendor: dict[frozenset[str], list[FatBinary]] = {}
        for fat in program.fat_binaries if len(program.fat_binaries) > 1 else ():
            if not (fat.host and fat.host.is_linked and fat.targets) or fat.images[0].region == "data" or fat.inputs:
                continue
            if all(code.is_special for code in fat.targets):
                case.exempt(Exemption.SPECIAL_TARGET, fat.images[0].origin)
            elif fat.example and fat.example.kind == "kernel":
                by_vendor.setdefault(frozenset(code.gpu.facts.vendor for code in fat.targets), []).append(fat)
        for fats in by_vendor.values():
            yield from _in_program(case, program, fats)


RULE = Rule(
    summaries={"uneven-targets": "One fat binary of a program does not run on GPUs that the rest runs on."},
    title="{} is not built for the same GPUs as the rest",
    in_build=_find,
)
