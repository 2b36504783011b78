"""The header that LLVM puts before bitcode for Apple targets."""

from __future__ import annotations

from ..budget import Budget
from ..format import Blob, Part
from ..reader import Bytes


def unwrap(data: Bytes, budget: Budget) -> tuple[list[Part], int]:
    offset, size = data.unpack("II", 8, "the bitcode wrapper")
    if offset < 20:
        raise data.error(f"damaged: a bitcode wrapper cannot hold data at offset {offset}")
    return [Part("", data.slice(offset, size, "the wrapped bitcode"))], offset + size


CONTAINER = Blob(b"\xde\xc0\x17\x0b", unwrap)
