"""The needs in a host ELF file: its offload entries and its registration calls."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import replace

from ...containers.objects import elf
from ...containers.objects.elf import Elf
from ...containers.objects.sections import WRAPPER_SECTIONS
from ...model import LookupScope
from ..entries import ENTRY_SECTION, SYCL_REGISTER
from ..format import HostCode, Wrapper
from ..tables import with_tables
from .memory import ElfMemory
from .space import ElfSpace

_NVCC_TEMPORARY = r"^(?:tmpxft_\w+-\d+_)?(.*?)(?:\.compute_\w+)?\.cudafe1\.cpp$"
_SIGNS = (b"__hipRegister", b"__cudaRegister", SYCL_REGISTER.encode(), b"__device_stub_", b"PopCallConfiguration")


def with_lookups(host: HostCode, file: Elf) -> HostCode:
    tables = file.of_type(elf.SHT_SYMTAB) + file.of_type(elf.SHT_DYNSYM)
    strings = [file.contents(file.section_at(table.sh_link)) for table in tables]
    registers = any(section.name in WRAPPER_SECTIONS and section.sh_size for section in file.sections)
    registers = registers or any(table.find(sign) >= 0 for table in strings for sign in _SIGNS)
    if not registers and not any(ENTRY_SECTION.fullmatch(section.name) for section in file.sections):
        return host
    memory = ElfMemory(file)
    host = replace(host, by_clang=any(table.find(b"__cuda_module_ctor") >= 0 for table in strings))
    host = with_tables(host, memory, memory.tables)
    return _with_calls(host, memory) if registers else host


def _with_calls(host: HostCode, memory: ElfMemory) -> HostCode:
    from ..calls.launches import LAUNCH
    from ..calls.registrations import is_runtime_function, with_registrations
    from ..calls.search import search
    from .launches import unregistered

    functions, imported = {}, set()
    for symbol in memory.symbols_named(
        "__hipRegister", "__cudaRegister", SYCL_REGISTER, "cudaLaunchKernel", "hipLaunchKernel"
    ):
        name = symbol.name.partition("@")[0]
        if name in LAUNCH:
            functions[memory.address_of(symbol)] = name
        elif is_runtime_function(name.removeprefix("__wrap_")):
            functions[memory.address_of(symbol)] = name.removeprefix("__wrap_")
            if symbol.st_shndx == elf.SHN_UNDEF:
                imported.add(name.removeprefix("__wrap_"))
    has_table = any(ENTRY_SECTION.fullmatch(section.name) for section in memory.file.sections)
    space = ElfSpace(memory)
    mentions = search(space, functions)
    host = with_registrations(host, space, mentions.only(is_runtime_function), imported, has_table=has_table)
    host = replace(host, sources=_sources(memory, space.wrappers))
    # With a registration unread, any stub could be the one that it is for.
    if host.problems:
        return host
    return replace(host, unregistered=tuple(unregistered(host, memory, space, mentions)))


def _sources(memory: ElfMemory, wrappers: Mapping[int, Wrapper]) -> dict[LookupScope, str]:
    """A wrapper is a local symbol, and each object's local symbols follow the name of its source file."""
    file = memory.file
    sections = {section.number for section in file.sections if section.name in WRAPPER_SECTIONS}
    found: dict[LookupScope, str] = {}
    for table in (t for t in memory.symbol_tables.values() if sections and t.section.sh_type == elf.SHT_SYMTAB):
        files = table.of_types(elf.STT_FILE)
        for at in (at for at in table.in_sections(sections) if files and files[0] < at < table.section.sh_info):
            symbol, source = table.symbol(at), table.symbol(files[bisect_left(files, at) - 1]).name
            wrapper = wrappers.get(memory.address_of(symbol))
            if source and symbol.type != elf.STT_SECTION and wrapper and not wrapper.is_device_link:
                found[wrapper.scope] = re.sub(_NVCC_TEMPORARY, r"\1.cu", source)
    return found
