"""PTX, NVIDIA's assembly text."""

from __future__ import annotations

import re

from ..containers.reader import Bytes
from ..targets import NVPTX
from ..textio import decode_text
from .exports import Exports, SymbolKind
from .format import DeviceFormat

_START = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*+\.version\s", re.S)
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.S)
_BRACE = re.compile(r"[{}]")
_TARGET = re.compile(r"\.target\s+(\w+)")
_NAME = r"([A-Za-z_$%][\w$]*)"
_DECLARATION = re.compile(
    r"(?:\.(visible|weak|common|extern)\s+)?"
    rf"(?:\.(entry|func)\s*(?:\.attribute\([^;{{]*?\)\s*\)\s*)?(?:\([^()]*\)\s*)?{_NAME}[^;{{]*"
    rf"|\.(?:global|const|tex)\s+(?:\.attribute\([^;{{)]*\)+\s*|\.\w+\s*|\d+\s+)*+{_NAME}[^;]*)([;{{]?)"
)


def read(data: Bytes) -> Exports:
    text = _top_level(_COMMENT_OR_STRING.sub(" ", decode_text(data.all().rstrip(b"\0"), data.origin)), data)
    target = _TARGET.search(text)
    if not target:
        raise data.error("truncated or damaged PTX: it has no .target")
    image = Exports("ptx", NVPTX, target[1], from_nvcc=b"NVIDIA NVVM" in data.head(200), finds_registered_locals=True)
    for linkage, keyword, function, variable, end in _DECLARATION.findall(text):
        if not end:
            raise data.error(f"truncated PTX: it ends inside {function or variable}")
        if linkage == "extern":
            image.undefined.add(function or variable)
        elif variable or end == "{":
            kind: SymbolKind = "variable" if variable else "kernel" if keyword == "entry" else "function"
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


DEVICE = DeviceFormat(lambda data, _: bool(_START.match(data.text_head())), read, "ptx")
