"""Zip files, which include wheels and .conda packages."""

from __future__ import annotations

import zlib
from collections.abc import Iterator

from ...errors import InputError
from ..budget import Budget
from ..format import Container, Part
from ..reader import Bytes, Stream


def members(data: Bytes, budget: Budget) -> Iterator[Part]:
    import lzma
    import zipfile

    # A password, an unknown method and a bad name each have their own kind of exception.
    faults = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError, OverflowError
    try:
        archive = zipfile.ZipFile(Stream(data))
    except faults as error:
        raise data.error(f"truncated or damaged zip file: {error}") from None
    listed = [info for info in archive.infolist() if not info.filename.endswith("/")]
    budget.count(data, len(listed))
    for info in listed:

        def read(info: zipfile.ZipInfo = info) -> Bytes | InputError:
            try:
                with archive.open(info) as stream:
                    return budget.extract(data, stream, info.file_size)
            except faults as error:
                return data.error(f"this member cannot be read: {error}")

        yield Part(info.filename, read, kind="file")


CONTAINER = Container(lambda data: data.starts_with((b"PK\x03\x04", b"PK\x05\x06")), members)
