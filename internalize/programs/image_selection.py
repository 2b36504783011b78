"""Which image of a fat binary the runtime loads on each GPU, and whether its release can."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..gpus.machine import GpuSet, Machine
from ..gpus.processors import AMD_SPIRV
from ..gpus.runtimes import Release, RuntimeFeature
from ..gpus.targets import Gpu, select
from ..gpus.triples import family
from ..producers import HIP
from ..producers.producer import Blockage, LoadAttempt
from .fat_binaries import FatBinary
from .images import DeviceImage


class Refusal(NamedTuple):
    """A release lacks a feature that an image needs, or is not known to have it."""

    image: DeviceImage
    feature: RuntimeFeature
    release: Release
    is_certain: bool

    @property
    def hides_the_image(self) -> bool:
        """The runtime does not see that the image suits the GPU, and may take another."""
        return self.is_certain and self.feature.kind in ("generic", "hip-generic-on", "spirv")

    @property
    def ends_the_program(self) -> bool:
        """A release that knows no compressed bundle at all often crashes when one is registered."""
        return self.feature.kind == "bundle" and RuntimeFeature("rocm", "bundle", "2").is_in(self.release) is False


class Load(NamedTuple):
    """What becomes of one fat binary on one GPU."""

    images: Sequence[DeviceImage] = ()
    """Those that suit the GPU best. There are several if the runtime could take any of them."""
    refusal: Refusal | None = None
    blockage: Blockage | None = None
    is_relinked: bool = False
    """No image suits the GPU, and the driver makes one from the inputs of nvcc's device link."""
    is_unread: bool = False
    """The image that suits the GPU could not be read."""

    @property
    def lacks_code(self) -> bool:
        return not (self.images or self.is_relinked or self.is_unread)


def features_needed(image: DeviceImage, gpu: Gpu, fat: FatBinary) -> Iterator[RuntimeFeature]:
    """What the runtimes must be able to do, in the order that they do it."""
    if gpu.facts.vendor == "nvidia" and image.version and image.format == "ptx":
        yield RuntimeFeature("cuda", "ptx", image.version)
    elif gpu.facts.vendor == "nvidia" and image.version and image.format == "cubin":
        yield RuntimeFeature("cuda", "cubin", image.version.partition(".")[0])
    elif gpu.facts.vendor == "amd":
        yield from _amd_features(image, gpu, fat)
    if image.is_zstd:
        yield RuntimeFeature("cuda", "zstd")


def _amd_features(image: DeviceImage, gpu: Gpu, fat: FatBinary) -> Iterator[RuntimeFeature]:
    if image.bundle:
        yield RuntimeFeature("rocm", "bundle", str(image.bundle))
    yield RuntimeFeature("rocm", "gpu", gpu.processor)
    if fat.producer.language == HIP.language and fat.host and " " in fat.host.real_path:
        yield RuntimeFeature("rocm", "hip-spaces")
    for runtime in fat.producer.amd_runtimes:
        if image.code.processor == AMD_SPIRV:
            yield RuntimeFeature(runtime, "spirv")
        elif image.code.gpu.facts.is_generic:
            yield RuntimeFeature(runtime, "generic")
            yield from fat.producer.features_for_generic_target(gpu)
        if image.version and family(image.triple) == "amdgpu":
            yield RuntimeFeature(runtime, "code-object", image.version)


def refusals(image: DeviceImage, gpu: Gpu, fat: FatBinary, machine: GpuSet) -> list[Refusal]:
    """The certain ones come first."""
    found = []
    for feature in features_needed(image, gpu, fat) if machine.releases else ():
        if not (release := machine.release(feature.runtime)):
            continue
        is_there = feature.is_in(release)
        # A machine that lists a GPU has some runtime that knows it.
        if is_there is False or (is_there is None and not (feature.kind == "gpu" and isinstance(machine, Machine))):
            found.append(Refusal(image, feature, release, is_certain=is_there is False))
    return sorted(found, key=lambda refusal: not refusal.is_certain)


def loads(fat: FatBinary, machine: GpuSet) -> dict[Gpu, Load]:
    """On each GPU that matters. On a real machine, another vendor's GPU matters only if there is no other."""
    if not isinstance(machine, Machine):
        return {gpu: _load_alone(fat, gpu, machine) for gpu in machine.gpus}
    gpus = machine.gpus_for(fat.vendors, uses_hip=fat.producer.uses_hip)
    alone = {gpu: _load_alone(fat, gpu, machine) for gpu in gpus}
    if len(alone) <= 1 or fat.is_indexed:  # A library loads an indexed file itself, on one GPU at a time.
        return alone
    attempts = [_attempt(gpu, load) for gpu, load in alone.items()]
    blockages = fat.producer.blockages(attempts, fat.packaging, machine.release("rocm"))
    return {gpu: load._replace(blockage=blockages.get(gpu, load.blockage)) for gpu, load in alone.items()}


def _attempt(gpu: Gpu, load: Load) -> LoadAttempt:
    finds_nothing = load.lacks_code or bool(load.refusal and load.refusal.hides_the_image)
    return LoadAttempt(gpu, load.images[0].code if load.images else None, finds_nothing)


def _loadable(fat: FatBinary, machine: GpuSet) -> list[DeviceImage]:
    images = [image for image in fat.images if not image.lacks_processor or isinstance(machine, Machine)]
    is_past_linking = fat.host and fat.host.is_linked and not fat.is_in_data
    return [image for image in images if image.format != "lto"] if is_past_linking else images


def _load_alone(fat: FatBinary, gpu: Gpu, machine: GpuSet) -> Load:
    images = _loadable(fat, machine)
    refused = {image: refusals(image, gpu, fat, machine) for image in images if image.code.runs_on(gpu)}
    seen = [image for image in refused if not any(refusal.hides_the_image for refusal in refused[image])]
    if chosen := _preferred(seen, gpu, fat, machine) or select(refused, gpu) or _on_jetson(images, gpu, machine):
        refusal = next((refusal for image in chosen for refusal in refused.get(image, ())), None)
        return Load(chosen, refusal, _hidden_by_archive(fat, gpu))
    if fat.link_inputs and all(any(code.runs_on(gpu) for code in targets) for targets in fat.link_inputs):
        return Load(is_relinked=True)
    return Load(is_unread=any(code.runs_on(gpu) for code in fat.unread))


def _hidden_by_archive(fat: FatBinary, gpu: Gpu) -> Blockage | None:
    """kpack opens only the archive whose name fits the GPU most exactly (ROCm/TheRock issue 7081, ROCm 7.14)."""
    fitting = select(fat.kpack_archives, gpu._replace(modes=gpu.modes if gpu.mode("xnack") else (*gpu.modes, "xnack-")))
    first = max(fitting, key=lambda archive: len(archive.code.features), default=None)
    if not first or not first.code.features or any(first.file in image.inputs for image in fat.images):
        return None
    cause = f"the runtime opens {first.file} first and stops there, but this library's code is in another archive"
    return Blockage(gpu, cause, f"move {first.file} away, unless the job needs a library whose code is in it")


def _preferred(images: Sequence[DeviceImage], gpu: Gpu, fat: FatBinary, machine: GpuSet) -> list[DeviceImage]:
    if fat.is_indexed:
        return list(images)
    best, generic = select(images, gpu), [image for image in images if image.code.gpu.facts.is_generic]
    prefers_exact = not generic or fat.producer.prefers_exact_target(fat.packaging, machine.release("rocm"))
    if prefers_exact is None:
        return list(dict.fromkeys((*best, *generic)))
    return best if prefers_exact else generic


def _on_jetson(images: Sequence[DeviceImage], gpu: Gpu, machine: GpuSet) -> list[DeviceImage]:
    """From some release on, a Jetson takes the cubins of other GPUs."""
    if not (release := machine.release("cuda")):
        return []
    pairs = ((image, f"{image.code.processor.removeprefix('sm_')}-on-{gpu.processor}") for image in images)
    return [image for image, pair in pairs if RuntimeFeature("cuda", "sm", pair).is_in(release)][-1:]
