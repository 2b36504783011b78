"""Clang offload bundles, binary and text (clang/lib/Driver/OffloadBundler.cpp)."""

from __future__ import annotations

import re

from ..errors import InputError
from ..names import decode, encode
from .budget import Budget
from .reader import Bytes, Part, part_of

MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
TEXT_START = re.compile(r"^(?:;|//|#) __CLANG_OFFLOAD_BUNDLE____START__ (\S+)[ \t]*\n", re.M)

_PROCESSOR = re.compile(r"gfx\w|sm_\d|compute_\d")


def labelled(entry_id: str, data: Bytes | InputError) -> Part:
    """Reads `<kind>-<triple>-<target id>`. Older producers leave out the triple's fourth field."""
    kind, *fields = entry_id.split("-")
    split = 3 if len(fields) > 3 and _PROCESSOR.match(fields[3]) else 4
    triple, arch = "-".join(fields[:split]).rstrip("-"), "-".join(fields[split:])
    return Part(entry_id, data, triple, arch, kind.removesuffix("v4"), is_host=kind == "host")


def read_binary(data: Bytes, budget: Budget) -> tuple[list[Part], int]:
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


def read_text(text: str, data: Bytes) -> list[Part]:
    parts: list[Part] = []
    at = 0
    while start := TEXT_START.search(text, at):
        marker = start[0].rstrip().replace("START__", "END__", 1)
        end = text.find("\n" + marker, start.end() - 1)
        if end < 0:
            return [*parts, labelled(start[1], data.error("truncated: the entry has no end marker"))]
        part = labelled(start[1], Bytes(encode(text[start.end() : end]), data.origin))
        if not part.is_host or text[start.end() : end].strip():
            parts.append(part)
        at = end + 1 + len(marker)
    if text[at:].strip():
        parts.append(Part("the end", data.error("truncated or damaged: text follows the last entry")))
    return parts
