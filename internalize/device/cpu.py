"""The images of offloading to the host's own processor, which the runtime opens with dlopen."""

from __future__ import annotations

from ..containers.objects import elf
from ..containers.objects.elf import Elf
from ..containers.objects.elf_symbols import symbol_tables
from ..containers.reader import Bytes
from .exports import Exports, SymbolKind
from .format import DeviceFormat

_ET_OPENCL_EXECUTABLE = 0xFF04
_TRIPLES = {elf.EM_X86_64: "x86_64-unknown-linux-gnu", elf.EM_AARCH64: "aarch64-unknown-linux-gnu"}


def read(data: Bytes) -> Exports:
    file = Elf(data)
    if (file.e_type, file.e_machine) == (_ET_OPENCL_EXECUTABLE, 0):
        raise data.error("Intel's patch token format cannot be read; build with -Xs '--format zebin'")
    if file.e_machine not in elf.CPU_MACHINES:
        raise data.error(f"device code for ELF machine {file.e_machine}, which is unknown")
    image = Exports("elf", _TRIPLES.get(file.e_machine, ""), "", file.e_type == elf.ET_REL)
    for table in symbol_tables(file, elf.SHT_SYMTAB, elf.SHT_DYNSYM):
        counts = image.relocatable or table.section.sh_type == elf.SHT_DYNSYM
        for symbol in table.all:
            known = symbol.st_shndx != elf.SHN_UNDEF and symbol.type in (elf.STT_FUNC, elf.STT_OBJECT)
            if known and (counts or not symbol.is_exported):
                kind: SymbolKind = "function" if symbol.type == elf.STT_FUNC else "variable"
                image.add(symbol.name, kind, exported=symbol.is_exported)
    return image


DEVICE = DeviceFormat(lambda data, place: place.role == "device" and data.starts_with(elf.MAGIC), read, "so", "o")
