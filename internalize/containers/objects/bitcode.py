"""Bitcode files, which may be padded or hold several modules. llvmlite reads only one module, with no padding."""

from __future__ import annotations

from ..budget import Budget
from ..format import Blob, Part
from ..reader import Bytes

MAGIC = b"BC\xc0\xde"
_MODULE, _IDENTIFICATION, _STRING_TABLE = 8, 13, 23
_ENTER_SUBBLOCK = 1


def modules(data: Bytes, budget: Budget) -> tuple[list[Part], int]:
    """Each module as a file of its own, and where the last block ends."""
    found: list[list[Bytes]] = []
    waiting = 0  # The first module that has no string table yet.
    at = start = len(MAGIC)
    while at < data.size and data.rest(at).head(1)[0] & 3 == _ENTER_SUBBLOCK and data.skip_padding(at) < data.size:
        budget.count(data)
        header, words = data.unpack("II", at, "a bitcode block's header")
        block = data.slice(at, 8 + 4 * words, "a bitcode block")
        kind = header >> 2 & 0xFF
        if kind == _MODULE:
            found.append([data.slice(start, at + block.size - start, "a module")])
        elif kind == _STRING_TABLE:
            for blocks in found[waiting:]:
                blocks.append(block)
            waiting = len(found)
        at += block.size
        if kind != _IDENTIFICATION:
            start = at
    # Bitcode from before LLVM 5 has no string table. If a newer module lacks its own, LLVM says so.
    if not found or start != at or (waiting < len(found) and len(found) > 1):
        raise data.error("truncated or damaged bitcode: a module or its string table is missing")
    if len(found) == 1:
        return [Part("", data.slice(0, at, "the bitcode"), kind="module")], at
    files = (Bytes(MAGIC + b"".join(block.all() for block in blocks), data.origin) for blocks in found)
    return [Part(f"module {number}", file, kind="module") for number, file in enumerate(files, 1)], at


CONTAINER = Blob(MAGIC, modules)
