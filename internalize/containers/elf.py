"""Sections, symbols and relocations of 64-bit little-endian ELF.

Read here and not with pyelftools, which takes 25 times as long per symbol; one ROCm library has 350,000.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..names import decode
from .reader import Bytes

MAGIC = b"\x7fELF"
ET_REL = 1
EM_X86_64, EM_AARCH64, EM_CUDA, EM_AMDGPU = 62, 183, 190, 224
SHT_SYMTAB, SHT_RELA, SHT_NOTE, SHT_NOBITS, SHT_DYNSYM, SHT_INIT_ARRAY = 2, 4, 7, 8, 11, 14
SHF_ALLOC, SHF_EXECINSTR = 2, 4
STB_LOCAL, STB_WEAK = 0, 2
STT_OBJECT, STT_FUNC, STT_SECTION, STT_FILE = 1, 2, 3, 4
SHN_UNDEF, SHN_LORESERVE, SHN_XINDEX = 0, 0xFF00, 0xFFFF
_SHT_SYMTAB_SHNDX = 18
_new = tuple.__new__  # Half the cost of calling a NamedTuple class.
_SECTION = "IIQQQQIIQQ"
_STV_HIDDEN_OR_INTERNAL = (1, 2)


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
        return self.binding != STB_LOCAL and self.st_other & 3 not in _STV_HIDDEN_OR_INTERNAL


def is_supported(data: Bytes) -> bool:
    return data.head(6)[4:] == b"\x02\x01"


class Header(NamedTuple):
    e_type: int
    e_machine: int


def header(data: Bytes) -> Header:
    """Enough to recognise a file, without reading its sections. Zeros if it is not ELF."""
    return (
        Header(*data.unpack("HH", 16, "the ELF header"))
        if data.starts_with(MAGIC) and data.size >= 20
        else Header(0, 0)
    )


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
        rows = list(data.records(_SECTION, table, count or first[5], "the section header table"))
        names = first[6] if names == SHN_XINDEX else names
        if names >= len(rows):
            raise data.error(f"damaged: there is no section {names}")
        strings = self.contents(Section(names, "", *rows[names][1:]))
        self.sections = [
            _new(Section, (number, strings.string(row[0], "a section's name"), *row[1:]))
            for number, row in enumerate(rows)
        ]

    def section_at(self, number: int) -> Section:
        if number >= len(self.sections):
            raise self.data.error(f"damaged: there is no section {number}")
        return self.sections[number]

    def of_type(self, sh_type: int) -> list[Section]:
        return [section for section in self.sections if section.sh_type == sh_type]

    def contents(self, section: Section) -> Bytes:
        if section.sh_type == SHT_NOBITS:
            return self.data.slice(0, 0, "")
        return self.data.slice(section.sh_offset, section.sh_size, f"section {section.name or section.number}")

    def symbols(self, table: Section) -> list[ElfSymbol]:
        # Decoded once, a character for each byte, so that offsets hold.
        strings = self.contents(self.section_at(table.sh_link)).all().decode("latin-1")
        rows = self.contents(table).records("IBBHQQ", 0, table.sh_size // 24, "the symbol table")
        if not strings.endswith("\0"):
            raise self.data.error("damaged: a string table does not end")
        try:
            symbols = [
                _new(
                    ElfSymbol,
                    (strings[at : strings.index("\0", at)], info >> 4, info & 15, other, index, value, size),
                )
                for at, info, other, index, value, size in rows
            ]
        except ValueError:
            raise self.data.error("damaged: a symbol's name is outside the string table") from None
        if not strings.isascii():
            symbols = [s._replace(name=decode(s.name.encode("latin-1"))) for s in symbols]
        for extension in self.of_type(_SHT_SYMTAB_SHNDX):
            if extension.sh_link == table.number:
                indices = self.contents(extension).records("I", 0, len(symbols), "the section index table")
                symbols = [s._replace(st_shndx=i or s.st_shndx) for s, (i,) in zip(symbols, indices, strict=True)]
        return symbols

    def relocations(self, section: Section) -> Iterator[tuple[int, ...]]:
        """Each r_offset, type, symbol index and r_addend."""
        return self.contents(section).records("QIIq", 0, section.sh_size // 24, "the relocations")

    def notes(self) -> Iterator[tuple[bytes, int, bytes]]:
        """The owner, type and contents of each note."""
        for section in self.of_type(SHT_NOTE):
            data, at = self.contents(section), 0
            while at + 12 <= data.size:
                owner_size, size, kind = data.unpack("III", at, "a note")
                start = at + 12 + (owner_size + 3 & ~3)
                yield data.read(at + 12, owner_size, "a note").rstrip(b"\0"), kind, data.read(start, size, "a note")
                at = start + (size + 3 & ~3)
