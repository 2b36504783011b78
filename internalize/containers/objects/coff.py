"""The headers of Windows files: PE programs and libraries through pefile, and COFF objects, which it cannot read."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ...base.names import decode
from ..reader import Bytes
from .sections import BUNDLE_SECTION, DEVICE_SECTIONS, KPACK_SECTION, WRAPPER_SECTIONS

AMD64 = 0x8664
_OBJECT_MACHINES = (b"\x64\x86", b"\x64\xaa")  # x86-64 and ARM64
_ANONYMOUS, _BIG_OBJECT = b"\0\0\xff\xff", bytes.fromhex("c7a1bad1eebaa94baf20faf66aa4dcb8")
_UNINITIALIZED, _LINKER_ONLY, _MANY_RELOCATIONS, _DISCARDABLE = 0x80, 0xA00, 0x1000000, 0x2000000
_EXECUTE, _WRITE = 0x20000000, 0x80000000
_IMPORTS, _EXCEPTIONS, _DELAYED_IMPORTS = 1, 3, 13
_ENTRIES = ("llvm_offload_entries", *(f"{kind}_offloading_entries" for kind in ("omp", "cuda", "hip")))
# A linker keeps eight characters of a section's name.
_FULL_NAMES = {name[:8]: name for name in (*DEVICE_SECTIONS, *WRAPPER_SECTIONS, *_ENTRIES, BUNDLE_SECTION + "sycl-")}
_FULL_NAMES[".kpackrf"] = KPACK_SECTION
_FIRST_ADDRESS = 0x10000


class CoffSection(NamedTuple):
    name: str
    address: int
    """Made up in an object."""
    offset: int
    size: int
    """Of the part that is in the file."""
    flags: int
    relocations: int = 0
    relocation_count: int = 0

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _EXECUTE)

    @property
    def is_writable(self) -> bool:
        return bool(self.flags & _WRITE)

    @property
    def is_loaded(self) -> bool:
        return not self.flags & (_LINKER_ONLY | _DISCARDABLE)


class CoffSymbol(NamedTuple):
    name: str
    value: int
    section: int
    """Counted from 1. It is 0 if the symbol is undefined."""
    is_function: bool
    is_external: bool


def is_image(data: Bytes) -> bool:
    if not data.starts_with(b"MZ") or data.size < 64:
        return False
    [at] = data.unpack("I", 60, "")
    return data.find(b"PE\0\0", at, at + 4) >= 0


def is_object(data: Bytes) -> bool:
    head = data.head(28)
    if head.startswith(_ANONYMOUS):
        return head[12:] == _BIG_OBJECT
    # An object has no magic number. It has no optional header, and its first section has a name.
    return head[:2] in _OBJECT_MACHINES and head[16:18] == bytes(2) and head[20:21] in (b".", b"/", b"_")


def is_import(data: Bytes) -> bool:
    """A member of an import library, which is named after its DLL and holds one name."""
    return data.starts_with(_ANONYMOUS + bytes(2))


class _Sliced:
    """Gives pefile the few pieces that it asks for, so that a huge library is never copied."""

    def __init__(self, data: Bytes) -> None:
        self._data = data

    def __len__(self) -> int:
        return self._data.size

    def __getitem__(self, where: slice) -> bytes:
        start, stop, _ = where.indices(self._data.size)
        return self._data.read(start, max(stop - start, 0), "")


class Coff:
    def __init__(self, data: Bytes) -> None:
        self.data = data
        self.is_object = not is_image(data)
        self.base = 0
        self.sections = list(self._object_sections() if self.is_object else self._image_sections())
        for section in self.sections:
            self.contents(section)  # Nothing else would notice that the file has been cut short.

    def contents(self, section: CoffSection) -> Bytes:
        return self.data.slice(section.offset if section.size else 0, section.size, f"section {section.name}")

    def _image_sections(self) -> Iterator[CoffSection]:
        import pefile

        try:
            self._image: Any = pefile.PE(data=_Sliced(self.data), fast_load=True)
        except pefile.PEFormatError as error:
            raise self.data.error(f"truncated or damaged PE file: {error.value}") from None
        self.machine, self.base = self._image.FILE_HEADER.Machine, self._image.OPTIONAL_HEADER.ImageBase
        if len(self._image.sections) != self._image.FILE_HEADER.NumberOfSections:
            raise self.data.error("truncated or damaged PE file: its section table cannot be read")
        self._symbols = self._image.FILE_HEADER.PointerToSymbolTable, self._image.FILE_HEADER.NumberOfSymbols, 18
        for s in self._image.sections:
            name, size = self._section_name(s.Name), min(s.SizeOfRawData, s.Misc_VirtualSize or s.SizeOfRawData)
            address = self.base + s.VirtualAddress
            self.data.slice(s.PointerToRawData if size else 0, size and s.SizeOfRawData, f"section {name}")
            yield CoffSection(_FULL_NAMES.get(name, name), address, s.PointerToRawData, size, s.Characteristics)

    def _object_sections(self) -> Iterator[CoffSection]:
        is_big = self.data.starts_with(_ANONYMOUS)
        layout, table = ("6xH36xIII", 56) if is_big else ("HH4xII", 20)
        self.machine, count, symbols, symbol_count = self.data.unpack(layout, 0, "the COFF header")
        self._symbols = symbols, symbol_count, 20 if is_big else 18
        address = _FIRST_ADDRESS
        for raw, size, offset, *relocations, flags in self.data.records("8s8xIII4xH2xI", table, count, "the sections"):
            # The linker sorts sections by what follows the $, and drops that.
            name = self._section_name(raw).partition("$")[0]
            yield CoffSection(name, address, offset, 0 if flags & _UNINITIALIZED else size, flags, *relocations)
            address += min(size, self.data.size) + 16 & ~15

    def _section_name(self, raw: bytes) -> str:
        name = raw.rstrip(b"\0")
        return self._long_name(int(name[1:])) if name[:1] == b"/" and name[1:].isdigit() else decode(name)

    def _long_name(self, offset: int) -> str:
        start, count, size = self._symbols
        return self.data.string(start + count * size + offset, "a name")

    @cached_property
    def symbols(self) -> dict[int, CoffSymbol]:
        """By index. A symbol may be followed by auxiliary records, which have indices too."""
        start, count, size = self._symbols
        rows = self.data.records("8sIiHBB" if size == 20 else "8sIHHBB", start, count, "the symbol table")
        symbols, following = {}, 0
        for index, (raw, value, section, kind, storage, auxiliary) in enumerate(rows):
            if index >= following:
                is_long = raw[:4] == bytes(4)
                name = self._long_name(int.from_bytes(raw[4:], "little")) if is_long else decode(raw.rstrip(b"\0"))
                symbols[index] = CoffSymbol(name, value, section, kind == 0x20, storage == 2)
                following = index + 1 + auxiliary
        return symbols

    def relocations(self, section: CoffSection) -> Iterator[tuple[int, ...]]:
        """Each offset, symbol index and type."""
        at, count = section.relocations, section.relocation_count
        if section.flags & _MANY_RELOCATIONS:
            at, count = at + 10, self.data.unpack("I", at, "the relocations")[0] - 1
        return self.data.records("IIH", at, count, "the relocations")

    @cached_property
    def imports(self) -> dict[int, str]:
        """The name in each slot of an image's import address table."""
        self._image.parse_data_directories([_IMPORTS, _DELAYED_IMPORTS])
        libraries = (getattr(self._image, f"DIRECTORY_ENTRY_{kind}", ()) for kind in ("IMPORT", "DELAY_IMPORT"))
        return {i.address: decode(i.name) for kind in libraries for library in kind for i in library.imports if i.name}

    def unwind_table(self) -> tuple[int, int]:
        """The address and size of an image's table of functions."""
        found = self._image.OPTIONAL_HEADER.DATA_DIRECTORY[_EXCEPTIONS : _EXCEPTIONS + 1]
        return (self.base + found[0].VirtualAddress, found[0].Size) if found else (0, 0)
