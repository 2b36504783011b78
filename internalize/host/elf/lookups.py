"""The needs in a host ELF file: its offload entries and its registration calls."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...containers import elf
from ...containers.elf import Elf, Section
from ...containers.format import relocatable_scope
from ...model import Need
from .. import entries
from ..entries import ENTRY_SECTION, SYCL_REGISTER, Entry
from ..format import HostCode
from .memory import Memory
from .space import WRAPPER_SECTIONS, ElfSpace

_SIGNS = (b"__hipRegister", b"__cudaRegister", SYCL_REGISTER.encode(), b"__device_stub_")
_OLD_ENTRY, _NEW_ENTRY = 32, 56


def with_lookups(host: HostCode, file: Elf) -> HostCode:
    tables = file.of_type(elf.SHT_SYMTAB) + file.of_type(elf.SHT_DYNSYM)
    strings = [file.contents(file.section_at(table.sh_link)) for table in tables]
    registers = any(section.name in WRAPPER_SECTIONS and section.sh_size for section in file.sections)
    registers = registers or any(table.find(sign) >= 0 for table in strings for sign in _SIGNS)
    if not registers and not _has_entry_table(file):
        return host
    memory = Memory(file)
    tables = [section for section in memory.sections if ENTRY_SECTION.fullmatch(section.name)]
    listed = [pair for table in tables for pair in _entries(memory, table)]
    host = replace(
        host,
        offloads=True,
        needs=tuple(need for need, _ in listed),
        handles={address: need.symbol for need, address in listed if need.kind == "kernel"},
        by_clang=any(table.find(b"__cuda_module_ctor") >= 0 for table in strings),
    )
    return _with_calls(host, memory) if registers else host


def _entries(memory: Memory, section: Section) -> Iterator[tuple[Need, int]]:
    """Each need, and its host address."""
    data = memory.file.contents(section)
    origin = str(data.origin)
    # The first word cannot tell the layouts apart here: before relocation it is zero in both.
    is_old = entries.has_old_layout(section.name) and data.head(10) != bytes(8) + b"\1\0"
    step = _OLD_ENTRY if is_old else _NEW_ENTRY
    if data.size % step:
        raise data.error(f"damaged: {section.name} does not hold whole entries of {step} bytes")
    for at in range(0, data.size, step):
        if is_old:
            kind, (size, flags) = 0, data.unpack("QI", at + 16, "an offload entry")
        else:
            kind, flags, size = data.unpack("HI16xQ", at + 10, "an offload entry")
        pointer = memory.pointer(section.sh_addr + at + (8 if is_old else 24), "an offload entry")
        if not pointer and not any(data.read(at, step, "an offload entry")):
            continue  # Padding.
        entry = Entry(memory.string(pointer, "an offload entry's name"), size, flags, kind)
        if need := entries.from_entry(entry, section.name, origin):
            # `clang -r` has already done its own device link. It puts a suffix on its table's name.
            is_apart = need.language == "openmp" and not section.name.endswith("_entries")
            address = memory.pointer(section.sh_addr + at + (0 if is_old else 16), "an offload entry")
            yield need._replace(scope=relocatable_scope(data.origin) if is_apart else origin), address


def _with_calls(host: HostCode, memory: Memory) -> HostCode:
    from ..calls.registrations import is_runtime_function, with_registrations
    from .launches import unregistered

    functions, imported = {}, set()
    for symbol in memory.symbols:
        name = symbol.name.partition("@")[0]
        if is_runtime_function(name.removeprefix("__wrap_")):
            functions[memory.address_of(symbol)] = name.removeprefix("__wrap_")
            if symbol.st_shndx == elf.SHN_UNDEF:
                imported.add(name.removeprefix("__wrap_"))
    tabled = _has_entry_table(memory.file) and {need.language for need in host.needs} != {"openmp"}
    space = ElfSpace(memory)
    host = with_registrations(host, space, functions, imported, tabled=tabled)
    # With a registration unread, any stub could be the one that it is for.
    return host if host.problems else replace(host, unregistered=tuple(unregistered(host, memory, space)))


def _has_entry_table(file: Elf) -> bool:
    return any(ENTRY_SECTION.fullmatch(section.name) for section in file.sections)
