"""Finds device code in ordinary data: a host file's data sections, or a file of an unknown format.

Programs that use the driver API keep their code this way, and so does GCC. A magic number alone proves nothing, since
every compiler holds a copy of it, so each candidate's header has to make sense too.
"""

from __future__ import annotations

import re
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from operator import attrgetter

from ..errors import InputError, attempt
from . import CONTAINERS
from .budget import Budget
from .format import Blob, Part
from .objects import elf, spirv
from .objects.sections import Stored
from .reader import Bytes, occurrences, part_of

_WINDOW, _OVERLAP = 1 << 20, 32
_PTX_START = re.compile(rb"\.version[ \t]+\d+\.\d+\s+(?://[^\n]*\s+)*\.target[ \t]+(?:sm|compute)_\d")
_NOT_TEXT = re.compile(rb"[^\t\n\r -~]")
_COMMENTS = re.compile(rb"\A(?:\s|//[^\n]*+)*+")
_GZIP, _PEEKED = b"\x1f\x8b\x08", 4096
_SHORTEST = 32
_OFFSET = attrgetter("offset")


def _gpu_elf(data: Bytes) -> int:
    if not elf.is_supported(data) or elf.header(data).e_machine not in elf.GPU_MACHINES:
        return 0
    segments, sections, segment_count, section_count = data.unpack("QQ8xH2xH", 32, "")
    end = max(segments + 56 * segment_count, sections + 64 * section_count)
    rows = data.records("4xI16xQQ24x", sections, section_count, "")
    return int(max([end, *(offset + size for kind, offset, size in rows if kind != elf.SHT_NOBITS)]))


def _ptx(data: Bytes) -> int:
    """A compiler's template for the first lines of PTX has no kernel, and is no image."""
    size = data.search(_NOT_TEXT) if _PTX_START.match(data.head(512)) else 0
    return size if data.find(b".entry", 0, size) >= 0 else 0


def _is_packed_code(data: Bytes) -> bool:
    """FFmpeg keeps each file of PTX as a gzip stream."""
    try:
        head = zlib.decompressobj(zlib.MAX_WBITS + 16).decompress(data.head(_PEEKED), _PEEKED)
    except zlib.error:
        return False
    is_ptx = bool(_PTX_START.match(_COMMENTS.sub(b"", head)))
    return is_ptx or elf.header(Bytes(head, data.origin)).e_machine in elf.GPU_MACHINES


def _gunzipped(data: Bytes, budget: Budget) -> tuple[Bytes | InputError, int]:
    found = attempt(data.origin, lambda: budget.decompress_first(data, "gzip", None))
    return (found, 0) if isinstance(found, InputError) else found


def _occurrences(data: Bytes, magics: list[bytes]) -> Iterator[tuple[int, bytes]]:
    for start, piece in data.windows(_WINDOW, _OVERLAP):
        yield from sorted((start + at, magic) for magic in magics for at in occurrences(piece, magic) if at < _WINDOW)


def search(data: Bytes, budget: Budget, name: str = "", base: int = 0) -> Iterator[Part]:
    """Each part is named by `name` and its offset, which counts from `base`."""
    if data.size < _SHORTEST:
        return
    blobs = {blob.magic: blob.measure for blob in CONTAINERS if isinstance(blob, Blob) and blob.measure}
    measures: dict[bytes, Callable[[Bytes], int]] = {
        **blobs,
        elf.MAGIC: _gpu_elf,
        spirv.MAGIC: spirv.measure,
        b".version": _ptx,
    }
    end = 0
    for at, magic in _occurrences(data, [*measures, _GZIP]):
        if magic == _GZIP:
            if at >= end and _is_packed_code(data.rest(at)):
                contents, size = _gunzipped(data.rest(at), budget)
                end = at + size
                yield Part(f"{name}+{base + at:#x}", contents, region="data")
            continue
        try:
            size = measures[magic](data.rest(at)) if at >= end else 0
        except InputError:
            continue
        if size:
            end = at + size
            contents = part_of(data, at, size, "the device code")
            yield Part(f"{name}+{base + at:#x}", contents, kind="section" if magic in blobs else "entry", region="data")


def in_host_file(data: Bytes, sections: list[Stored], taken: list[Bytes], budget: Budget) -> Iterator[Part]:
    """Searches the data sections, and whatever lies between or after the sections. `taken` has been read already."""
    stored = sorted((section for section in sections if section.has_contents), key=_OFFSET)
    skipped = [(part.start - data.start, part.start - data.start + part.size) for part in taken]
    # An empty range at the start of a data section ends the search before it, so that each find has its name.
    skipped += ((s.offset, s.offset + (0 if s.is_data and not s.holds_device_code else s.size)) for s in stored)
    at = 0
    for start, stop in [*sorted(skipped), (data.size, data.size)]:
        if min(start, data.size) - at >= _SHORTEST:
            before = bisect_right(stored, at, key=_OFFSET)
            around = (s for s in stored[max(before - 1, 0) : before] if at < s.offset + s.size)
            name, base = next(((s.name, s.offset) for s in around), ("", 0))
            yield from search(data.slice(at, min(start, data.size) - at, ""), budget, name, at - base)
        at = max(at, stop)
