"""Names the kernel launches in a host ELF file that no registration serves."""

from __future__ import annotations

import re
from collections.abc import Iterator, Set

from ...containers.objects import elf
from ..calls.finder import CallFinder
from ..calls.launches import unregistered_launches
from ..calls.search import Mentions, search
from ..format import HostCode, Launch
from .memory import ElfMemory
from .space import ElfSpace

_STUB = "__device_stub__"
_MANGLED_STUB = re.compile(rf"(\d+){_STUB}")
_NVCC_WRAPPER = "__wrapper__device_stub_"


def unregistered(host: HostCode, memory: ElfMemory, space: ElfSpace, mentions: Mentions) -> Iterator[Launch]:
    found = unregistered_launches(host, space, mentions)
    if empty := {start for start, stub in found.items() if not stub}:
        yield from _empty_stubs(empty, memory, space)
    # An exported stub loads its handle from the GOT, so only its name gives it away.
    named = _stubs_with_no_registration(host, memory, space) if host.is_linked and 0 not in host.handles else {}
    stubs = {stub: f"the function at {stub:#x}" for stub in found.values() if stub} | named
    yield from (Launch(stubs[stub], by_nvcc=False) for stub in sorted(stubs))


def _empty_stubs(starts: Set[int], memory: ElfMemory, space: ElfSpace) -> Iterator[Launch]:
    names = {memory.address_of(s): s.name for s in memory.symbols if s.type == elf.STT_FUNC and s.st_shndx}
    wrappers = {start for start in starts if _NVCC_WRAPPER in names.get(start, "")}
    # The host function that has the kernel's name does nothing but call the wrapper.
    kernels = (starts - wrappers) | CallFinder(space, search(space, dict.fromkeys(wrappers, _NVCC_WRAPPER))).callers()
    yield from (Launch(names.get(start, f"the function at {start:#x}"), by_nvcc=True) for start in sorted(kernels))


def _stubs_with_no_registration(host: HostCode, memory: ElfMemory, space: ElfSpace) -> dict[int, str]:
    stubs = {
        symbol.st_value: symbol.name
        for symbol in memory.symbols_named(_STUB, not_before=b"Z")
        if symbol.type == elf.STT_FUNC and symbol.st_shndx and _is_clangs(symbol.name)
    }
    registered = {*host.handles, *map(space.pointer_at, host.handles)} if stubs else set()
    return {address: _kernel_of(name) for address, name in stubs.items() if address not in registered}


def _is_clangs(stub: str) -> bool:
    """nvcc puts a mangled name after the prefix. A dot marks a part or a copy that the optimizer made."""
    return f"{_STUB}Z" not in stub and "." not in stub and not stub.startswith("_ZZ")


def _kernel_of(stub: str) -> str:
    if not stub.startswith("_Z"):
        return stub.removeprefix(_STUB)
    return _MANGLED_STUB.sub(lambda match: str(int(match[1]) - len(_STUB)), stub, count=1)
