"""Offload entries and registration calls: what each says the runtime will look up."""

from __future__ import annotations

import re
import sys
from functools import lru_cache
from typing import NamedTuple

from ..containers.format import ContainerContext
from ..containers.offload.offload_binary import LANGUAGES
from ..model import Language, LookupScope, Need, NeedKind, Role
from ..producers import producer_of

ENTRY_SECTION = re.compile(
    r"(?:(llvm_offload)|(omp|cuda|hip)_offloading)_entries(?:_\w+|\$\w+)?|__LLVM,offload_entries"
)
REGISTRATION = re.compile(r"__(hip|cuda)Register(Function|Var|ManagedVar|Surface|Texture)")
REGISTER_FAT_BINARY = ("__hipRegisterFatBinary", "__cudaRegisterFatBinary")
SYCL_REGISTER = "__sycl_register_lib"
NAME_ARGUMENT, SIZE_ARGUMENT = 3, 5

OMP_LINK, OMP_INDIRECT, _OMP_REQUIRES, _OMP_VTABLE = 0x1, 0x8, 0x10, 0x20
_POINTER_SIZE = 8
_GPU_KIND_MASK, _GPU_MANAGED = 0x7, 1
_OLD_SECTIONS: dict[str, Language] = {"omp": "openmp", "cuda": "cuda", "hip": "hip"}
_PROFILE_PREFIXES = ("__profc_", "__profd_", "__llvm_prf_", "__llvm_profile_")


class OffloadEntry(NamedTuple):
    """One __tgt_offload_entry of either layout."""

    name: str
    size: int
    flags: int
    kind: int = 0
    """In the old layout the section's name gives the language."""


def has_old_layout(section: str) -> bool:
    match = ENTRY_SECTION.fullmatch(section)
    return bool(match and match[2])


def role_of(name: str, openmp_flags: int = 0) -> Role:
    if name.startswith(_PROFILE_PREFIXES):
        return "profile"
    if openmp_flags & _OMP_VTABLE:
        return "vtable"
    if openmp_flags & OMP_INDIRECT:
        return "indirect"
    return "link" if openmp_flags & OMP_LINK else ""


def from_entry(entry: OffloadEntry, section: str, origin: str) -> Need | None:
    language = _OLD_SECTIONS.get(section.partition("_")[0]) or LANGUAGES.get(entry.kind, "")
    is_openmp = language == "openmp"
    if is_openmp and entry.flags & _OMP_REQUIRES:
        return None  # A record of the `requires` clauses, not a symbol.
    gpu_kind = 0 if is_openmp else entry.flags & _GPU_KIND_MASK
    if gpu_kind == _GPU_MANAGED and has_old_layout(section):
        return None  # The linker wrapper of those releases does not register them.
    kind: NeedKind = "variable" if entry.size or gpu_kind else "kernel"
    role: Role = "managed" if gpu_kind == _GPU_MANAGED else role_of(entry.name, entry.flags if is_openmp else 0)
    evidence = f"{producer_of(language).title or 'an'} offload entry in {origin}"
    # A vtable's entry has the size of the whole table, and its device symbol is one pointer to that.
    size = _POINTER_SIZE if role == "vtable" else entry.size
    return Need(entry.name, kind, evidence, language=language, role=role, origin=origin, size=size)


def from_call(function: str, name: str, origin: str, scope: LookupScope | None = None, size: int | None = None) -> Need:
    kind, evidence, language = _about_call(function, origin)
    role: Role = "managed" if function.endswith("ManagedVar") else role_of(name)
    size = size if function.endswith("RegisterVar") else None
    return Need(sys.intern(name), kind, evidence, "host", language, role, scope, True, origin, size)


@lru_cache(maxsize=16)  # One file can have tens of thousands of such calls.
def _about_call(function: str, origin: str) -> tuple[NeedKind, str, Language]:
    kind: NeedKind = "kernel" if function.endswith("Function") else "variable"
    return kind, f"{function} call in {origin}", "hip" if function.startswith("__hip") else "cuda"


def from_container(place: ContainerContext) -> list[Need]:
    """The names that an image's container gives, as SYCL's and AOTriton's do."""
    origin = str(place.origin)
    if place.language == "hip":
        evidence = f"the pack {place.input}"
        return [Need(name, "kernel", evidence, "host", "hip", "indexed", origin=origin) for name in place.kernels]
    return [
        *(
            Need(name, "kernel", f"SYCL kernel entry in {origin}", language="sycl", origin=origin)
            for name in place.kernels
        ),
        *(
            Need(name, "variable", f"SYCL device_global in {origin}", language="sycl", origin=origin)
            for name in place.variables
        ),
    ]


BY_STRING = (
    "hipModuleGetFunction", "hipModuleGetGlobal", "hipLibraryGetKernel", "cuModuleGetFunction", "cuModuleGetGlobal",
    "cuModuleGetGlobal_v2", "cuLibraryGetKernel", "cuLibraryGetGlobal", "cudaLibraryGetKernel", "cudaLibraryGetGlobal",
    "hsa_executable_get_symbol_by_name", "zeKernelCreate", "clCreateKernel",
)  # fmt: skip
"""Their arguments are not taken as needs, even if constant: those name code that is compiled at run time."""
