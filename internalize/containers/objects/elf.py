"""Sections, notes and relocations of 64-bit little-endian ELF.

Read here and not with pyelftools, which takes 25 times as long per symbol; one ROCm library has 350,000.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from ...base.names import decode
from ..reader import Bytes, occurrences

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
_new = tuple.__new__  # Half the cost of calling a NamedTuple class.
_SECTION = "IIQQQQIIQQ"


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


def strings_at(table: Bytes, offsets: Iterable[int]) -> list[str]:
    end = (text := str(table.view(), "latin-1")).index
    try:
        found = [text[at : end("\0", at)] for at in offsets]
    except ValueError:
        raise table.error("truncated or damaged: a name is outside its string table") from None
    return found if text.isascii() else [decode(name.encode("latin-1")) for name in found]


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
        names = strings_at(self._names, (row[0] for row in rows))
        return [_new(Section, (number, names[number], *row[1:])) for number, row in enumerate(rows)]

    def _row(self, number: int) -> tuple[int, ...]:
        if number >= self._count:
            raise self.data.error(f"damaged: there is no section {number}")
        return struct.unpack_from("<" + _SECTION, self._headers, 64 * number)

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
        numbers = occurrences(self._headers[4::64], bytes([sh_type & 0xFF]))
        return [self.section_at(number) for number in numbers if self._row(number)[1] == sh_type]

    def contents(self, section: Section) -> Bytes:
        if section.sh_type == SHT_NOBITS:
            return self.data.slice(0, 0, "")
        return self.data.slice(section.sh_offset, section.sh_size, f"section {section.name or section.number}")

    def relocations(self, section: Section, first: int = 0) -> Iterator[tuple[int, ...]]:
        """Each r_offset, type, symbol index and r_addend."""
        return self.contents(section).records("QIIq", 24 * first, section.sh_size // 24 - first, "the relocations")

    def notes(self, prefix: str = "") -> Iterator[tuple[bytes, int, bytes]]:
        """The owner, type and contents of each note in the sections whose names start with `prefix`."""
        for section in (section for section in self.of_type(SHT_NOTE) if section.name.startswith(prefix)):
            data, at = self.contents(section), 0
            while at + 12 <= data.size:
                owner_size, size, kind = data.unpack("III", at, "a note")
                start = at + 12 + (owner_size + 3 & ~3)
                yield data.read(at + 12, owner_size, "a note").rstrip(b"\0"), kind, data.read(start, size, "a note")
                at = start + (size + 3 & ~3)
