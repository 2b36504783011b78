"""NVIDIA fat binaries. There is no public specification: the fields are as nvcc 13 writes them."""

from __future__ import annotations

import struct
from functools import partial

from ...gpus.triples import NVPTX
from ..budget import Budget
from ..format import Blob, Part
from ..reader import Bytes

MAGIC = b"\x50\xed\x55\xba"
LTO_ENTRY = b"\0LTO entry\0"
"""Our own mark, which tells the entry from the other kinds of code."""
_KINDS = {1: "ptx", 2: "cubin", 8: "lto"}
_LZ4, _ZSTD = 0x2000, 0x8000
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_HEADER_SIZE, _ENTRY_SIZE = 16, 64
_LZ4_BEST_RATIO = 256


def read(data: Bytes, budget: Budget) -> tuple[list[Part], int]:
    version, header, size = data.unpack("HHQ", 4, "the fatbin's header")
    if version != 1 or header < _HEADER_SIZE:
        raise data.error(f"fatbin of unknown version {version} or header size {header}")
    entries = data.slice(header, size, "the fatbin")
    parts = []
    at = 0
    while at < size:
        budget.count(data)
        kind, start, length, packed, sm, flags, full = entries.unpack("H2xIQI8xI8xQ8xQ", at, "a fatbin entry")
        if start < _ENTRY_SIZE:
            raise data.error(f"damaged: a fatbin entry's header cannot be {start} bytes long")
        payload = entries.slice(at + start, length, "a fatbin entry")
        entry, at = entries.slice(at, start + length, "a fatbin entry"), at + start + length
        arch = f"sm_{sm}" + "".join(suffix for flag, suffix in _SUFFIXES.items() if flags & flag)
        format = _KINDS.get(kind, "unknown")
        contents = (
            partial(_as_lto_ir, entry)
            if format == "lto"
            else partial(_contents, payload, kind, flags, packed, full, budget)
        )
        parts.append(
            Part(f"{format} {arch}", contents, NVPTX, arch, "cuda", format=format, is_zstd=bool(flags & _ZSTD))
        )
    return parts, header + size


def _as_lto_ir(entry: Bytes) -> Bytes:
    """Only nvJitLink can unpack such an entry, so it keeps its header."""
    return Bytes(LTO_ENTRY + entry.all(), entry.origin)


def with_header(entry: bytes) -> bytes:
    return MAGIC + struct.pack("<HHQ", 1, _HEADER_SIZE, len(entry)) + entry


def _contents(payload: Bytes, kind: int, flags: int, packed: int, size: int, budget: Budget) -> Bytes:
    if kind not in _KINDS:
        raise payload.error(f"a fatbin entry of kind {kind} is opaque and cannot be checked")
    if flags & _ZSTD:
        payload = budget.decompress(payload.slice(0, packed, "the compressed data"), "zstd", size)
    elif flags & _LZ4:
        payload = _lz4(payload.slice(0, packed, "the compressed data"), size, budget)
    if _KINDS[kind] == "ptx" and (end := payload.find(b"\0")) >= 0:
        return payload.slice(0, end, "the PTX")
    return payload


def _lz4(block: Bytes, size: int, budget: Budget) -> Bytes:
    import lz4.block

    budget.reserve(block, size)
    try:
        if size > block.size * _LZ4_BEST_RATIO:
            raise ValueError(f"{block.size:,} bytes cannot hold {size:,}")
        return Bytes(lz4.block.decompress(block.all(), uncompressed_size=size), block.origin)
    except (lz4.block.LZ4BlockError, ValueError, OverflowError) as error:
        raise block.error(f"damaged LZ4 data: {error}") from None


def measure(data: Bytes) -> int:
    version, header, size, _, mark = data.unpack("HHQHH", 4, "")
    return header + size if (version, header, mark) == (1, _HEADER_SIZE, 0x101) else 0


CONTAINER = Blob(MAGIC, read, measure)
