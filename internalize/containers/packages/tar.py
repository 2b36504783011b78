"""Tar files, alone or inside a .deb or conda package."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from ...errors import LimitError
from ..budget import Budget
from ..endings import empty_program
from ..format import Container, Part
from ..reader import Bytes, Stream, part_of
from .links import followed

if TYPE_CHECKING:
    from tarfile import TarInfo

_BLOCK = 512
_LARGEST_HEADER, _MOST_DIGITS = 256 << 10, 300
_RECORD = re.compile(rb"(\d+) [^=]{1,1024}=")


def _check_extended(data: Bytes) -> None:
    """Before Python 3.11.10, tarfile takes quadratic time over a malformed pax header."""
    header = data.head(_BLOCK)
    if header[156:157] not in (b"x", b"g", b"X") or not re.fullmatch(rb" *[0-7]+[ \0]*", field := header[124:136]):
        return
    if (size := int(field.strip(b" \0"), 8)) > _LARGEST_HEADER:
        raise LimitError(data.origin, f"an extended header is larger than the limit of {_LARGEST_HEADER:,} bytes")
    records, at = data.read(_BLOCK, size, "an extended header"), 0
    if re.search(rb"(?<!\d)\d{%d}" % _MOST_DIGITS, records):
        raise LimitError(data.origin, f"an extended header has a number longer than the limit of {_MOST_DIGITS} digits")
    while at < size and records[at]:
        if not (record := _RECORD.match(records, at)) or at + int(record[1]) <= record.end():
            raise data.error("damaged tar file: an extended header is malformed")
        at += int(record[1])


def entries(data: Bytes, budget: Budget) -> Iterator[tuple[TarInfo, Part | None]]:
    """Each header, with its contents if it is a file's."""
    import tarfile

    class Header(tarfile.TarInfo):
        @classmethod
        def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
            _check_extended(data.rest(min(stream.tell(), data.size)))
            return super().fromtarfile(archive)

    stream = Stream(data)
    try:
        with tarfile.open(fileobj=stream, mode="r:", tarinfo=Header) as archive:
            for info in archive:
                budget.count(data)
                yield info, _file(info, data) if info.isreg() else None
            end = archive.offset
    except (tarfile.TarError, OSError, ValueError, OverflowError, RecursionError) as error:
        raise data.error(f"truncated or damaged tar file: {error}") from None
    # tarfile stops without a word at a header that it cannot read.
    if data.rest(min(end, data.size)).head(_BLOCK) != bytes(_BLOCK):
        raise data.error(f"truncated or damaged tar file: it has no end mark at offset {end:,}")


def _file(info: TarInfo, data: Bytes) -> Part:
    name = info.name.removeprefix("./")
    cause = "a sparse member cannot be read; unpack the file first" if info.issparse() else None
    cause = cause or empty_program(name, info.size, info.mode)
    contents = data.error(cause) if cause else part_of(data, info.offset_data, info.size, "the member")
    return Part(name, contents, kind="file")


def members(data: Bytes, budget: Budget) -> Iterator[Part]:
    files, links = [], {}
    for info, file in entries(data, budget):
        if file:
            files.append(file)
            yield file
        elif info.issym() or info.islnk():
            links[info.name.removeprefix("./")] = f"/{info.linkname}" if info.islnk() else info.linkname
    yield from followed(links, files, data)


CONTAINER = Container(lambda data: data.head(262)[257:] == b"ustar", members, is_package=True)
