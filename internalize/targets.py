"""Triples and target ids, and when the runtime takes one target for another."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Family = Literal["", "amdgpu", "nvptx", "spir", "cpu", "unknown"]

AMDGPU, NVPTX = "amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda"
# The CUDA driver's system calls, and what the back end or ptxas replaces.
NVPTX_SUPPLIED = re.compile(
    r"vprintf|malloc|free|__assertfail|__(?:nvvm|cuda)_\w+|__cudaCDP\w+|cuda(?:LaunchDevice|GetParameterBuffer)\w*"
    r"|cudaGraph(?:Launch|SetConditional|KernelNode\w+)|cnp\w+"
)
_FAMILIES: dict[str, Family] = {
    "amdgcn": "amdgpu",
    "amdgpu": "amdgpu",
    "r600": "amdgpu",
    "nvptx": "nvptx",
    "spir": "spir",
}
_CPU = re.compile(
    r"x86_64|amd64|i[3-6]86|aarch64|arm|thumb|p(?:ower)?pc|riscv|s390|systemz|mips|loongarch|sparc|ve-|wasm|bpf"
)

# EF_AMDGPU_MACH in llvm/include/llvm/BinaryFormat/ELF.h, from 0x20 on.
_MACHINES = """
    600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906 908 909 90c 1010 1011 1012 1030 1031 1032 1033
    602 705 805 1035 1034 90a 940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950 1310
    9-generic 10-1-generic 10-3-generic 11-generic 1152 - 1154 1153 12-generic 1251 12-5-generic 1172 1170 1171
    9-4-generic - - 11-7-generic 13-generic
"""
AMD_PROCESSORS = {0x20 + at: "gfx" + name for at, name in enumerate(_MACHINES.split()) if name != "-"}
AMD_SPIRV, SPIR = "amdgcnspirv", "spir64"
# The names in -fsycl-targets=intel_gpu_NAME, by IP version (sycl_ext_oneapi_device_architecture).
_INTEL = {
    "12.0.0": "tgllp", "12.1.0": "rkl", "12.2.0": "adl_s", "12.3.0": "adl_p", "12.4.0": "adl_n", "12.10.0": "dg1",
    "12.55.8": "acm_g10", "12.56.5": "acm_g11", "12.57.0": "acm_g12", "12.60.7": "pvc", "12.61.7": "pvc_vg",
    "12.70.4": "mtl_u", "12.71.4": "mtl_h", "12.74.4": "arl_h", "20.1.4": "bmg_g21", "20.2.0": "bmg_g31",
    "20.4.4": "lnl_m", "30.0.4": "ptl_h", "30.1.1": "ptl_u", "30.3.0": "wcl",
}  # fmt: skip
_IP_VERSION = re.compile(r"\d+\.\d+\.\d+")
_NVIDIA = {
    20, 21, 30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90,
    100, 101, 103, 107, 110, 120, 121,
}  # fmt: skip
# AMDGPUUsage, "AMDGPU Generic Processors".
_GENERIC = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-1-generic": ("gfx1010", "gfx1011", "gfx1012", "gfx1013"),
    "gfx10-3-generic": tuple(f"gfx103{n}" for n in range(7)),
    "gfx11-generic": (*(f"gfx110{n}" for n in range(4)), *(f"gfx115{n}" for n in range(5))),
    "gfx11-7-generic": ("gfx1170", "gfx1171", "gfx1172"),
    "gfx12-generic": ("gfx1200", "gfx1201"),
    "gfx12-5-generic": ("gfx1250", "gfx1251"),
    "gfx13-generic": ("gfx1310",),
}
_SM = re.compile(r"(?:sm|compute)_(\d{1,4})([af]?)")
_TYPED_SM = re.compile(r"(?:sm_?|(compute)_?)?(\d{1,2})\.?(\d[af]?)(?:\+ptx|-real|-virtual)?")
_TRIPLE_PREFIX = re.compile(r".*?(?:amdhsa|nvidia-cuda)-(?:unknown)?-?|\A(?:amd|nvidia|intel)_gpu_")
_SUBARCHITECTURE = re.compile(r"amdgpu(\d+)\.(\w+)")


@lru_cache(maxsize=64)
def family(triple: str) -> Family:
    """The kind of processor that a triple names. Empty for an empty triple."""
    for prefix, name in _FAMILIES.items():
        if triple.startswith(prefix):
            return name
    return "" if not triple else "cpu" if _CPU.match(triple) else "unknown"


def same_platform(first: str, second: str) -> bool:
    """Whether two triples link together. A part that one leaves open matches anything."""
    open_parts = ("", "unknown", "gpulibs")
    # LLVM 23 calls amdgcn amdgpu, and may add a subarchitecture.
    first, second = (re.sub(r"^amdgpu[^-]*", "amdgcn", triple) for triple in (first, second))
    pairs = list(zip(first.split("-"), second.split("-"), strict=False))
    return all(a == b or a in open_parts or b in open_parts for a, b in pairs[:1] + pairs[2:3])


def as_typed(text: str) -> list[str]:
    """The targets in a list as CMake, PyTorch or a log spells them: `GFX90A;gfx1100`, `80-real`, `8.0 9.0+PTX`."""
    targets = []
    for word in re.split(r"[,;\s]+", text.lower()):
        word = _TRIPLE_PREFIX.sub("", word, count=1)
        if sm := _TYPED_SM.fullmatch(word):
            word = f"{sm[1] or 'sm'}_{sm[2]}{sm[3]}"
        if _is_intel(intel := re.sub(r"(?<=\d)_(?=\d)", ".", word.replace("-", "_"))):
            word = intel_gpu(intel)
        if word:
            targets.append(_SUBARCHITECTURE.sub(r"gfx\1\2", word))
    return targets


def intel_gpu(version: str) -> str:
    """`pvc` for 12.60.7. A GPU with no known name goes by its version."""
    return _INTEL.get(version, version)


def _is_intel(processor: str) -> bool:
    return processor in _INTEL.values() or bool(_IP_VERSION.fullmatch(processor))


def is_known(target: str) -> bool:
    processor = TargetId.parse(target).processor
    sm = _SM.fullmatch(processor)
    if sm:
        return int(sm[1]) in _NVIDIA
    return processor in (*AMD_PROCESSORS.values(), AMD_SPIRV, SPIR) or _is_intel(processor)


class TargetId(NamedTuple):
    """A processor and its features, as in gfx90a:xnack+."""

    processor: str
    features: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> TargetId:
        processor, *features = text.split(":")
        return cls(processor, frozenset(features))

    def __str__(self) -> str:
        return ":".join((self.processor, *sorted(self.features)))

    def refines(self, other: TargetId) -> bool:
        """Whether code for `other` belongs in a link for this target."""
        return other.processor in ("", self.processor) and other.features <= self.features


def runs_on(image_arch: str, device_arch: str, *, is_ptx: bool = False) -> bool:
    """Whether the runtime would load an image on a device. A feature that either leaves open matches."""
    image, device = TargetId.parse(image_arch), TargetId.parse(device_arch)
    if any(f[:-1] + ("-" if f.endswith("+") else "+") in device.features for f in image.features):
        return False
    if image.processor == device.processor or device.processor in _GENERIC.get(image.processor, ()):
        return True
    if image.processor == AMD_SPIRV:  # HIP compiles it for the GPU at hand when it is loaded.
        return device.processor.startswith("gfx")
    if image.processor == SPIR:  # So does Intel's driver.
        return _is_intel(device.processor)
    built, wanted = _SM.fullmatch(image.processor), _SM.fullmatch(device.processor)
    if not built or not wanted:
        return False
    old, new = int(built[1]), int(wanted[1])
    if built[2] == "a":
        return old == new
    # The driver compiles plain PTX for any later GPU; a cubin stays within its major version.
    return old <= new and ((is_ptx and not built[2]) or old // 10 == new // 10)
