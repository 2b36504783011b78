"""Target triples."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

Family = Literal["", "amdgpu", "nvptx", "spir", "cpu", "unknown"]

AMDGPU, NVPTX = "amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda"
_FAMILIES: dict[str, Family] = {"amdg": "amdgpu", "r600": "amdgpu", "nvptx": "nvptx", "spir": "spir"}
_CPU = re.compile(
    r"x86_64|amd64|i[3-6]86|aarch64|arm|thumb|p(?:ower)?pc|riscv|s390|systemz|mips|loongarch|sparc|ve-|wasm|bpf"
)


@lru_cache(maxsize=64)
def family(triple: str) -> Family:
    """The kind of processor that a triple names. Empty for an empty triple."""
    for prefix, name in _FAMILIES.items():
        if triple.startswith(prefix):
            return name
    return "" if not triple else "cpu" if _CPU.match(triple) else "unknown"


def processor_in(triple: str) -> str:
    """From LLVM 24 on, amdgpu9.0a is gfx90a, and amdgpu10.3 is gfx10-3-generic."""
    if not (match := re.match(r"amdgpu(\d+)(?:\.(\w)(?:(\w)(s?))?)?-", triple)):
        return ""
    major, minor, step, is_strict = match.groups("")
    if step:
        return f"gfx{major}{minor}{step}" + ("-strict" if is_strict else "")
    return "-".join(filter(None, (f"gfx{major}", minor, "generic")))


def same_platform(first: str, second: str) -> bool:
    """Whether two triples link together. A part that one leaves open matches anything."""
    open_parts = ("", "unknown", "gpulibs")
    # LLVM 23 calls amdgcn amdgpu, and may add a subarchitecture.
    first, second = (re.sub(r"^amdgpu[^-]*", "amdgcn", triple) for triple in (first, second))
    pairs = list(zip(first.split("-"), second.split("-"), strict=False))
    return all(a == b or a in open_parts or b in open_parts for a, b in pairs[:1] + pairs[2:3])
