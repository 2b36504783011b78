"""The needs in a host ELF file: its offload entries and its registration calls."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...containers import elf
from ...containers.elf import Elf, Section
from ...containers.format import blob_scope
from ...errors import InputError
from ...model import Need
from ...names import plural
from .. import entries
from ..entries import ENTRY_SECTION, REGISTER_FAT_BINARY, REGISTRATION, SYCL_REGISTER, Entry
from .memory import Memory

_SIGNS = (b"__hipRegister", b"__cudaRegister", SYCL_REGISTER.encode())
_OLD_ENTRY, _NEW_ENTRY = 32, 56


@dataclass
class HostLookups:
    needs: list[Need] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    sycl_descriptors: list[int] = field(default_factory=list)
    unpaired: int = 0
    """Registrations whose fat binary could not be told."""


def host_lookups(file: Elf) -> HostLookups | None:
    """None for a file that has nothing to do with offloading."""
    tables = file.of_type(elf.SHT_SYMTAB) + file.of_type(elf.SHT_DYNSYM)
    strings = [file.contents(file.section_at(table.sh_link)) for table in tables]
    registers = any(table.find(sign) >= 0 for table in strings for sign in _SIGNS)
    if not registers and not _has_entry_table(file):
        return None
    found, memory = HostLookups(), Memory(file)
    for section in memory.sections:
        if ENTRY_SECTION.fullmatch(section.name):
            _read_entries(found, memory, section)
    if registers:
        _read_calls(found, memory)
    return found


def _read_entries(found: HostLookups, memory: Memory, section: Section) -> None:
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
            found.needs.append(need._replace(scope=origin))


def _read_calls(found: HostLookups, memory: Memory) -> None:
    from .call_sites import CallFinder

    data = memory.file.data
    origin = str(data.origin)
    functions = {}
    imported = set()
    for symbol in memory.symbols:
        name = symbol.name.partition("@")[0]
        if REGISTRATION.fullmatch(name) or name in (*REGISTER_FAT_BINARY, SYCL_REGISTER):
            functions[memory.address_of(symbol)] = name
            if symbol.st_shndx == elf.SHN_UNDEF:
                imported.add(name)
    # With an entry table, the linker wrapper's loop makes these calls, and the table has the names.
    tabled = _has_entry_table(memory.file) and {need.language for need in found.needs} != {"openmp"}
    finder = CallFinder(memory, functions)
    sites = finder.find()
    unread = list(finder.unread)
    scopes = {wrapper: _scope(memory, wrapper) for wrapper in {site.fat_binary for site in sites}}
    for site in sites:
        if site.function == SYCL_REGISTER and site.first:
            found.sycl_descriptors.append(site.first)
        elif site.function in REGISTER_FAT_BINARY:
            continue
        elif site.function != SYCL_REGISTER and site.fourth and memory.section_of(site.fourth):
            need = entries.from_call(site.function, memory.string(site.fourth, "a registered name"), origin)
            found.needs.append(need._replace(scope=scopes[site.fat_binary]))
            found.unpaired += site.fat_binary is None
        elif site.function == SYCL_REGISTER or not tabled:
            unread.append(site.address)
    if unread:
        where = f"the first before {min(unread):#x}"
        found.problems.append(
            data.error(f"the arguments of {plural(len(unread), 'registration call')} ({where}) cannot be recovered")
        )
        return
    for name in sorted(imported - {site.function for site in sites}):
        found.problems.append(data.error(f"it imports {name}, but no call to it can be recovered"))


def _has_entry_table(file: Elf) -> bool:
    return any(ENTRY_SECTION.fullmatch(section.name) for section in file.sections)


def _scope(memory: Memory, wrapper: int | None) -> str:
    """The fat binary that a wrapper points to, or the whole file where that is linked in later."""
    origin = memory.file.data.origin
    address = memory.pointer(wrapper + 8, "a fat binary's wrapper") if wrapper and memory.section_of(wrapper) else 0
    section = memory.section_of(address)
    return blob_scope(origin, section.sh_offset + address - section.sh_addr) if section else str(origin)
