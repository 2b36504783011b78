"""Sections, symbols and relocations of 64-bit little-endian ELF.

Read here and not with pyelftools, which takes 25 times as long per symbol; one ROCm library has 350,000.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import compress, repeat
from typing import Literal, NamedTuple

from ...base.names import decode
from ..reader import Bytes

MAGIC = b"\x7fELF"
ET_REL = 1
EM_X86_64, EM_AARCH64, EM_CUDA, EM_AMDGPU = 62, 183, 190, 224
# x86, SPARC, MIPS, PowerPC, s390, Arm, x86-64, AArch64, RISC-V, BPF, VE and LoongArch.
CPU_MACHINES = frozenset({3, 2, 43, 8, 20, 21, 22, 40, EM_X86_64, EM_AARCH64, 243, 247, 251, 258})
EM_INTELGT = 205
GPU_MACHINES = frozenset({EM_CUDA, EM_AMDGPU, EM_INTELGT})
SHT_PROGBITS, SHT_STRTAB = 1, 3
SHT_SYMTAB, SHT_RELA, SHT_NOTE, SHT_NOBITS, SHT_DYNSYM, SHT_INIT_ARRAY = 2, 4, 7, 8, 11, 14
SHF_WRITE, SHF_ALLOC, SHF_EXECINSTR = 1, 2, 4
STB_LOCAL, STB_WEAK = 0, 2
STT_OBJECT, STT_FUNC, STT_SECTION, STT_FILE = 1, 2, 3, 4
SHN_UNDEF, SHN_LORESERVE, SHN_XINDEX = 0, 0xFF00, 0xFFFF
_SHT_SYMTAB_SHNDX = 18
_new = tuple.__new__  # Half the cost of calling a NamedTuple class.
_SECTION, _SYMBOL = "IIQQQQIIQQ", struct.Struct("<IBBHQQ")
STV_HIDDEN_OR_INTERNAL = (1, 2)


class Section(NamedTuple):
    number: int
    name: str
    sh_type: int
    sh_flags: int
    sh_addr: int
    sh_offset: int
    sh_size: int
    sh_link: int
    sh_info: int
    sh_addralign: int
    sh_entsize: int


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
        return self.binding != STB_LOCAL and self.st_other & 3 not in STV_HIDDEN_OR_INTERNAL


@cache
def _is_among(types: frozenset[int]) -> bytes:
    """For each st_info, whether it has one of these types."""
    return bytes(info & 15 in types for info in range(256))


def is_supported(data: Bytes) -> bool:
    return data.head(6)[4:] == b"\x02\x01"


def is_readable(data: Bytes) -> bool:
    """A file that is too short to say counts as readable, so that its damage is reported."""
    return data.size < 64 or (is_supported(data) and data.unpack("Q", 40, "")[0] != 0)


class Header(NamedTuple):
    e_type: int
    e_machine: int


def header(data: Bytes) -> Header:
    """Enough to recognise a file of any class and byte order. Zeros if it is not ELF."""
    head = data.head(20)
    if len(head) < 20 or not head.startswith(MAGIC):
        return Header(0, 0)
    return Header(*struct.unpack_from(">HH" if head[5] == 2 else "<HH", head, 16))


class Elf:
    def __init__(self, data: Bytes) -> None:
        self.data = data
        fields = data.unpack("8xB7xHH4x16xQI6xHHH", 0, "the ELF header")
        if not is_supported(data):
            raise data.error("only 64-bit little-endian ELF can be read")
        self.abi_version, self.e_type, self.e_machine, table, self.e_flags, entry_size, count, names = fields
        if not table:
            raise data.error("this ELF file has no section headers, so its device code cannot be found")
        if entry_size != 64:
            raise data.error(f"damaged: an ELF section header cannot be {entry_size} bytes long")
        # With 65,280 sections or more, the first header holds the real numbers.
        first = data.unpack(_SECTION, table, "the section header table")
        self._count = count or first[5]
        self._headers = data.read(table, 64 * self._count, "the section header table")
        names = first[6] if names == SHN_XINDEX else names
        self._names = self.contents(Section(names, "", *self._row(names)[1:]))

    @cached_property
    def sections(self) -> list[Section]:
        rows = list(struct.iter_unpack("<" + _SECTION, self._headers))
        names = self._strings(self._names, rows)
        return [_new(Section, (number, names[number], *row[1:])) for number, row in enumerate(rows)]

    def _row(self, number: int) -> tuple[int, ...]:
        if number >= self._count:
            raise self.data.error(f"damaged: there is no section {number}")
        return struct.unpack_from("<" + _SECTION, self._headers, 64 * number)

    def _strings(self, table: Bytes, rows: Iterable[tuple[int, ...]]) -> list[str]:
        raw = table.all()
        try:
            if raw.isascii():
                end = (text := raw.decode("ascii")).index
                return [text[row[0] : end("\0", row[0])] for row in rows]
            return [decode(raw[row[0] : raw.index(b"\0", row[0])]) for row in rows]
        except ValueError:
            raise self.data.error("truncated or damaged: a name is outside its string table") from None

    def names_of(self, table: Section, rows: Iterable[tuple[int, ...]]) -> list[str]:
        return self._strings(self.contents(self.section_at(table.sh_link)), rows)

    def rows_of(self, table: Section) -> Iterator[tuple[int, ...]]:
        """Each st_name, st_info, st_other, st_shndx, st_value and st_size, for readers that need no objects."""
        return self.contents(table).records("IBBHQQ", 0, table.sh_size // 24, "the symbol table")

    def column(self, table: Section, kind: Literal["B", "H", "I"], offset: int) -> memoryview:
        """One field of every symbol, with no object made for any."""
        view = self.contents(table).view()[: table.sh_size // 24 * 24].cast(kind)
        return view[offset // view.itemsize :: 24 // view.itemsize]

    def rows_where(self, table: Section, wanted: Iterable[object]) -> list[tuple[int, ...]]:
        view = self.contents(table).view()
        return list(map(_SYMBOL.unpack_from, repeat(view), compress(range(0, table.sh_size - 23, 24), wanted)))

    def rows_of_types(self, table: Section, types: frozenset[int]) -> list[tuple[int, ...]]:
        """Code that was written in assembly has a symbol for every label."""
        wanted = self.column(table, "B", 4).tobytes().translate(_is_among(types))
        is_sparse = wanted.count(1) < len(wanted) // 2
        return self.rows_where(table, wanted) if is_sparse else list(compress(self.rows_of(table), wanted))

    @property
    def is_debug_file(self) -> bool:
        """`objcopy --only-keep-debug` keeps every section header, and empties the code and data."""
        code = [section for section in self.sections if section.sh_flags & SHF_EXECINSTR and section.sh_size]
        return bool(code) and all(section.sh_type == SHT_NOBITS for section in code)

    def section_at(self, number: int) -> Section:
        row = self._row(number)
        return Section(number, self._names.string(row[0], "a section's name"), *row[1:])

    def of_type(self, sh_type: int) -> list[Section]:
        """A cubin has thousands of sections, so only those whose type has the right low byte are unpacked."""
        numbers = (match.start() for match in re.finditer(re.escape(bytes([sh_type & 0xFF])), self._headers[4::64]))
        return [self.section_at(number) for number in numbers if self._row(number)[1] == sh_type]

    def contents(self, section: Section) -> Bytes:
        if section.sh_type == SHT_NOBITS:
            return self.data.slice(0, 0, "")
        return self.data.slice(section.sh_offset, section.sh_size, f"section {section.name or section.number}")

    def symbols_named(self, table: Section, words: Sequence[str], not_before: bytes = b"") -> list[ElfSymbol]:
        """Those whose names hold one of `words`. The string table is searched, so no other name is read.

        To save more time, it may leave out those where `not_before` follows the word.
        """
        if self.of_type(_SHT_SYMTAB_SHNDX):
            return [s for s in self.symbols(table) if any(word in s.name for word in words)]
        names = self.contents(self.section_at(table.sh_link))
        starts = set[int]()
        for word in words:
            for at in names.occurrences(word.encode(), not_before):  # A name may be the tail of another.
                starts.update(range(names.rfind(b"\0", at) + 1, at + 1))
        rows = self.rows_where(table, map(starts.__contains__, self.column(table, "I", 0))) if starts else []
        found = [
            ElfSymbol(names.string(at, "a symbol's name"), info >> 4, info & 15, *rest) for at, info, *rest in rows
        ]
        names.release()
        return found

    def symbols(self, table: Section) -> list[ElfSymbol]:
        rows = list(self.rows_of(table))
        symbols = [
            _new(ElfSymbol, (name, info >> 4, info & 15, other, index, value, size))
            for name, (_, info, other, index, value, size) in zip(self.names_of(table, rows), rows, strict=True)
        ]
        for extension in self.of_type(_SHT_SYMTAB_SHNDX):
            if extension.sh_link == table.number:
                indices = self.contents(extension).records("I", 0, len(symbols), "the section index table")
                symbols = [s._replace(st_shndx=i or s.st_shndx) for s, (i,) in zip(symbols, indices, strict=True)]
        return symbols

    def relocations(self, section: Section) -> Iterator[tuple[int, ...]]:
        """Each r_offset, type, symbol index and r_addend."""
        return self.contents(section).records("QIIq", 0, section.sh_size // 24, "the relocations")

    def notes(self, prefix: str = "") -> Iterator[tuple[bytes, int, bytes]]:
        """The owner, type and contents of each note in the sections whose names start with `prefix`."""
        for section in (section for section in self.of_type(SHT_NOTE) if section.name.startswith(prefix)):
            data, at = self.contents(section), 0
            while at + 12 <= data.size:
                owner_size, size, kind = data.unpack("III", at, "a note")
                start = at + 12 + (owner_size + 3 & ~3)
                yield data.read(at + 12, owner_size, "a note").rstrip(b"\0"), kind, data.read(start, size, "a note")
                at = start + (size + 3 & ~3)
