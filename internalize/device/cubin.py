"""NVIDIA's cubins, which are ELF files."""

from __future__ import annotations

from ..containers import elf
from ..containers.elf import Elf
from ..containers.reader import Bytes
from ..targets import NVPTX
from .exports import Exports, SymbolKind
from .format import DeviceFormat

_STO_CUDA_ENTRY = 0x10
_STT_CUDA_DATA = (10, 11, 12, 13)  # texture, surface, sampler, and a relocatable cubin's variables


def read(data: Bytes) -> Exports:
    file = Elf(data)
    number = file.e_flags >> 8 & 0xFF if file.abi_version >= 8 else file.e_flags & 0xFF
    image = Exports(
        "cubin", NVPTX, f"sm_{number}", file.e_type == elf.ET_REL, from_nvcc=True, finds_registered_locals=True
    )
    tables = file.of_type(elf.SHT_SYMTAB)
    if not tables:
        raise file.data.error("this cubin has no symbol table")
    kind: SymbolKind
    for symbol in file.symbols(tables[0]):
        if symbol.type == elf.STT_FUNC:
            kind = "kernel" if symbol.st_other & _STO_CUDA_ENTRY else "function"
        elif symbol.type == elf.STT_OBJECT or symbol.type in _STT_CUDA_DATA:
            kind = "variable"
        else:
            continue
        if symbol.st_shndx == elf.SHN_UNDEF:
            image.undefined.add(symbol.name)
        else:
            image.add(symbol.name, kind, exported=symbol.binding != elf.STB_LOCAL)
    return image


DEVICE = DeviceFormat(lambda data, _: elf.header(data).e_machine == elf.EM_CUDA, read, "cubin")
