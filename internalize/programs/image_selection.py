"""What a runtime does with a fat binary on each GPU of a machine."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..gpus.machine import Machine
from ..gpus.processors import AMD_SPIRV
from ..gpus.runtimes import Release, RuntimeFeature
from ..gpus.targets import Gpu, select
from ..gpus.triples import family
from .fat_binaries import FatBinary
from .images import DeviceImage

_UNSEEN = ("generic", "hip-generic-on", "spirv")
"""A runtime that lacks one of these passes over the image, and may take another."""


class Refusal(NamedTuple):
    image: DeviceImage
    feature: RuntimeFeature
    release: Release
    is_certain: bool

    @property
    def ends_the_program(self) -> bool:
        """A release that knows no compressed bundle at all often crashes when one is registered."""
        return self.feature.kind == "bundle" and RuntimeFeature("rocm", "bundle", "2").is_in(self.release) is False


class Load(NamedTuple):
    gpu: Gpu
    images: Sequence[DeviceImage] = ()
    """Those that suit the GPU best. There are several if the runtime could take any of them."""
    refusal: Refusal | None = None
    blocker: Gpu | None = None
    """Another GPU of the machine, because of which HIP gives this one no code."""
    is_elsewhere: bool = False
    """Its code is in an image that could not be read, or in the inputs of nvcc's device link."""

    @property
    def lacks_code(self) -> bool:
        return not (self.images or self.is_elsewhere)

    @property
    def fails(self) -> bool:
        return self.lacks_code or bool(self.blocker) or bool(self.refusal and self.refusal.is_certain)


def demands(image: DeviceImage, gpu: Gpu, fat: FatBinary) -> Iterator[RuntimeFeature]:
    """What the runtimes must be able to do, in the order that they do it."""
    if gpu.facts.vendor == "nvidia" and image.version and image.format in ("ptx", "cubin"):
        yield (
            RuntimeFeature("cuda", "ptx", image.version)
            if image.code.is_ptx
            else RuntimeFeature("cuda", "cubin", image.version.partition(".")[0])
        )
    if gpu.facts.vendor != "amd":
        return
    if image.bundle:
        yield RuntimeFeature("rocm", "bundle", str(image.bundle))
    if (known := RuntimeFeature("rocm", "gpu", gpu.processor)).is_listed:
        yield known
    for runtime in ("libomptarget", "rocm") if fat.language == "openmp" else ("rocm",):
        if image.code.processor == AMD_SPIRV:
            yield RuntimeFeature(runtime, "spirv")
        elif image.code.gpu.facts.is_generic:
            yield RuntimeFeature(runtime, "generic")
            if fat.language == "hip" and (quirk := RuntimeFeature(runtime, "hip-generic-on", gpu.processor)).is_listed:
                yield quirk
        if image.version and family(image.triple) == "amdgpu":
            yield RuntimeFeature(runtime, "code-object", image.version)


def refusals(image: DeviceImage, gpu: Gpu, fat: FatBinary, machine: Machine) -> list[Refusal]:
    """The certain ones first."""
    found = []
    for feature in demands(image, gpu, fat) if machine.releases else ():
        if (release := machine.release(feature.runtime)) and not (has := feature.is_in(release)):
            # A machine that lists a GPU has some runtime that knows it.
            found += [Refusal(image, feature, release, has is False)] if has is False or feature.kind != "gpu" else []
    return sorted(found, key=lambda refusal: not refusal.is_certain)


def load(fat: FatBinary, gpu: Gpu, machine: Machine) -> Load:
    """On one GPU alone."""
    images = [image for image in fat.images if not image.lacks_processor or machine.is_real]
    refused = {image: refusals(image, gpu, fat, machine) for image in images if image.code.runs_on(gpu)}
    seen = [i for i, found in refused.items() if not any(r.is_certain and r.feature.kind in _UNSEEN for r in found)]
    chosen = _preferred(seen, gpu, fat, machine) or select(refused, gpu) or _on_jetson(images, gpu, machine)
    if not chosen:
        relinks = bool(fat.inputs) and all(select(part.images, gpu) for part in fat.inputs)
        return Load(gpu, is_elsewhere=relinks or any(code.runs_on(gpu) for code in fat.unread))
    return Load(gpu, chosen, next((refusal for image in chosen for refusal in refused.get(image, ())), None))


def _preferred(images: Sequence[DeviceImage], gpu: Gpu, fat: FatBinary, machine: Machine) -> list[DeviceImage]:
    if fat.images[0].is_indexed:
        return list(images)
    best, generic = select(images, gpu), [image for image in images if image.code.gpu.facts.is_generic]
    if not generic or fat.language != "hip" or generic[0].bundle:
        return best
    release = machine.release("rocm")
    prefers_exact = RuntimeFeature("rocm", "hip-prefers-exact").is_in(release) if release else None
    return best if prefers_exact else generic if prefers_exact is False else list(dict.fromkeys((*best, *generic)))


def _on_jetson(images: Sequence[DeviceImage], gpu: Gpu, machine: Machine) -> list[DeviceImage]:
    release = machine.release("cuda")
    pairs = (
        (i, RuntimeFeature("cuda", "sm", f"{i.code.processor.removeprefix('sm_')}-on-{gpu.processor}")) for i in images
    )
    return [image for image, feature in pairs if release and feature.is_in(release)][-1:]


def loads(fat: FatBinary, machine: Machine) -> list[Load]:
    """For each GPU that matters to it. On a real machine, another vendor's GPU matters only if there is no other."""
    if not machine.is_real:
        return [load(fat, gpu, machine) for gpu in machine.gpus]
    vendors = {code.gpu.facts.vendor for code in (*fat.targets, *fat.unread)}
    gpus = [device.gpu for device in machine.devices if device.gpu.facts.vendor in vendors] or machine.gpus
    alone = {gpu: load(fat, gpu, machine) for gpu in set(gpus)}
    is_registered = fat.language == "hip" and not fat.images[0].is_indexed
    if is_registered:
        alone = {gpu: own._replace(blocker=_twin(own, alone.values())) for gpu, own in alone.items()}
    if not is_registered or _goes_on(fat, machine):
        return [alone[gpu] for gpu in dict.fromkeys(gpus)]
    found = {gpu: alone[gpu] for gpu in gpus}
    earlier: list[Load] = []
    for own in map(alone.__getitem__, gpus):
        blocker = next((other.gpu for other in earlier if _blocks(other, own, fat)), own.blocker)
        found[own.gpu] = own._replace(blocker=blocker if blocker != own.gpu else found[own.gpu].blocker)
        earlier += [own] if _is_listed_by_rocm(own.gpu, machine) else []
    return list(found.values())


def _twin(own: Load, others: Iterable[Load]) -> Gpu | None:
    """Of two GPUs that differ only in a mode, HIP gives one image to one at most, and which one varies."""
    twins = (other for other in others if other.gpu != own.gpu and other.gpu.processor == own.gpu.processor)
    return next((twin.gpu for twin in twins if own.images and twin.images == own.images), None)


def _goes_on(fat: FatBinary, machine: Machine) -> bool:
    """Some releases unpack compressed bundles and generic targets with other code, which skips a GPU with no image."""
    ways = {"bundle": fat.images[0].bundle, "generic": any(code.gpu.facts.is_generic for code in fat.targets)}
    release = machine.release("rocm")
    return any(release and RuntimeFeature("rocm", "hip-goes-on", way).is_in(release) for way in ways if ways[way])


def _blocks(first: Load, later: Load, fat: FatBinary) -> bool:
    """HIP stops at the first GPU with no image. From a kpack it fetches one image, and gives that to every GPU."""
    if fat.scope and fat.scope.kind == "kpack":
        return bool(first.images) and not first.images[0].code.runs_on(later.gpu)
    return first.lacks_code or bool(
        first.refusal and first.refusal.is_certain and first.refusal.feature.kind in _UNSEEN
    )


def _is_listed_by_rocm(gpu: Gpu, machine: Machine) -> bool:
    release = machine.release("rocm")
    return not release or RuntimeFeature("rocm", "gpu", gpu.processor).is_in(release) is not False
