"""Zip files, which include wheels and .conda packages."""

from __future__ import annotations

import os
import stat
import zlib

from ...errors import InputError
from ..budget import Budget
from ..endings import empty_program
from ..format import Container, Part
from ..reader import Bytes, Stream
from .links import followed

_END, _END_WITHIN = b"PK\x05\x06", 22 + 0xFFFF
_LONGEST_PATH = 4096


def members(data: Bytes, budget: Budget) -> list[Part]:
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
    files, links = [], {}
    for info in listed:

        def read(info: zipfile.ZipInfo = info) -> Bytes | InputError:
            try:
                with archive.open(info) as stream:
                    return budget.extract(data, stream, info.file_size)
            except faults as error:
                return data.error(f"this member cannot be read: {error}")

        if (
            stat.S_ISLNK(info.external_attr >> 16)
            and info.file_size < _LONGEST_PATH
            and isinstance(link := read(), Bytes)
        ):
            links[info.filename] = os.fsdecode(link.all())
        else:
            cause = empty_program(info.filename, info.file_size, info.external_attr >> 16)
            files.append(Part(info.filename, data.error(cause) if cause else read, kind="file"))
    return [*files, *followed(links, files, data)]


def ends_as_zip(data: Bytes) -> bool:
    """Anything may come before a zip file, as a launcher does in a zipapp or a self-extracting program."""
    tail = data.rest(max(data.size - _END_WITHIN, 0)).all()
    at = tail.rfind(_END)
    if at < 0 or at + 22 + int.from_bytes(tail[at + 20 : at + 22], "little") != len(tail):
        return False
    directory = data.size - len(tail) + at - int.from_bytes(tail[at + 12 : at + 16], "little")
    return b"PK\x06\x07" in tail[-200:] or (directory >= 0 and data.rest(directory).starts_with(b"PK\x01\x02"))


def _recognise(data: Bytes) -> bool:
    return data.starts_with((b"PK\x03\x04", _END)) or (not data.starts_with(b"MZ") and ends_as_zip(data))


CONTAINER = Container(_recognise, members, is_package=True)
