"""OffloadBinary, versions 1 to 3 (llvm/include/llvm/Object/OffloadBinary.h)."""

from __future__ import annotations

from ...base.names import decode
from ...model import Language
from ..budget import Budget
from ..format import Blob, Part
from ..reader import Bytes, part_of

MAGIC = b"\x10\xff\x10\xad"
# HIP is 3 in LLVM 19 and 4 in LLVM 22, with no change of version.
LANGUAGES: dict[int, Language] = {1: "openmp", 2: "cuda", 3: "hip", 4: "hip", 8: "sycl", 16: "openacc"}
_VERSIONS = (1, 2, 3)
_HEADER_SIZE, _HEADER_SIZE_3 = 32, 40
_METADATA_ONLY = 1


def read(data: Bytes, budget: Budget) -> tuple[list[Part], int]:
    version, size, table, count = data.unpack("IQQQ", 4, "the OffloadBinary's header")
    if version not in _VERSIONS:
        raise data.error(f"OffloadBinary of unknown version {version}")
    if size < _HEADER_SIZE:
        raise data.error(f"damaged: an OffloadBinary cannot be {size} bytes long")
    data = data.slice(0, size, "the OffloadBinary")
    if version == 3 and (inflated := data.unpack("Q", _HEADER_SIZE, "the OffloadBinary's header")[0]):
        data = _inflated(data, inflated, budget)
    parts = []
    entries = data.records("HHIQQQQ", table, 1 if version == 1 else count, "the OffloadBinary's entries")
    for _, kind, flags, strings_at, string_count, offset, length in entries:
        budget.count(data)
        if version > 1 and flags & _METADATA_ONLY:
            continue
        strings = _strings(data, version, strings_at, string_count, budget)
        triple, arch = (decode(strings[key].all()) if key in strings else "" for key in ("triple", "arch"))
        arch = "" if arch == "generic" else arch
        image = part_of(data, offset, length, "the image")
        kernels = _symbol_table(strings["symbols"]) if version > 1 and "symbols" in strings else ()
        name = "-".join(filter(None, (triple, arch))) or "image"
        parts.append(Part(name, image, triple, arch, LANGUAGES.get(kind, ""), kernels=kernels, driver="linker-wrapper"))
    return parts, size


def _inflated(data: Bytes, size: int, budget: Budget) -> Bytes:
    """All that follows the header is one stream, and the offsets in it count from the header's start."""
    if size <= _HEADER_SIZE_3:
        raise data.error(f"damaged: an OffloadBinary cannot inflate to {size} bytes")
    stream = data.rest(_HEADER_SIZE_3)
    body = budget.decompress(
        stream, "zstd" if stream.starts_with(b"\x28\xb5\x2f\xfd") else "zlib", size - _HEADER_SIZE_3
    )
    return Bytes(data.head(_HEADER_SIZE_3) + body.all(), data.origin)


def _strings(data: Bytes, version: int, offset: int, count: int, budget: Budget) -> dict[str, Bytes]:
    strings = {}
    for key, value, *length in data.records("QQ" if version == 1 else "QQQ", offset, count, "the string table"):
        budget.count(data)
        end = value + length[0] if length else data.find(b"\0", min(value, data.size))
        strings[data.string(key, "a key")] = data.slice(value, end - value, "a value")
    return strings


def _symbol_table(table: Bytes) -> tuple[str, ...]:
    """The kernel names that upstream SYCL stores with an image."""
    [count] = table.unpack("I", 0, "the symbol table")
    spans = table.records("II", 4, count, "the symbol table")
    return tuple(decode(table.read(offset, length, "a symbol's name")) for offset, length in spans)


def measure(data: Bytes) -> int:
    version, size, table = data.unpack("IQQ", 4, "")
    return size if version in _VERSIONS and table == (_HEADER_SIZE_3 if version == 3 else _HEADER_SIZE) else 0


CONTAINER = Blob(MAGIC, read, measure)
