"""PTX, NVIDIA's assembly text."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from ..containers.format import ContainerContext
from ..containers.objects import elf
from ..containers.reader import Bytes
from ..facts.exemptions import Exempted, Exemption
from ..gpus.triples import NVPTX
from . import ptx_text
from .exports import Exports, SymbolKind
from .format import DeviceFormat

_START = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*+\.version\s", re.S)
_TARGET = re.compile(r"\.target\s+(\w+)")
_VERSION = re.compile(r"\.version\s+(\d{1,3}\.\d{1,3})")
_NAME = r"([A-Za-z_$%][\w$]*)"
_DECLARATION = re.compile(
    r"\.(?:(visible|weak|common|extern)\s+\.)?"
    rf"(?:(entry|func)\s*(?:\.attribute\([^;{{]*?\)\s*\)\s*)?(?:\([^()]*\)\s*)?{_NAME}"
    rf"|(?:global|const|tex)\s+((?:\.attribute\([^;{{)]*\)+\s*|\.\w+\s*|\d+\s+)*+){_NAME}([^;]*))"
)


def read(data: Bytes) -> Exports:
    text = ptx_text.top_level(data)
    target, version = _TARGET.search(text), _VERSION.search(text)
    if not target:
        raise data.error("truncated or damaged PTX: it has no .target")
    image = Exports("ptx", NVPTX, target[1], from_nvcc=b"NVIDIA NVVM" in data.head(200), finds_locals=True)
    image.version = version[1] if version else ""
    declared: Counter[str] = Counter()
    for linkage, keyword, function, kind_of_data, variable, rest, end in _declarations(text):
        if not end:
            raise data.error(f"truncated PTX: it ends inside {function or variable}")
        if linkage == "extern" or not (variable or end == "{"):
            declared[function or variable] += 1
            image.weak.update(filter(None, [variable]))
            continue
        kind: SymbolKind = "variable" if variable else "kernel" if keyword == "entry" else "function"
        image.add(function or variable, kind, exported=bool(linkage))
        if variable and (size := _size(kind_of_data, rest)) is not None:
            image.sizes[variable] = size
    for alias in re.findall(rf"\.alias\s+{_NAME}", text):
        image.add(alias, "function", exported=True)
    # ptxas objects to any mention of an undefined function, even in dead code, but not to its bare declaration.
    undefined = declared.keys() - image.names() - image.local.keys()
    built_in = set(filter(Exemption.CUDA_BUILT_IN.covers, undefined))
    image.exempted = [Exempted(Exemption.CUDA_BUILT_IN, name) for name in built_in]
    if undefined := undefined - built_in:
        mentions = ptx_text.mentions(data, undefined)
        image.undefined = {name for name in undefined if mentions[name] > declared[name]}
    return image


def _declarations(text: str) -> Iterator[tuple[str, ...]]:
    """The groups of `_DECLARATION`, and then `{` if a body follows, `;` if none does, or nothing at the text's end."""
    at = body = 0
    while match := _DECLARATION.search(text, at):
        at = match.end()
        if body < at:  # Parameters are most of the text, and `find` gets past them far sooner than a pattern.
            body = found if (found := text.find("{", at)) >= 0 else len(text)
        at = found if (found := text.find(";", at, body)) >= 0 else body
        yield *match.groups(""), text[at : at + 1]


@lru_cache(maxsize=256)
def _size(kind_of_data: str, rest: str) -> int | None:
    """From `.align 4 .v2 .b32` before a variable's name, and `[16]` after it."""
    bits, lanes = re.search(r"\.[bfsu](\d{1,3})\b", kind_of_data), re.search(r"\.v(\d)\b", kind_of_data)
    lengths = re.findall(r"\[(\d{0,18})\]", rest.partition("=")[0])
    if not bits or "" in lengths:
        return None
    return math.prod(map(int, lengths)) * int(lanes[1] if lanes else 1) * int(bits[1]) // 8


def _recognise(data: Bytes, _: ContainerContext) -> bool:
    return not data.starts_with(elf.MAGIC) and bool(_START.match(data.text_head()))


DEVICE = DeviceFormat(_recognise, read, "ptx")
