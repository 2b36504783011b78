"""ELF symbol tables, read by the column. A library can have half a million symbols, and few of them matter."""

from __future__ import annotations

import struct
from collections.abc import Container, Iterable, Sequence
from functools import cache, cached_property
from itertools import compress, count
from typing import NamedTuple

from ..reader import occurrences
from .elf import STB_LOCAL, Elf, Section, strings_at

_SHT_SYMTAB_SHNDX = 18
_SIZE = 24
_FEW_NAMES = 16
_HIDDEN_OR_INTERNAL = (1, 2)


def is_exported(binding: int, st_other: int) -> bool:
    return binding != STB_LOCAL and st_other & 3 not in _HIDDEN_OR_INTERNAL


class ElfSymbol(NamedTuple):
    name: str
    binding: int
    type: int
    st_other: int
    st_shndx: int
    st_value: int
    st_size: int

    @property
    def is_exported(self) -> bool:
        return is_exported(self.binding, self.st_other)


class SymbolTable:
    """A symbol is known by its number. Each `st_` attribute is one field of all the symbols."""

    def __init__(self, file: Elf, section: Section) -> None:
        self._file, self.section = file, section
        self.strings = file.contents(file.section_at(section.sh_link))
        self._rows = view = file.contents(section).view()[: section.sh_size // _SIZE * _SIZE]
        self.st_name, self.st_other, self.st_shndx = view.cast("I")[::6], view[5::_SIZE], view.cast("H")[3::12]
        self.st_value, self.st_size = view.cast("Q")[1::3], view.cast("Q")[2::3]

    @cached_property
    def st_info(self) -> bytes:
        return self._rows.tobytes()[4::_SIZE]  # Ten times as fast as taking every 24th byte of the view.

    def without_addresses(self) -> object:
        """Equal for two tables that differ only in their symbols' values and sizes."""
        return self._rows.cast("Q")[::3].tobytes(), self.strings.all()

    def has_type(self, *types: int) -> bytes:
        return self.st_info.translate(_is_among(types))

    def of_types(self, *types: int) -> list[int]:
        return list(compress(count(), self.has_type(*types)))

    def in_sections(self, sections: Container[int]) -> list[int]:
        return list(compress(count(), map(sections.__contains__, self.st_shndx)))

    def names(self, numbers: Iterable[int]) -> list[str]:
        return strings_at(self.strings, map(self.st_name.__getitem__, numbers))

    def symbol(self, number: int) -> ElfSymbol:
        name, info = self.strings.string(self.st_name[number], "a symbol's name"), self._rows[_SIZE * number + 4]
        rest = self.st_other, self._sections, self.st_value, self.st_size
        return ElfSymbol(name, info >> 4, info & 15, *[column[number] for column in rest])

    @cached_property
    def all(self) -> list[ElfSymbol]:
        bindings, types = [info >> 4 for info in self.st_info], [info & 15 for info in self.st_info]
        columns = bindings, types, self.st_other, self._sections, self.st_value, self.st_size
        return list(map(ElfSymbol._make, zip(strings_at(self.strings, self.st_name), *columns, strict=True)))

    @cached_property
    def _sections(self) -> Sequence[int]:
        """st_shndx cannot number 65,280 sections or more, and then another table does."""
        for extension in self._file.of_type(_SHT_SYMTAB_SHNDX):
            if extension.sh_link == self.section.number:
                wide = self._file.contents(extension).records("I", 0, len(self.st_name), "the section index table")
                return [number or narrow for (number,), narrow in zip(wide, self.st_shndx, strict=True)]
        return self.st_shndx

    def named(self, *words: str, not_before: bytes = b"") -> list[ElfSymbol]:
        """Those whose names hold one of `words`, and not just where `not_before` follows it. No other name is read."""
        starts, strings = set[int](), self.strings.view()
        for word in map(str.encode, words):
            for at in occurrences(strings, word):
                if not not_before or strings[at + len(word) : at + len(word) + len(not_before)] != not_before:
                    starts.update(range(self.strings.rfind(b"\0", at) + 1, at + 1))  # A name may be another's tail.
        if len(starts) > _FEW_NAMES:
            numbers = list(compress(count(), map(starts.__contains__, self.st_name)))
        else:
            places = (at for start in starts for at in occurrences(self._rows, struct.pack("<I", start)))
            numbers = sorted(at // _SIZE for at in places if at % _SIZE == 0)
        found = list(map(self.symbol, numbers))
        self.strings.release()
        return found


def symbol_tables(file: Elf, *sh_types: int) -> list[SymbolTable]:
    return [SymbolTable(file, section) for sh_type in sh_types for section in file.of_type(sh_type)]


def symbols_in(file: Elf, sh_type: int) -> list[ElfSymbol]:
    return [symbol for table in symbol_tables(file, sh_type) for symbol in table.all]


@cache
def _is_among(types: tuple[int, ...]) -> bytes:
    """For each st_info, whether it has one of these types."""
    return bytes(info & 15 in types for info in range(256))
