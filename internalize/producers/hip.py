"""HIP. The loading rules were observed with releases 6.1 to 7.2, and follow hipamd/src/hip_fatbin.cpp."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

from ..facts.releases import LlvmRelease
from ..gpus.runtimes import Release, RuntimeFeature
from ..gpus.targets import Gpu
from .producer import Blockage, Blockages, LoadAttempt, Packaging, Producer


class Hip(Producer):
    language = "hip"
    title = "HIP"
    vendor = "amd"
    families = ("amdgpu", "spir", "")

    on_lost_kernel = '"Cannot find Symbol with name: {}"; the program aborts at its first launch'
    on_lost_variable = '"Cannot create GlobalVar Obj for symbol: {}"; the program aborts at its first use'
    on_no_code_for_gpu = (
        '"invalid device function" or "invalid kernel file"; HIP 7.2 crashes at the launch with no message'
    )
    on_no_device_code = '"invalid device function" or "hipErrorNoBinaryForGpu" at the first launch'
    on_size_mismatch = '"invalid argument" from a copy of the whole variable'

    to_say_more = "AMD_LOG_LEVEL=1 makes HIP say more"
    to_drop_flag = "link without {flag} (HIP's classic -fgpu-rdc driver adds it; --offload-new-driver does not)"
    stops_at_first_gpu = True

    def driver_passes_flag(self, *, is_bundled: bool, release: LlvmRelease) -> bool:
        return is_bundled or release.hip_uses_classic_driver

    def refuses_size(self, host: int, device: int) -> bool:
        return device < host  # A copy is checked against the device's size (hip_memory.cpp).

    def features_for_generic_target(self, gpu: Gpu) -> Iterable[RuntimeFeature]:
        feature = RuntimeFeature("rocm", "hip-generic-on", gpu.processor)
        return [feature] if feature.is_listed else []

    def prefers_exact_target(self, packaging: Packaging, rocm: Release | None) -> bool | None:
        return packaging.is_compressed or (RuntimeFeature("rocm", "hip-prefers-exact").is_in(rocm) if rocm else None)

    def blockages(self, attempts: Sequence[LoadAttempt], packaging: Packaging, rocm: Release | None) -> Blockages:
        blockages = dict(_twins(attempts))
        if rocm and _skips_gpus_without_code(packaging, rocm):
            return blockages
        earlier: dict[LoadAttempt, None] = {}
        for attempt in attempts:
            blockage = next(filter(None, (_blockage(first, attempt, packaging) for first in earlier)), None)
            if blockage and blockage.by != attempt.gpu:
                blockages[attempt.gpu] = blockage
            if not rocm or RuntimeFeature("rocm", "gpu", attempt.gpu.processor).is_in(rocm) is not False:
                earlier[attempt] = None  # HIP never sees a GPU that its ROCm does not know.
        return blockages


def _twins(attempts: Sequence[LoadAttempt]) -> Iterator[tuple[Gpu, Blockage]]:
    """Of two GPUs that differ only in a mode, one at most gets an image that suits both, and which one varies."""
    for first, second in combinations(sorted(set(attempts), key=lambda attempt: attempt.gpu), 2):
        if first.gpu.processor == second.gpu.processor and first.code and first.code == second.code:
            cause = f"the machine has both {first.gpu} and {second.gpu}, and HIP gives one image to only one of them"
            fix = "set ECC the same way on every GPU, or build for each sramecc mode"
            yield from ((first.gpu, Blockage(second.gpu, cause, fix)), (second.gpu, Blockage(first.gpu)))


def _skips_gpus_without_code(packaging: Packaging, rocm: Release) -> bool:
    """Some releases unpack compressed bundles and generic targets with other code, which does not stop."""
    ways = {"bundle": packaging.is_compressed, "generic": packaging.has_generic_target}
    return any(RuntimeFeature("rocm", "hip-goes-on", way).is_in(rocm) for way in ways if ways[way])


def _blockage(first: LoadAttempt, later: LoadAttempt, packaging: Packaging) -> Blockage | None:
    if not packaging.is_in_kpack:
        return Blockage(first.gpu) if first.finds_nothing else None
    if first.code is None or first.code.runs_on(later.gpu):
        return None
    cause = f"from a kpack, HIP loads the image for {first.gpu} on every GPU, and it does not run on {later.gpu}"
    return Blockage(first.gpu, cause, "give each process one kind of GPU, with HIP_VISIBLE_DEVICES")


HIP = Hip()
