"""A GPU that the program has to run on has no image."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..base.names import listing
from ..facts.exemptions import Exemption
from ..gpus.machine import Machine
from ..gpus.targets import Gpu, select
from ..inputs.outcomes import Unchecked
from ..programs.fat_binaries import FatBinary, Program
from ..programs.image_selection import Load, loads
from ..results import Finding, Severity
from .rule import MachineCase, Rule, in_program
from .toolchain import to_build_for

_EFFECTS = {
    "hip": '"invalid device function" or "invalid kernel file"; HIP 7.2 crashes at the launch with no message',
    "openmp": "target regions run on the host with no message, or fail under OMP_TARGET_OFFLOAD=mandatory",
    "cuda": '"no kernel image is available for execution on the device"',
}
_ANY_EFFECT = 'the runtime finds no code for that GPU ("hipErrorNoBinaryForGpu", "no kernel image")'


def _loaded(case: MachineCase, machine: Machine) -> set[FatBinary]:
    """The fat binaries that have to fit."""
    every = [fat for program in case.programs for fat in program.fat_binaries]
    # What a program does with code in its data cannot be seen, unless --need says so.
    loaded = [fat for fat in every if fat.images[0].region != "data" or (machine.is_real and fat.images[0].needs)]
    used = {fat for fat in loaded if (fat.is_used if machine.is_real else not fat.is_empty)} or set(loaded)
    for fat in set(loaded) - used:
        case.exempt(Exemption.EMPTY_FAT_BINARY if fat.is_empty else Exemption.HEADER_OBJECT, fat.images[0].origin)
    return used


def find(case: MachineCase) -> Iterator[Finding]:
    """Each fat binary is loaded on its own, so each must have the GPU."""
    for machine in (machine for machine in case.deployment.machines if machine.devices):
        used = _loaded(case, machine)
        for program in case.programs:
            table: dict[Gpu, dict[FatBinary, Load]] = {}
            for fat in filter(used.__contains__, program.fat_binaries):
                for own in loads(fat, machine):
                    table.setdefault(own.gpu, {})[fat] = own
            for gpu in table:
                yield from (in_program(finding, program) for finding in _on_gpu(gpu, table, program, machine, case))


def _on_gpu(
    gpu: Gpu, table: dict[Gpu, dict[FatBinary, Load]], program: Program, machine: Machine, case: MachineCase
) -> Iterator[Finding]:
    row = table[gpu]
    name = str(gpu._replace(modes=()) if machine.is_real else gpu)

    def finding(fats: Sequence[FatBinary], severity: Severity, cause: str, fix: str) -> Finding:
        effect = _EFFECTS.get(fats[0].language, _ANY_EFFECT)
        return Finding(
            "missing-arch", severity, name, name, machine.evidence, cause, effect, fix, fat_binaries=len(fats)
        )

    if lacking := [fat for fat, own in row.items() if own.lacks_code]:
        is_special = all(code.is_special for fat in lacking for code in fat.targets) and len(lacking) < len(row)
        cause = f"no image in {program.file} runs on {gpu}: {_what_it_has(lacking, len(row))}{_why_not(gpu, lacking)}"
        fix = to_build_for(gpu._replace(modes=()) if machine.is_real else gpu, lacking[0].compiler)
        if blocked := [
            str(other.processor)
            for other, own in table.items()
            if any(o.blocker == gpu for o in own.values()) and any(o.images for o in own.values())
        ]:
            cause += f". HIP stops at the first GPU that has no image, so {listing(blocked)} after it fails too"
        fixes = (*_to_hide(table, machine), *_to_switch(gpu, lacking), fix)
        yield finding(lacking, "warning" if is_special and machine.is_real else "error", cause, ", or ".join(fixes))
    elif shared := [fat for fat, own in row.items() if own.blocker and fat.scope and fat.scope.kind == "kpack"]:
        cause = (
            f"from a kpack, HIP loads the image for {row[shared[0]].blocker} on every GPU, and it does not run on {gpu}"
        )
        yield finding(shared, "error", cause, "give each process one kind of GPU, with HIP_VISIBLE_DEVICES")
    elif twins := [
        fat for fat, own in row.items() if own.blocker and own.blocker.processor == gpu.processor and gpu < own.blocker
    ]:
        cause = f"the machine has both {gpu} and {row[twins[0]].blocker}, and HIP gives one image to only one of them"
        yield finding(twins, "error", cause, "set ECC the same way on every GPU, or build for each sramecc mode")
    elif not gpu.mode("xnack") and "xnack" in gpu.facts.traits:
        usual = gpu._replace(modes=(*gpu.modes, "xnack-"))
        if picky := [fat for fat, own in row.items() if own.images and not select(fat.images, usual)]:
            cause = (
                f"{program.file} runs on {gpu} only while xnack is on, and it is usually off: "
                f"{_what_it_has(picky, len(row))}"
            )
            yield finding(
                picky,
                "warning",
                cause,
                f"run with HSA_XNACK=1 and require {gpu}:xnack+, or {to_build_for(gpu, picky[0].compiler)}",
            )
    usable = [fat for fat, own in row.items() if own.images and machine.is_real]
    if any(not select(fat.images, mode) for fat in usable for mode in gpu.in_each_mode() if mode != gpu):
        message = (
            f"its {gpu.processor} code needs one sramecc mode, and {machine.evidence} does not give the mode; "
            f"rocminfo does"
        )
        case.diagnostics.append(Unchecked(str(program.file), message, (program.file,)))


def _what_it_has(fats: Sequence[FatBinary], total: int) -> str:
    have = {
        "no target" if i.lacks_processor else i.target + " PTX" * i.code.is_ptx or "no target"
        for fat in fats
        for i in fat.images
    }
    which = (
        "it has" if total == 1 else f"{len(fats):,} of its {total:,} fat binaries {'has' if len(fats) == 1 else 'have'}"
    )
    landmark = next(filter(None, (fat.landmark for fat in fats)), "")
    return f"{which} {listing(sorted(have), most=12)}" + (f", such as for {landmark}" if landmark else "")


def _why_not(gpu: Gpu, fats: Sequence[FatBinary]) -> str:
    targets = {code for fat in fats for code in fat.targets}
    if gpu.takes and any(code.runs_on(gpu._replace(takes="")) for code in targets):
        kinds = {"portable code": "PTX" if gpu.facts.vendor == "nvidia" else "SPIR-V", "machine code": "a cubin"}
        return f". Only {kinds[gpu.takes]} will do"
    if gpu.facts.vendor == "nvidia" and any(
        "jetson" in other.facts.traits for other in (gpu, *(code.gpu for code in targets))
    ):
        return ". A Jetson GPU shares no cubin with other GPUs, except that CUDA 13.2 lets it take their older ones"
    return ""


def _to_hide(table: dict[Gpu, dict[FatBinary, Load]], machine: Machine) -> Iterator[str]:
    served = [d for d in machine.devices if d.gpu in table and not any(own.lacks_code for own in table[d.gpu].values())]
    if served and machine.is_real:
        is_openmp = any(fat.language == "openmp" for fat in table[served[0].gpu])
        vendor = "CUDA" if served[0].gpu.facts.vendor == "nvidia" else "ROCR" if is_openmp else "HIP"
        yield f"hide it with {vendor}_VISIBLE_DEVICES={','.join(str(device.number) for device in served)}"


def _to_switch(gpu: Gpu, fats: Sequence[FatBinary]) -> Iterator[str]:
    """Settings under which the code that is there runs."""
    if mode := gpu.mode("xnack"):
        other = gpu._replace(modes=tuple(m.replace(f"xnack{mode}", "xnack" + "-+"[mode == "-"]) for m in gpu.modes))
        if all(select(fat.images, other) for fat in fats):
            yield f"run with HSA_XNACK={int(mode == '-')}"
    # These GPUs have one instruction set.
    if "gfx10-3-generic" in gpu.facts.also and all(select(fat.images, Gpu("gfx1030")) for fat in fats):
        yield "run with HSA_OVERRIDE_GFX_VERSION=10.3.0"


RULE = Rule(
    summaries={"missing-arch": "A GPU that the program has to run on has no image."},
    title="there is no image for {}",
    in_build=find,
    every_command=True,
)
