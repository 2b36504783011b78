"""A Windows host file's address space."""

from __future__ import annotations

import struct
from bisect import bisect_right

from ...containers.objects import coff
from ...containers.objects.coff import Coff, CoffSection, CoffSymbol
from ...containers.reader import Bytes
from ..memory import HostMemory
from ..tables import HostTable, is_table

_ADDR64, _REL32, _REL32_5 = 1, 4, 9
_IMPORTED = "__imp_"
_UNDEFINED = 0x7000_0000


class CoffMemory(HostMemory):
    """Every undefined symbol gets a made-up address."""

    def __init__(self, file: Coff) -> None:
        if file.machine != coff.AMD64:
            raise file.data.error(f"Windows host code for machine {file.machine:#x}: only x86-64 is read")
        super().__init__(file.data)
        self.file = file
        self.sections = sorted((s for s in file.sections if s.size and s.is_loaded), key=lambda s: s.address)
        self._starts = [section.address for section in self.sections]
        self.tables = [HostTable(s.name, s.address, file.contents(s)) for s in self.sections if is_table(s.name)]
        self.externals: dict[str, int] = {}
        self.got = {} if file.is_object else {slot: self._external(name) for slot, name in file.imports.items()}
        """The address in each slot of the import address table."""
        self._code = {s.address: self._relocated(s) for s in self.sections if file.is_object}

    def _external(self, name: str) -> int:
        return self.externals.setdefault(name, self.file.base + _UNDEFINED + 16 * len(self.externals))

    def address_of(self, symbol: CoffSymbol) -> int:
        if 0 < symbol.section <= len(self.file.sections):
            return self.file.sections[symbol.section - 1].address + symbol.value
        address = self._external(symbol.name)
        if symbol.name.startswith(_IMPORTED):
            self.got[address] = self._external(symbol.name.removeprefix(_IMPORTED))
        return address

    def section_of(self, address: int) -> CoffSection | None:
        at = bisect_right(self._starts, address) - 1
        return self.sections[at] if at >= 0 and address < self._starts[at] + self.sections[at].size else None

    def offset_of(self, address: int) -> int | None:
        section = self.section_of(address)
        return section.offset + address - section.address if section else None

    def at(self, address: int, what: str) -> Bytes:
        section = self.section_of(address)
        if section is None:
            raise self.data.error(f"damaged: {what} is at {address:#x}, outside the file")
        return self.file.contents(section).rest(address - section.address)

    def code(self, section: CoffSection) -> Bytes:
        return self._code.get(section.address) or self.file.contents(section)

    def _relocated(self, section: CoffSection) -> Bytes | None:
        """Records the pointers in an object's section. Returns its instructions, if it has any."""
        data = self.file.contents(section)
        code = bytearray(data.all() if section.is_code else b"")
        for offset, index, kind in self.file.relocations(section):
            if index not in self.file.symbols:
                raise data.error(f"damaged: {section.name} refers to symbol {index}, which does not exist")
            target, place = self.address_of(self.file.symbols[index]), section.address + offset
            if kind == _ADDR64:
                self._pointers[place] = target + data.unpack("q", offset, "a relocation")[0]
            elif _REL32 <= kind <= _REL32_5 and code:
                # The kinds after REL32 count the bytes between the field and the end of its instruction.
                distance = target + data.unpack("i", offset, "a relocation")[0] - (place + 4 + kind - _REL32)
                struct.pack_into("<I", code, offset, distance & 0xFFFFFFFF)
        return Bytes(bytes(code), data.origin) if code else None
