"""NVIDIA's cubins, which are ELF files."""

from __future__ import annotations

import re
import sys

from ..containers.objects import elf
from ..containers.objects.elf import Elf
from ..containers.objects.elf_symbols import SymbolTable, symbol_tables
from ..containers.reader import Bytes
from ..gpus.triples import NVPTX
from .exports import Exports, SymbolKind
from .format import DeviceFormat

_STO_CUDA_ENTRY, _EF_CUDA_ACCELERATORS = 0x10, 0x800
_STT_CUDA_DATA = (10, 11, 12, 13)  # texture, surface, sampler, and a relocatable cubin's variables


def read(data: Bytes) -> Exports:
    file = Elf(data)
    number = file.e_flags >> 8 & 0xFF if file.abi_version >= 8 else file.e_flags & 0xFF
    image = Exports("cubin", NVPTX, f"sm_{number}", file.e_type == elf.ET_REL, from_nvcc=True, finds_locals=True)
    _add_toolkit(image, file)
    tables = symbol_tables(file, elf.SHT_SYMTAB)
    if not tables:
        raise file.data.error("this cubin has no symbol table")
    _add_symbols(image, tables[0])
    return image


def _add_symbols(image: Exports, table: SymbolTable) -> None:
    numbers = table.of_types(elf.STT_FUNC, elf.STT_OBJECT, *_STT_CUDA_DATA)
    infos, others, sections, sizes = table.st_info, table.st_other, table.st_shndx, table.st_size
    for at, name in zip(numbers, map(sys.intern, table.names(numbers)), strict=True):
        if not sections[at]:
            image.undefined.add(name)
            continue
        kind: SymbolKind = "kernel" if others[at] & _STO_CUDA_ENTRY else "function"
        if infos[at] & 15 != elf.STT_FUNC:
            kind, image.sizes[name] = "variable", sizes[at]
        if infos[at] >> 4 == elf.STB_LOCAL:
            image.local[name] = kind
        else:
            image.add(name, kind, exported=True)


def _add_toolkit(image: Exports, file: Elf) -> None:
    """The header has the toolkit and the suffix up to CUDA 12, and a note has them for later GPUs and toolkits."""
    [number] = file.data.unpack("I", 20, "the ELF header")
    if file.abi_version < 8:
        image.version = f"{number // 10}.{number % 10}" if number >= 10 else ""
        image.arch += "a" if file.e_flags & _EF_CUDA_ACCELERATORS else ""
    else:
        said = b"".join(contents for *_, contents in file.notes(".note.nv.tkinfo")).decode("latin-1")
        image.version = max(re.findall(r"release (\d+\.\d+)", said), key=float, default="")
        image.arch += "".join(re.findall(rf"-arch {image.arch}([af])\b", said)[:1])
    image.compiler = image.version and f"CUDA {image.version}"


DEVICE = DeviceFormat(lambda data, _: elf.header(data).e_machine == elf.EM_CUDA, read, "cubin")
