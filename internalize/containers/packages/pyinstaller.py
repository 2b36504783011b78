"""The archive inside a program that PyInstaller made (PyInstaller's manual, "CArchive")."""

from __future__ import annotations

import os
import struct
from functools import partial

from ..budget import Budget
from ..format import Part
from ..reader import Bytes
from .links import followed

_MAGIC, _COOKIE_SIZE = b"MEI\x0c\x0b\x0a\x0b\x0e", 88
_WITHIN = 1 << 17  # Section headers or a signature may follow the archive.
_ENTRY = struct.Struct(">IIIIBc")
_FILES, _LINK = (b"b", b"x", b"Z"), b"n"  # The other kinds of entry are Python code and options.


def _cookie(data: Bytes) -> int:
    return data.find(_MAGIC, max(data.size - _WITHIN, 0))


def has_archive(data: Bytes) -> bool:
    at = _cookie(data)
    return 0 <= at <= data.size - _COOKIE_SIZE and b"python" in data.read(at + 24, 64, "").lower()


def members(data: Bytes, budget: Budget) -> list[Part]:
    end = _cookie(data) + _COOKIE_SIZE
    length, table_at, table_size = struct.unpack(">III", data.read(end - 80, 12, "PyInstaller's cookie"))
    archive = data.slice(end - length, length, "PyInstaller's archive")
    table, at = archive.slice(table_at, table_size, "PyInstaller's table of contents"), 0
    files, links = [], {}
    while at < table.size:
        budget.count(data)
        size, offset, stored, full, is_packed, kind = _ENTRY.unpack(table.read(at, _ENTRY.size, "an entry"))
        name = os.fsdecode(table.read(at + _ENTRY.size, size - _ENTRY.size, "a name").rstrip(b"\0")).replace("\\", "/")
        body = archive.slice(offset, stored, f"member {name}")
        read = partial(budget.decompress, body, "zlib", full) if is_packed else partial(body.rest, 0)
        if kind == _LINK:
            links[name] = os.fsdecode(read().all().rstrip(b"\0"))
        elif kind in _FILES:
            files.append(Part(name, read, kind="file"))
        at += size
    return [*files, *followed(links, files, data)]
