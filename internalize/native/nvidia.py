"""cubin and PTX. Local symbols are kept apart: they resolve only where the host registers them."""

from __future__ import annotations

import re

from ..containers import elf
from ..containers.elf import Elf
from ..containers.reader import Bytes
from ..textio import decode_text
from .image import NativeImage

_TRIPLE = "nvptx64-nvidia-cuda"
_STO_CUDA_ENTRY = 0x10
_STT_CUDA_DATA = (10, 11, 12, 13)  # texture, surface, sampler, and a relocatable cubin's variables

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.S)
_BRACE = re.compile(r"[{}]")
_TARGET = re.compile(r"\.target\s+(\w+)")
_NAME = r"([A-Za-z_$%][\w$]*)"
_DECLARATION = re.compile(
    r"(?:\.(visible|weak|common|extern)\s+)?"
    rf"(?:\.(entry|func)\s*(?:\.attribute\([^;{{]*?\)\s*\)\s*)?(?:\([^()]*\)\s*)?{_NAME}[^;{{]*"
    rf"|\.(?:global|const|tex)\s+(?:\.attribute\([^;{{)]*\)+\s*|\.\w+\s*|\d+\s+)*+{_NAME}[^;]*)([;{{]?)"
)


def read_cubin(file: Elf) -> NativeImage:
    number = file.e_flags >> 8 & 0xFF if file.abi_version >= 8 else file.e_flags & 0xFF
    image = NativeImage("cubin", _TRIPLE, f"sm_{number}", file.e_type == elf.ET_REL, from_nvcc=True)
    tables = file.of_type(elf.SHT_SYMTAB)
    if not tables:
        raise file.data.error("this cubin has no symbol table")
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


def read_ptx(data: Bytes) -> NativeImage:
    text = _top_level(_COMMENT_OR_STRING.sub(" ", decode_text(data.all().rstrip(b"\0"), data.origin)), data)
    target = _TARGET.search(text)
    if not target:
        raise data.error("truncated or damaged PTX: it has no .target")
    image = NativeImage("ptx", _TRIPLE, target[1], from_nvcc=b"NVIDIA NVVM" in data.head(200))
    for linkage, keyword, function, variable, end in _DECLARATION.findall(text):
        if not end:
            raise data.error(f"truncated PTX: it ends inside {function or variable}")
        if linkage == "extern":
            image.undefined.add(function or variable)
        elif variable or end == "{":
            kind = "variable" if variable else "kernel" if keyword == "entry" else "function"
            image.add(function or variable, kind, exported=bool(linkage))
    for alias in re.findall(rf"\.alias\s+{_NAME}", text):
        image.add(alias, "function", exported=True)
    return image


def _top_level(text: str, data: Bytes) -> str:
    """The text with every body and initializer emptied."""
    kept = []
    depth = start = 0
    for brace in _BRACE.finditer(text):
        depth += 1 if brace[0] == "{" else -1
        if depth < 0:
            break
        if depth == 1 and brace[0] == "{":
            kept.append(text[start : brace.end()])
        elif depth == 0:
            start = brace.start()
    if depth:
        raise data.error("truncated or damaged PTX: its braces do not match")
    return "".join(kept) + text[start:]
