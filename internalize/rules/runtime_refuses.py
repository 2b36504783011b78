"""An image suits the GPU, and the runtime's release or the driver cannot load it."""

from __future__ import annotations

from collections.abc import Iterator

from ..gpus.machine import Machine
from ..gpus.runtimes import Release, RuntimeFeature
from ..gpus.targets import Gpu, named_by
from ..inputs.outcomes import Unchecked
from ..programs.fat_binaries import FatBinary, Program
from ..programs.image_selection import Refusal, loads, refusals
from ..results import Finding, Severity
from .rule import MachineCase, Rule, in_program

# For each kind of ability: what it is, what its lack does, and the change to the build.
_WORDING = {
    "code-object": (
        "code object version {detail}",
        '"no kernel image is available" from HIP; libomptarget cannot load the image',
        "build with -mcode-object-version=5",
    ),
    "bundle": (
        "a compressed bundle of version {detail}",
        '"invalid device function"; before ROCm 6.2, the program may crash as it starts',
        "build with --no-offload-compress",
    ),
    "generic": ("a generic target", "the runtime finds no code for the GPU", "build with --offload-arch={gpu}"),
    "hip-generic-on": ("a generic target on {gpu}", "HIP finds no code for the GPU", "build with --offload-arch={gpu}"),
    "spirv": ("SPIR-V", "the runtime finds no code for the GPU", "build with --offload-arch={gpu}"),
    "gpu": ("any code on {gpu}", "the runtime does not list the GPU", ""),
    "ptx": (
        "PTX ISA {detail}{since}",
        '"the provided PTX was compiled with an unsupported toolchain"',
        "add a cubin (-gencode arch=compute_{sm},code=sm_{sm}), or build with {release}",
    ),
    "cubin": (
        "a cubin from CUDA {version}",
        '"device kernel image is invalid", or "driver version is insufficient"',
        "build with {release}",
    ),
}


def subject(refusal: Refusal, gpu: Gpu) -> str:
    since = f", from {oldest.title}" if (oldest := refusal.feature.oldest) else ""
    return _WORDING[refusal.feature.kind][0].format(
        since=since, detail=refusal.feature.detail, gpu=gpu.processor, version=refusal.image.version
    )


def title(release: Release) -> str:
    return f"a driver for {release.title}" if release.runtime == "cuda" else release.title


def fix_for(refusal: Refusal, gpu: Gpu) -> str:
    feature, release, oldest = refusal.feature, refusal.release, refusal.feature.oldest
    change = _WORDING[feature.kind][2].format(
        gpu=gpu.processor, sm=gpu.device.processor.removeprefix("sm_"), release=release.title
    )
    if feature.kind == "ptx" and not RuntimeFeature("cuda", "cubin", str(oldest and oldest.version[0])).is_in(release):
        change = f"build with {release.title}"  # That toolkit's cubins would be refused too.
    elif feature.kind == "bundle" and RuntimeFeature("rocm", "bundle", "2").is_in(release):
        change += " or with COMPRESSED_BUNDLE_FORMAT_VERSION=2 in the environment"
    elif feature.kind == "code-object" and refusal.image.code.gpu.facts.is_generic:
        change += f" and --offload-arch={gpu.processor}"
    use = f"use {title(oldest)}{' or later' * (oldest > release)}" if oldest else ""
    return ", or ".join(filter(None, (change, use))) or "build it again with a current compiler"


def finding(program: Program, fat: FatBinary, gpu: Gpu, refusal: Refusal) -> Finding:
    kind, name = refusal.feature.kind, str(gpu._replace(modes=()))
    where = f", as {program.file} has for {fat.landmark}" if fat.landmark else f", as in {program.file}"
    cause = f"{title(refusal.release)} cannot load {subject(refusal, gpu)}{where * (kind != 'gpu')}"
    details = (str(refusal.release), cause, _WORDING[kind][1], fix_for(refusal, gpu))
    return in_program(Finding("runtime-refuses", "error", name, name, *details, kind=kind), program)


def _refused(program: Program, machine: Machine) -> Iterator[tuple[FatBinary, Gpu, Refusal, Severity]]:
    for fat in program.used or program.fat_binaries:
        own = (
            machine if machine.devices else Machine.of_each(named_by(fat.targets, families=False), "", machine.releases)
        )
        found = loads(fat, own)
        yield from ((fat, load.gpu, load.refusal, "error") for load in found if load.refusal)
        if not machine.devices and not any(load.refusal for load in found):
            # Its other images, such as PTX beside cubins, serve GPUs that it does not name.
            for image in set(fat.images).difference(*(load.images for load in found)):
                for gpu in named_by([image.code], families=True)[-1:]:
                    yield from ((fat, gpu, r, "warning") for r in refusals(image, gpu, fat, own)[:1] if r.is_certain)


def find(case: MachineCase) -> Iterator[Finding]:
    for machine in (machine for machine in case.deployment.machines if machine.releases):
        for program in case.programs:
            alike: dict[tuple[Gpu, RuntimeFeature, Severity], list[tuple[FatBinary, Refusal]]] = {}
            for fat, gpu, refusal, severity in _refused(program, machine):
                if case.options.selects(refusal.image.code):
                    alike.setdefault((gpu, refusal.feature, severity), []).append((fat, refusal))
            for (gpu, _, severity), found in alike.items():
                fat, refusal = found[0]
                if refusal.is_certain:
                    yield finding(program, fat, gpu, refusal)._replace(severity=severity, fat_binaries=len(found))
                else:
                    what = f"{title(refusal.release)} loads {subject(refusal, gpu)}"
                    message = f"it is unknown whether {what}: that was not run, and no source settles it"
                    case.diagnostics.append(Unchecked(str(program.file), message, (program.file,)))


RULE = Rule(
    summaries={"runtime-refuses": "An image suits the GPU, and the runtime's release or the driver cannot load it."},
    title="the runtime cannot load the code for {}",
    in_build=find,
)
