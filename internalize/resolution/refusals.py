"""An image suits the GPU, and the runtime's release or the driver cannot load it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..gpus.runtimes import RuntimeFeature
from ..gpus.targets import Gpu
from ..programs.fat_binaries import FatBinary, Program
from ..programs.image_selection import Refusal
from ..rules.faults import Fault, FaultKind
from ..rules.fixes import AddTarget, Advice, Fix, UseRelease

_NO_CODE = "the runtime finds no code for the GPU"
# For each feature: the fault, what is refused, and what the program does.
_FEATURES = {
    "code-object": (
        FaultKind.REFUSED_CODE_OBJECT,
        "code object version {detail}",
        '"no kernel image is available" from HIP; libomptarget cannot load the image',
    ),
    "bundle": (
        FaultKind.REFUSED_BUNDLE,
        "a compressed bundle of version {detail}",
        '"invalid device function"; before ROCm 6.2, the program may crash as it starts',
    ),
    "generic": (FaultKind.REFUSED_TARGET, "a generic target", _NO_CODE),
    "hip-generic-on": (FaultKind.REFUSED_TARGET, "a generic target on {gpu}", _NO_CODE),
    "spirv": (FaultKind.REFUSED_TARGET, "SPIR-V", _NO_CODE),
    "hip-spaces": (FaultKind.REFUSED_PATH, "code from a file whose path has a space", _NO_CODE),
    "zstd": (
        FaultKind.REFUSED_COMPRESSION,
        "a fat binary that is compressed with zstd",
        '"device kernel image is invalid"',
    ),
    "gpu": (FaultKind.REFUSED_GPU, "any code on {gpu}", "the runtime does not list the GPU"),
    "ptx": (
        FaultKind.REFUSED_PTX,
        "PTX ISA {detail}{since}",
        '"the provided PTX was compiled with an unsupported toolchain"',
    ),
    "cubin": (
        FaultKind.REFUSED_CUBIN,
        "a cubin from CUDA {version}",
        '"device kernel image is invalid", or "driver version is insufficient"',
    ),
}


def subject(refusal: Refusal, gpu: Gpu) -> str:
    since = f", from {oldest.title}" if (oldest := refusal.feature.oldest) else ""
    values = {"since": since, "detail": refusal.feature.detail, "gpu": gpu.processor, "version": refusal.image.version}
    return _FEATURES[refusal.feature.kind][1].format_map(values)


def refused(program: Program, fats: Sequence[FatBinary], gpu: Gpu, refusal: Refusal) -> Fault:
    (kind, _, effect), name = _FEATURES[refusal.feature.kind], str(gpu._replace(modes=()))
    cause = f"{refusal.release.as_installed} cannot load {subject(refusal, gpu)}"
    if kind is not FaultKind.REFUSED_GPU:
        cause += f", which is what {program.file} has" + (f" for {fats[0].landmark}" if fats[0].landmark else "")
    fixes = list(_rebuilds(kind, refusal, gpu))
    if oldest := refusal.feature.oldest:
        fixes.append(UseRelease(oldest, or_later=oldest > refusal.release))
    last_resort = (
        "use a ROCm that supports it" if kind is FaultKind.REFUSED_GPU else "build it again with a current compiler"
    )
    fault = Fault(kind, cause, tuple(fixes or [last_resort]), name, str(refusal.release))
    return fault._replace(effect=effect, arch=name, gpu=gpu, fat_binaries=tuple(fats)).in_program(program.file)


def _rebuilds(kind: FaultKind, refusal: Refusal, gpu: Gpu) -> Iterator[Fix]:
    release, oldest = refusal.release, refusal.feature.oldest
    if kind is FaultKind.REFUSED_TARGET:
        yield AddTarget(Gpu(gpu.processor))
    elif kind is FaultKind.REFUSED_CODE_OBJECT:
        is_generic = refusal.image.code.gpu.facts.is_generic  # Such a target needs version 6.
        yield "build with -mcode-object-version=5" + (" and --offload-arch for the GPU itself" if is_generic else "")
    elif kind is FaultKind.REFUSED_PATH:
        yield Advice.MOVE
    elif kind is FaultKind.REFUSED_COMPRESSION:
        yield "build with --compress-mode=speed"
    elif kind is FaultKind.REFUSED_BUNDLE:
        yield "build with --no-offload-compress"
        if RuntimeFeature("rocm", "bundle", "2").is_in(release):
            yield "build with COMPRESSED_BUNDLE_FORMAT_VERSION=2 in the environment"
    elif kind in (FaultKind.REFUSED_PTX, FaultKind.REFUSED_CUBIN):
        sm = gpu.device.processor.removeprefix("sm_")
        # A driver takes any cubin of its own major release, but no newer PTX.
        if kind is FaultKind.REFUSED_PTX and oldest and oldest.version[0] <= release.version[0]:
            yield f"add a cubin (-gencode arch=compute_{sm},code=sm_{sm})"
        yield f"build with {release.title}"
