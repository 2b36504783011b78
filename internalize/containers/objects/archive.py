"""`ar` archives: GNU, BSD, Microsoft and thin."""

from __future__ import annotations

import re
import struct
from collections import Counter
from collections.abc import Iterator

from ...base.names import decode
from ..budget import Budget
from ..format import Container, Part
from ..reader import Bytes, map_beside

MAGIC, THIN_MAGIC = b"!<arch>\n", b"!<thin>\n"
_HEADER_SIZE = 60
_NAME_END = re.compile(rb"/\n|\0")
_INDEX_WORD = {"/": ">I", "/SYM64/": ">Q"}


def members(data: Bytes, budget: Budget) -> Iterator[Part]:
    thin = data.head(8) == THIN_MAGIC
    if thin and data.origin.parts:
        raise data.error("a thin archive inside a container names files that cannot be found")
    long_names = data.slice(0, 0, "")
    seen: Counter[str] = Counter()
    at = len(MAGIC)
    while at < data.size:
        budget.count(data)
        raw, digits, mark = data.unpack("16s32x10s2s", at, "a member's header")
        if mark != b"`\n" or not digits.strip().isdigit():
            raise data.error(f"damaged: no archive member starts at offset {at:,}")
        name = decode(raw.rstrip(b" "))
        stored = not thin or name == "//" or name in _INDEX_WORD
        body = data.slice(at + _HEADER_SIZE, int(digits) if stored else 0, f"member {name}")
        at += _HEADER_SIZE + body.size + body.size % 2
        if name == "//":
            long_names = body
        elif name in _INDEX_WORD:
            seen[name] += 1
            if seen[name] == 1:  # Microsoft's librarian adds a second index, in a layout of its own.
                _check_index(body, _INDEX_WORD[name], data)
        else:
            name, body = _named(name, body, long_names)
            seen[name] += 1
            if name.startswith("__.SYMDEF"):
                _check_bsd_index(body, "Q" if "_64" in name else "I", data)
            else:
                label = name if seen[name] == 1 else f"{name} #{seen[name]}"
                yield Part(label, body if stored else map_beside(data, name), kind="member")


def _named(name: str, body: Bytes, long_names: Bytes) -> tuple[str, Bytes]:
    if name.startswith("#1/") and name[3:].isascii() and name[3:].isdigit():
        length = int(name[3:])
        return decode(body.read(0, length, "a member's name").rstrip(b"\0")), body.rest(length)
    if name.startswith("/") and name[1:].isascii() and name[1:].isdigit():
        rest = long_names.rest(int(name[1:]))
        return decode(rest.head(rest.search(_NAME_END))), body
    return name.removesuffix("/"), body


# An archive cut between two members is well formed. Only its index shows that some are gone.
def _check_index(index: Bytes, word: str, archive: Bytes) -> None:
    size = struct.calcsize(word)
    [count] = struct.unpack(word, index.read(0, size, "the symbol index"))
    offsets = struct.iter_unpack(word, index.read(size, count * size, "the symbol index"))
    archive.slice(max((offset for (offset,) in offsets), default=0), _HEADER_SIZE, "the last indexed member")


def _check_bsd_index(index: Bytes, word: str, archive: Bytes) -> None:
    size = struct.calcsize(word)
    [length] = index.unpack(word, 0, "the symbol index")
    pairs = index.records(word * 2, size, length // (2 * size), "the symbol index")
    archive.slice(max((offset for _, offset in pairs), default=0), _HEADER_SIZE, "the last indexed member")


CONTAINER = Container(lambda data: data.starts_with((MAGIC, THIN_MAGIC)), members, is_library=True)
