"""A host ELF file's address space."""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from operator import mul

from ...containers.objects import elf
from ...containers.objects.elf import Elf, Section
from ...containers.objects.elf_symbols import ElfSymbol, symbol_tables
from ...containers.reader import Bytes
from ..memory import HostMemory
from ..tables import HostTable, is_table
from .relative import RelativeRelocations

_ABSOLUTE = {elf.EM_X86_64: (1, 6, 7), elf.EM_AARCH64: (257, 1025, 1026)}  # 64, GLOB_DAT, JUMP_SLOT
_RELATIVE = {elf.EM_X86_64: 8, elf.EM_AARCH64: 1027}
_X86_64, _X86_PC32, _X86_32, _X86_GOTPCREL = 1, (2, 4), (10, 11), (9, 41, 42)
_X86_GOTOFF64, _X86_GOT64, _X86_GOTPC64 = (25, 31), (27, 30), 29  # The large code model.
_A64_MOVW_SHIFT = {263: 0, 264: 0, 265: 16, 266: 16, 267: 32, 268: 32, 269: 48}
_A64_ADR, _A64_GOT_LITERAL = 274, 309
_A64_PAGE, _A64_BRANCH, _A64_GOT = (275, 276, 311), (282, 283), (311, 312)
_A64_LOW12_SHIFT = {277: 0, 286: 3, 312: 3}
_SHT_ANDROID_RELA, _SHT_CREL = 0x60000002, 0x40000014
_FIRST_ADDRESS, _PAGE = 0x10000, 0x1000


class ElfMemory(HostMemory):
    """An object file's sections get made-up addresses, and so does every undefined symbol."""

    def __init__(self, file: Elf) -> None:
        if file.e_machine not in _RELATIVE:
            raise file.data.error(f"host code for ELF machine {file.e_machine}: only x86-64 and AArch64 are read")
        if file.of_type(_SHT_CREL) or file.of_type(_SHT_ANDROID_RELA):
            raise file.data.error("its relocations are packed (CREL), which cannot be read")
        super().__init__(file.data)
        self.file = file
        self.is_object = file.e_type == elf.ET_REL
        loaded = [s for s in file.sections if s.sh_flags & elf.SHF_ALLOC and s.sh_size]
        if self.is_object:
            address = _FIRST_ADDRESS
            for at, section in enumerate(loaded):
                loaded[at] = section._replace(sh_addr=address)
                address += min(section.sh_size, file.data.size) + 16 & ~15
        self._by_number = {section.number: section for section in loaded}
        self.sections = sorted((s for s in loaded if s.sh_type != elf.SHT_NOBITS), key=lambda s: s.sh_addr)
        self._starts = [section.sh_addr for section in self.sections]
        ends = (s.sh_addr + min(s.sh_size, file.data.size) for s in loaded)
        self._undefined = max(ends, default=_FIRST_ADDRESS) + 0x2000 & ~0xFFF
        self.symbol_tables = {t.section.number: t for t in symbol_tables(file, elf.SHT_SYMTAB, elf.SHT_DYNSYM)}
        self._relative: list[RelativeRelocations] = []
        self._relocated_pages: set[int] = set()
        self._externals: dict[str, int] = {}
        self._code: dict[int, Bytes] = {}
        self.got: dict[int, int] = {}
        """The address in each slot of the global offset table."""
        self._relocate_data()

    @cached_property
    def symbols(self) -> list[ElfSymbol]:
        return [symbol for table in self.symbol_tables.values() for symbol in table.all]

    def symbols_named(self, *words: str, not_before: bytes = b"") -> Iterator[ElfSymbol]:
        return (s for table in self.symbol_tables.values() for s in table.named(*words, not_before=not_before))

    def pointer(self, address: int, what: str) -> int:
        if (page := address & -_PAGE) not in self._relocated_pages:
            self._relocated_pages.add(page)
            for table in self._relative:
                found = table.between(page, page + _PAGE - 1)
                self._pointers.update({at: found[at] for at in found if at not in self._pointers})
        return super().pointer(address, what)

    def holds_pointer(self, address: int) -> bool:
        section = self.section_of(address)
        return section is not None and address + 8 <= section.sh_addr + section.sh_size

    def function_addresses(self) -> list[int]:
        if self.is_object:
            return [self.address_of(s) for s in self.symbols if s.type == elf.STT_FUNC and s.st_shndx]
        found: list[int] = []
        for table in self.symbol_tables.values():
            found += compress(table.st_value, map(mul, table.has_type(elf.STT_FUNC), table.st_shndx))
        return found

    def address_of(self, symbol: ElfSymbol) -> int:
        if symbol.st_shndx == elf.SHN_UNDEF:
            # .symtab spells an import with its version, and .dynsym without.
            name = symbol.name.partition("@")[0]
            return self._externals.setdefault(name, self._undefined + 16 * len(self._externals))
        section = self._by_number.get(symbol.st_shndx) if self.is_object else None
        return symbol.st_value + (section.sh_addr if section else 0)

    def section_of(self, address: int) -> Section | None:
        at = bisect_right(self._starts, address) - 1
        return self.sections[at] if at >= 0 and address < self._starts[at] + self.sections[at].sh_size else None

    @cached_property
    def tables(self) -> list[HostTable]:
        return [HostTable(s.name, s.sh_addr, self.file.contents(s)) for s in self.sections if is_table(s.name)]

    def offset_of(self, address: int) -> int | None:
        section = self.section_of(address)
        return section.sh_offset + address - section.sh_addr if section else None

    def at(self, address: int, what: str) -> Bytes:
        section = self.section_of(address)
        if section is None:
            raise self.file.data.error(f"damaged: {what} is at {address:#x}, outside the file")
        return self.file.contents(section).rest(address - section.sh_addr)

    def code(self, section: Section) -> Bytes:
        """A section's instructions, with an object file's relocations applied."""
        if section.number not in self._code:
            data = self.file.contents(section)
            if tables := self._relocations.get(section.number) if self.is_object else None:
                patched = bytearray(data.all())
                for table in tables:
                    for offset, kind, index, addend in self.file.relocations(table):
                        if offset + 4 <= len(patched):
                            self._patch(patched, section, offset, kind, self._target(table, index), addend)
                data = Bytes(bytes(patched), data.origin)
            self._code[section.number] = data
        return self._code[section.number]

    @cached_property
    def _relocations(self) -> dict[int, list[Section]]:
        tables: dict[int, list[Section]] = {}
        for table in self.file.of_type(elf.SHT_RELA):
            tables.setdefault(table.sh_info, []).append(table)
        return tables

    def _target(self, table: Section, index: int) -> int:
        symbols = self.symbol_tables.get(table.sh_link)
        if symbols is None or index >= len(symbols.st_name):
            raise self.file.data.error(f"damaged: {table.name} refers to symbol {index}, which does not exist")
        return self.address_of(symbols.all[index])

    def _relocate_data(self) -> None:
        absolute, relative = _ABSOLUTE[self.file.e_machine], _RELATIVE[self.file.e_machine]
        for table in self.file.of_type(elf.SHT_RELA):
            if self.is_object and table.sh_info not in self._by_number:
                continue
            base = self._by_number[table.sh_info].sh_addr if self.is_object else 0
            if leading := RelativeRelocations(self.file.contents(table), relative):
                self._relative.append(leading)
            for offset, kind, index, addend in self.file.relocations(table, len(leading)):
                if kind == relative:
                    self._pointers[offset] = addend
                elif kind in absolute:
                    self._pointers[base + offset] = self._target(table, index) + addend
        for section in self.sections:
            if section.name in (".got", ".got.plt"):
                slots = range(section.sh_addr, section.sh_addr + self.file.contents(section).size - 7, 8)
                self.got.update((slot, self.pointer(slot, "a GOT slot")) for slot in slots)

    def _got_slot(self, target: int) -> int:
        slot = self._externals.setdefault(f"\0{target}", self._undefined + 16 * len(self._externals))
        self.got[slot] = target
        return slot

    def _patch(self, code: bytearray, section: Section, offset: int, kind: int, target: int, addend: int) -> None:
        place = section.sh_addr + offset
        [word] = struct.unpack_from("<I", code, offset)
        if self.file.e_machine == elf.EM_X86_64:
            if kind in (_X86_64, _X86_GOTPC64, *_X86_GOTOFF64, *_X86_GOT64) and offset + 8 <= len(code):
                # Any address can serve as the GOT's, so it is taken to be zero.
                target = self._got_slot(target) if kind in _X86_GOT64 else target
                word = (-place if kind == _X86_GOTPC64 else target) + addend
                struct.pack_into("<I", code, offset + 4, word >> 32 & 0xFFFFFFFF)
            elif kind in _X86_GOTPCREL:
                word = self._got_slot(target) + addend - place
            elif kind in _X86_PC32 or kind in _X86_32:
                word = target + addend - (place if kind in _X86_PC32 else 0)
        else:
            target = self._got_slot(target + addend) if kind in (*_A64_GOT, _A64_GOT_LITERAL) else target + addend
            if kind in _A64_PAGE or kind == _A64_ADR:
                steps = target - place if kind == _A64_ADR else (target >> 12) - (place >> 12)
                word = word & 0x9F00001F | (steps & 3) << 29 | (steps >> 2 & 0x7FFFF) << 5
            elif kind == _A64_GOT_LITERAL:
                word = word & 0xFF00001F | (target - place >> 2 & 0x7FFFF) << 5
            elif kind in _A64_MOVW_SHIFT:
                word = word & 0xFFE0001F | (target >> _A64_MOVW_SHIFT[kind] & 0xFFFF) << 5
            elif kind in _A64_BRANCH:
                word = word & 0xFC000000 | target - place >> 2 & 0x3FFFFFF
            elif kind in _A64_LOW12_SHIFT:
                word = word & ~(0xFFF << 10) | (target & 0xFFF) >> _A64_LOW12_SHIFT[kind] << 10
        struct.pack_into("<I", code, offset, word & 0xFFFFFFFF)
