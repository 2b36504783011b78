"""Finds the kernel launches in a host ELF file that no registration serves."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...containers.objects import elf
from ..calls.finder import CallFinder
from ..calls.search import Mentions, search
from ..format import HostCode, Launch
from .memory import ElfMemory
from .space import ElfSpace

_STUB = "__device_stub__"
_MANGLED_STUB = re.compile(rf"(\d+){_STUB}")
_NVCC_WRAPPER = "__wrapper__device_stub_"
LAUNCH = ("cudaLaunchKernel", "cudaLaunchKernel_ptsz")


def unregistered(host: HostCode, memory: ElfMemory, space: ElfSpace, launches: Mentions) -> Iterator[Launch]:
    yield from _empty_stubs(memory, space, launches)
    # An object may be the host half of a compilation, and a handle of 0 is one that could not be read.
    if host.is_linked and 0 not in host.handles:
        yield from _stubs_with_no_registration(host, memory)


def _empty_stubs(memory: ElfMemory, space: ElfSpace, launches: Mentions) -> Iterator[Launch]:
    """For a template kernel that its last device pass did not instantiate, nvcc's stub launches a null pointer."""
    starts = CallFinder(space, launches).passing_null()
    if not starts:
        return
    names = {memory.address_of(s): s.name for s in memory.symbols if s.type == elf.STT_FUNC and s.st_shndx}
    wrappers = {start for start in starts if _NVCC_WRAPPER in names.get(start, "")}
    # The host function that has the kernel's name does nothing but call the wrapper.
    kernels = (starts - wrappers) | CallFinder(space, search(space, dict.fromkeys(wrappers, _NVCC_WRAPPER))).callers()
    yield from (Launch(names.get(start, f"the function at {start:#x}"), by_nvcc=True) for start in sorted(kernels))


def _stubs_with_no_registration(host: HostCode, memory: ElfMemory) -> Iterator[Launch]:
    """Clang registers a CUDA kernel under its stub's address, and a HIP kernel under that of a pointer to its stub."""
    stubs = {
        symbol.st_value: symbol.name
        for symbol in memory.symbols_named(_STUB, not_before=b"Z")
        if symbol.type == elf.STT_FUNC and symbol.st_shndx and _is_clangs(symbol.name)
    }
    if not stubs:
        return
    pointers = (memory.pointer(at, "a kernel's handle") for at in host.handles if memory.holds_pointer(at))
    registered = {*host.handles, *pointers}
    for address in sorted(stubs.keys() - registered):
        yield Launch(_kernel_of(stubs[address]), by_nvcc=False)


def _is_clangs(stub: str) -> bool:
    """nvcc puts a mangled name after the prefix. A dot marks a part or a copy that the optimizer made."""
    return f"{_STUB}Z" not in stub and "." not in stub and not stub.startswith("_ZZ")


def _kernel_of(stub: str) -> str:
    if not stub.startswith("_Z"):
        return stub.removeprefix(_STUB)
    return _MANGLED_STUB.sub(lambda match: str(int(match[1]) - len(_STUB)), stub, count=1)
