"""One fat binary of a linked file does not run on GPUs that the rest runs on.

Published CUDA libraries are often uneven on purpose, so only the kinds that none of them has are findings.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set

from ..base.names import listing, plural
from ..facts.exemptions import Exempted, Exemption
from ..gpus.targets import Gpu, named_by
from ..inputs.outcomes import Diagnostic
from ..model import Location, Need
from ..programs.fat_binaries import FatBinary, Program, labels
from ..results import Severity
from ..rules.faults import Fault, FaultKind
from ..rules.fixes import AddTarget


def _with_kernels(program: Program, diagnostics: list[Diagnostic]) -> Iterable[dict[FatBinary, Need]]:
    """For each vendor, the linked fat binaries that register a kernel, each with one such kernel."""
    by_vendor: dict[frozenset[str], dict[FatBinary, Need]] = {}
    for fat in program.fat_binaries if len(program.fat_binaries) > 1 else ():
        if not (fat.host and fat.host.is_linked and fat.targets) or fat.is_in_data or fat.link_inputs:
            continue
        if all(code.is_special for code in fat.targets):
            diagnostics.append(Exempted(Exemption.SPECIAL_TARGET, fat.images[0].origin))
        elif fat.example and fat.example.kind == "kernel":
            by_vendor.setdefault(frozenset(fat.vendors), {})[fat] = fat.example
    return by_vendor.values()


def uneven_targets(program: Program, processors: Set[str], diagnostics: list[Diagnostic]) -> Iterator[Fault]:
    """Only a lack of one of `processors` counts."""
    for kernels in _with_kernels(program, diagnostics):
        served, usual = _served(list(kernels))
        lacking = {fat: {gpu for gpu in usual - gpus if gpu.processor in processors} for fat, gpus in served.items()}
        severities = {fat: _severity(fat, served[fat], usual) for fat in served if lacking[fat]}
        yield from (_fault(program, f, kernels[f], lacking[f], grade) for f, grade in severities.items() if grade)
        if deliberate := [fat for fat, severity in severities.items() if not severity]:
            diagnostics.append(
                f"{program.file}: some of its GPUs are left out of {plural(len(deliberate), 'fat binary')}, probably "
                f"on purpose, such as for {deliberate[0].landmark}"
            )


def _served(fats: list[FatBinary]) -> tuple[dict[FatBinary, frozenset[Gpu]], frozenset[Gpu]]:
    """The GPUs that each fat binary runs on, and the set that most of them have."""
    gpus = named_by((code for fat in fats for code in fat.targets), families=False)
    served = {fat: frozenset(g for g in gpus if any(c.runs_on(g) for c in (*fat.targets, *fat.unread))) for fat in fats}
    counts = Counter(served.values())
    return served, max(counts, key=lambda them: (counts[them], len(them), sorted(map(_in_order, them))))


def _in_order(gpu: Gpu) -> tuple[int, Gpu]:
    return len(gpu.processor), gpu


def _number(gpu: Gpu) -> int:
    return int(gpu.processor.removeprefix("sm_"))


def _severity(fat: FatBinary, served: frozenset[Gpu], usual: frozenset[Gpu]) -> Severity | None:
    if not served & usual:
        return "error"
    if all(gpu.facts.vendor == "nvidia" and gpu.facts.name[3:].isdecimal() for gpu in served | usual):
        kernels = [need.symbol for image in fat.images for need in image.needs if need.kind == "kernel"]
        if all(re.search(r"(?i)sm_?\d", name) for name in kernels if not Exemption.HEADER_OBJECT.covers(name)):
            return None
        # A higher oldest GPU is a floor that its author chose.
        return "warning" if max(map(_number, usual - served)) > min(map(_number, served)) else None
    return "warning"


def _fault(program: Program, fat: FatBinary, kernel: Need, lacking: Set[Gpu], severity: Severity) -> Fault:
    names, has = listing([str(gpu) for gpu in sorted(lacking, key=_in_order)], most=12), listing(labels([fat]), most=12)
    cause = (
        f"the fat binary of {fat.landmark} has {has}, and lacks {names}, for which the rest of {program.file} is built"
    )
    effect = "on those GPUs its kernels cannot be launched, though the others can"
    rebuild = AddTarget(min(lacking), fat.compiler, fat.producer)
    fix = f"compile {fat.source or 'its source file'} for the same GPUs as the other files: {rebuild}"
    fault = Fault(FaultKind.UNEVEN_TARGETS, cause, (fix,), kernel.symbol, kernel.evidence, effect, severity)
    return fault._replace(location=Location(fat.source) if fat.source else None).in_program(program.file)
