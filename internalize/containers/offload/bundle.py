"""Clang offload bundles in their binary form (clang/lib/Driver/OffloadBundler.cpp)."""

from __future__ import annotations

import re

from ...base.names import decode
from ...errors import InputError
from ...model import Language
from ..budget import Budget
from ..format import Blob, Part
from ..reader import Bytes, part_of

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"

_LANGUAGES: dict[str, Language] = {"hip": "hip", "hipv4": "hip", "openmp": "openmp", "cuda": "cuda", "sycl": "sycl"}
_ENTRY_ID = re.compile(rb"(?:host|hip|hipv4|openmp|cuda|sycl)-")
_PROCESSOR = re.compile(r"gfx\w|sm_\d|compute_\d")


def labelled(entry_id: str, data: Bytes | InputError) -> Part:
    """Reads `<kind>-<triple>-<target id>`. Older producers leave out the triple's fourth field."""
    kind, *fields = entry_id.split("-")
    split = 3 if len(fields) > 3 and _PROCESSOR.match(fields[3]) else 4
    triple, arch = "-".join(fields[:split]).rstrip("-"), "-".join(fields[split:])
    return Part(entry_id, data, triple, arch, _LANGUAGES.get(kind, ""), is_host=kind == "host")


def read(data: Bytes, budget: Budget) -> tuple[list[Part], int]:
    """The entries, and the bundle's size, which the format does not store."""
    [count] = data.unpack("Q", len(MAGIC), "the bundle's entry count")
    at = len(MAGIC) + 8
    data.slice(at, count * 24, "the bundle's entry table")
    budget.count(data, count)
    parts = []
    end = 0
    for _ in range(count):
        offset, size, length = data.unpack("QQQ", at, "a bundle entry")
        entry_id = decode(data.read(at + 24, length, "a bundle entry's id"))
        at += 24 + length
        end = max(end, offset + size)
        part = labelled(entry_id, part_of(data, offset, size, "the image"))
        if size or not part.is_host:
            parts.append(part)
    return parts, min(max(end, at), data.size)


def measure(data: Bytes) -> int:
    [count] = data.unpack("Q", len(MAGIC), "")
    if not 0 < count < 4096 or not _ENTRY_ID.match(data.head(80), len(MAGIC) + 32):
        return 0
    at, end = len(MAGIC) + 8, 0
    for _ in range(count):
        offset, size, length = data.unpack("QQQ", at, "")
        at += 24 + length
        end = max(end, at, offset + size)
    return end


CONTAINER = Blob(MAGIC, read, measure)
