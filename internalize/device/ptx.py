"""PTX, NVIDIA's assembly text."""

from __future__ import annotations

import math
import re
from collections import Counter

from ..containers.reader import Bytes
from ..targets import NVPTX, NVPTX_SUPPLIED
from ..textio import decode_text
from .exports import Exports, SymbolKind
from .format import DeviceFormat

_START = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*+\.version\s", re.S)
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"[^"\n]*"', re.S)
_BRACE = re.compile(r"[{}]")
_TARGET = re.compile(r"\.target\s+(\w+)")
_VERSION = re.compile(r"\.version\s+(\d{1,3}\.\d{1,3})")
_NAME = r"([A-Za-z_$%][\w$]*)"
_DECLARATION = re.compile(
    r"(?:\.(visible|weak|common|extern)\s+)?"
    rf"(?:\.(entry|func)\s*(?:\.attribute\([^;{{]*?\)\s*\)\s*)?(?:\([^()]*\)\s*)?{_NAME}[^;{{]*"
    rf"|\.(?:global|const|tex)\s+((?:\.attribute\([^;{{)]*\)+\s*|\.\w+\s*|\d+\s+)*+){_NAME}([^;]*))([;{{]?)"
)
_WORD = re.compile(r"[\w$%]+")


def read(data: Bytes) -> Exports:
    code = _COMMENT_OR_STRING.sub(" ", decode_text(data.all().rstrip(b"\0"), data.origin))
    text = _top_level(code, data)
    target, version = _TARGET.search(text), _VERSION.search(text)
    if not target:
        raise data.error("truncated or damaged PTX: it has no .target")
    image = Exports("ptx", NVPTX, target[1], from_nvcc=b"NVIDIA NVVM" in data.head(200), finds_locals=True)
    image.version = version[1] if version else ""
    declared: Counter[str] = Counter()
    for linkage, keyword, function, kind_of_data, variable, rest, end in _DECLARATION.findall(text):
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
    undefined = {name for name in undefined if not NVPTX_SUPPLIED.fullmatch(name)}
    mentions = Counter(filter(undefined.__contains__, _WORD.findall(code))) if undefined else declared
    image.undefined = {name for name in undefined if mentions[name] > declared[name]}
    return image


def _size(kind_of_data: str, rest: str) -> int | None:
    """From `.align 4 .v2 .b32` before a variable's name, and `[16]` after it."""
    bits, lanes = re.search(r"\.[bfsu](\d{1,3})\b", kind_of_data), re.search(r"\.v(\d)\b", kind_of_data)
    lengths = re.findall(r"\[(\d{0,18})\]", rest.partition("=")[0])
    if not bits or "" in lengths:
        return None
    return math.prod(map(int, lengths)) * int(lanes[1] if lanes else 1) * int(bits[1]) // 8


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
