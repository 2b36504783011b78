"""Clang offload bundles in their text form, as `clang -S` writes them."""

from __future__ import annotations

import re

from ...base.names import encode
from ...base.textio import decode_text
from ..budget import Budget
from ..format import Container, Part
from ..reader import Bytes
from .bundle import labelled

_START = re.compile(r"^(?:;|//|#) __CLANG_OFFLOAD_BUNDLE____START__ (\S+)[ \t]*\n", re.M)


def entries(data: Bytes, budget: Budget) -> list[Part]:
    text = decode_text(data.all(), data.origin)
    parts: list[Part] = []
    at = 0
    while start := _START.search(text, at):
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


CONTAINER = Container(
    lambda data: bool(_START.match(data.text_head().lstrip())), entries, lambda _, place: place.as_scope()
)
