"""The little of the bitstream that is handled without LLVM: where function bodies are, and who wrote it."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from ..containers.reader import occurrences

_MODULE, _FUNCTION, _SYMTAB = 8, 12, 25
_WORD = struct.Struct("<I")
_BLOCK = struct.Struct("<II")
_ENTER_SUBBLOCK, _UNABBREVIATED = 1, 3
_DECLARE_BLOCKS, _UNREACHABLE = 1, 15
_STUB_SIZE = 8
# After the module's last block come at most its hash record and the end mark.
_LONGEST_MODULE_TAIL = 64
_IDENTIFICATION_ABBREVIATION = 27  # The bits that define it, at the start of the block.
# llvm/Object/IRSymtab.h: where the header gives the range of symbols, and the flags that end each symbol.
_SYMBOLS, _SYMBOL = struct.Struct("<28xII"), struct.Struct("<20xI")
_HIDDEN, _UNDEFINED, _GLOBAL = 1 << 0, 1 << 3, 1 << 10
_CHAR6 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"


class Body(NamedTuple):
    start: int
    size: int
    stub: bytes
    """A body that is only `unreachable`."""


def find_bodies(bitcode: bytes) -> list[Body]:
    """One for each defined function, in the module's order. Empty where the layout is unfamiliar."""
    try:
        start, end, width = _block(_MODULE, bitcode)
        return _function_blocks(bitcode, start, end, width)
    except struct.error:
        return []


def without(bodies: Iterable[Body], bitcode: bytes) -> bytes:
    """LLVM seeks to each body and stops at its end mark, so replacing the first words is enough. They come in order."""
    pieces: list[bytes | memoryview] = []
    view, at = memoryview(bitcode), 0
    for start, _, stub in bodies:
        pieces += view[at:start], stub
        at = start + len(stub)
    return b"".join([*pieces, view[at:]])


def likely_exported(bodies: Sequence[Body], bitcode: bytes) -> list[Body]:
    """A guess from the linker's symbol table, which lists functions first. It is optional, and may be out of step."""
    try:
        table = _block(_SYMTAB, bitcode)[0] + 8  # After the abbreviation, and the length of the blob.
        offset, count = _SYMBOLS.unpack_from(bitcode, table)
        symbols = _SYMBOL.iter_unpack(bitcode[table + offset : table + offset + count * _SYMBOL.size])
    except struct.error:
        return []
    defined = (flags for (flags,) in symbols if not flags & _UNDEFINED)
    return [body for body, flags in zip(bodies, defined, strict=False) if flags & (_GLOBAL | _HIDDEN) == _GLOBAL]


def _block(kind: int, bitcode: bytes) -> tuple[int, int, int]:
    """Where a top-level block's contents start and end, and its abbreviation width."""
    at = 4
    while True:
        header, words = _BLOCK.unpack_from(bitcode, at)
        if header >> 2 & 0xFF == kind:
            return at + 8, at + 8 + 4 * words, header >> 10 & 0xF
        at += 8 + 4 * words


def _function_blocks(bitcode: bytes, start: int, end: int, width: int) -> list[Body]:
    """Finds the bodies without decoding the records before them.

    They follow one another, word-aligned, so the first is the earliest header from which the
    block lengths lead to the end of the module.
    """
    dead_ends: set[int] = set()
    for inner in (5, 4):  # The abbreviation width in a body: 5 since LLVM 21.
        header = _WORD.pack(_ENTER_SUBBLOCK | _FUNCTION << width | inner << width + 8)
        for at in occurrences(bitcode, header, start, end):
            if at % 4 == 0 and (bodies := _follow(bitcode, at, end, width, dead_ends)):
                return bodies
    return []


def _follow(bitcode: bytes, at: int, end: int, width: int, dead_ends: set[int]) -> list[Body]:
    bodies, mask, unpack = [], (1 << width) - 1, _BLOCK.unpack_from
    while at + 8 <= end and at not in dead_ends:
        dead_ends.add(at)
        header, words = unpack(bitcode, at)
        if header & mask != _ENTER_SUBBLOCK or header >> width + 12:
            break
        if header >> width & 0xFF == _FUNCTION:
            if 4 * words < _STUB_SIZE:
                return []
            bodies.append(tuple.__new__(Body, (at + 8, 4 * words, _stub(header >> width + 8))))
        at += 8 + 4 * words
    return bodies if 0 < end - at <= _LONGEST_MODULE_TAIL else []


@cache
def _stub(width: int) -> bytes:
    fields = (
        (_UNABBREVIATED, width), (_DECLARE_BLOCKS, 6), (1, 6), (1, 6),
        (_UNABBREVIATED, width), (_UNREACHABLE, 6), (0, 6),
        (0, width),
    )  # fmt: skip
    bits = used = 0
    for value, size in fields:
        bits |= value << used
        used += size
    return bits.to_bytes(_STUB_SIZE, "little")


def writer_release(bitcode: bytes) -> int | None:
    """The major version in the identification block, which holds a string such as LLVM23.1.3."""
    bits = int.from_bytes(bitcode[12:44], "little") >> _IDENTIFICATION_ABBREVIATION
    # The abbreviation's id takes 5 bits and the length 6. Each character then takes 6.
    text = "".join(_CHAR6[bits >> 11 + 6 * at & 63] for at in range(7)) if bits & 31 == 4 else ""
    match = re.match(r"LLVM(\d+)\.", text)
    return int(match[1]) if match else None
