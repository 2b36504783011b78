"""OffloadBinary, versions 1 and 2 (llvm/include/llvm/Object/OffloadBinary.h)."""

from __future__ import annotations

from ...base.names import decode
from ...model import Language
from ..budget import Budget
from ..format import Blob, Part
from ..reader import Bytes, part_of

MAGIC = b"\x10\xff\x10\xad"
# HIP is 3 in LLVM 19 and 4 in LLVM 22, with no change of version.
LANGUAGES: dict[int, Language] = {1: "openmp", 2: "cuda", 3: "hip", 4: "hip", 8: "sycl", 16: "openacc"}
_HEADER_SIZE = 32
_METADATA_ONLY = 1


def read(data: Bytes, budget: Budget) -> tuple[list[Part], int]:
    version, size, table, count = data.unpack("IQQQ", 4, "the OffloadBinary's header")
    if version not in (1, 2):
        raise data.error(f"OffloadBinary of unknown version {version}")
    if size < _HEADER_SIZE:
        raise data.error(f"damaged: an OffloadBinary cannot be {size} bytes long")
    data = data.slice(0, size, "the OffloadBinary")
    parts = []
    entries = data.records("HHIQQQQ", table, 1 if version == 1 else count, "the OffloadBinary's entries")
    for _, kind, flags, strings_at, string_count, offset, length in entries:
        budget.count(data)
        if version == 2 and flags & _METADATA_ONLY:
            continue
        strings = _strings(data, version, strings_at, string_count, budget)
        triple, arch = (decode(strings[key].all()) if key in strings else "" for key in ("triple", "arch"))
        arch = "" if arch == "generic" else arch
        image = part_of(data, offset, length, "the image")
        kernels = _symbol_table(strings["symbols"]) if version == 2 and "symbols" in strings else ()
        name = "-".join(filter(None, (triple, arch))) or "image"
        parts.append(Part(name, image, triple, arch, LANGUAGES.get(kind, ""), kernels=kernels, driver="linker-wrapper"))
    return parts, size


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
    return size if version in (1, 2) and table == _HEADER_SIZE else 0


CONTAINER = Blob(MAGIC, read, measure)
