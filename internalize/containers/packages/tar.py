"""Tar files, alone or inside a .deb or conda package."""

from __future__ import annotations

from collections.abc import Iterator

from ..budget import Budget
from ..format import Container, Part
from ..reader import Bytes, Stream, part_of

_BLOCK = 512


def members(data: Bytes, budget: Budget) -> Iterator[Part]:
    import tarfile

    try:
        with tarfile.open(fileobj=Stream(data), mode="r:") as archive:
            for info in archive:
                budget.count(data)
                name = info.name.removeprefix("./")
                if info.issparse():
                    yield Part(name, data.error("a sparse member cannot be read; unpack the file first"), kind="file")
                elif info.isreg():  # What a link points to is another member, or is not in this package.
                    yield Part(name, part_of(data, info.offset_data, info.size, "the member"), kind="file")
            end = archive.offset
    except (tarfile.TarError, OSError, ValueError, OverflowError, RecursionError) as error:
        raise data.error(f"truncated or damaged tar file: {error}") from None
    # tarfile stops without a word at a header that it cannot read.
    if data.rest(min(end, data.size)).head(_BLOCK) != bytes(_BLOCK):
        raise data.error(f"truncated or damaged tar file: it has no end mark at offset {end:,}")


CONTAINER = Container(lambda data: data.head(262)[257:] == b"ustar", members)
