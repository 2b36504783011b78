"""Formats that are not opened. They may hold device code, so they must not pass for files that have none."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..budget import Budget
from ..format import Container, Part
from ..reader import Bytes

_BY_MAGIC: list[tuple[int, bytes | tuple[bytes, ...], str, str]] = [
    (0, b"7z\xbc\xaf\x27\x1c", "a 7z archive", "7z x"),
    (0, (b"hsqs", b"sqsh"), "a squashfs image", "unsquashfs -d FOLDER FILE"),
    (32, b"SIF_MAGIC", "an Apptainer image", "apptainer build --sandbox FOLDER FILE"),
    (0, b"Rar!\x1a\x07", "a RAR archive", "unrar x"),
    (0, b"MSCF\0\0\0\0", "a cabinet file", "cabextract"),
    (0, b"xar!\0", "a xar archive", "bsdtar -xf"),
    (0, (b"\x04\x22\x4d\x18", b"\x02\x21\x4c\x18"), "an LZ4 stream", "lz4 -d"),
    (0, b"LZIP\x01", "an lzip stream", "lzip -d"),
    (0, b"\x89LZO\0", "an lzop stream", "lzop -d"),
    (0, b"\x5d\0\0\x80\0\xff\xff\xff\xff", "an LZMA stream", "unlzma"),
    (0, (b"\x1f\x9d\x90", b"\x1f\x9d\x8c"), "a compress(1) stream", "uncompress"),
    (0, (b"0707070", b"07070X0"), "a cpio archive", "cpio -id <"),
    (0x8001, b"CD001\x01", "an ISO image", "bsdtar -xf"),
]
_INSTALLER = "a script with an archive inside it", "its own option for that, such as --noexec --target DIR"
# NUL, or the start of gzip, xz, bzip2 or zstd in base64, or of uuencoded data.
_PAYLOAD = re.compile(rb"\0|\n(?:H4sI|/Td6WFo|QlpoO|KLUv/)[\w+/]{56}|\nbegin(?:-base64)? [0-7]{3} ")
_SCRIPT_AT_MOST = 16 << 20


def kind_of(data: Bytes) -> tuple[str, str] | None:
    """What it is, and what unpacks it."""
    for offset, magic, kind, tool in _BY_MAGIC:
        if data.size > offset and data.rest(offset).head(16).startswith(magic):
            return kind, f"`{tool}`"
    return _INSTALLER if data.starts_with(b"#!") and _PAYLOAD.search(data.head(_SCRIPT_AT_MOST)) else None


def refuse(data: Bytes, _: Budget) -> Iterator[Part]:
    kind, tool = kind_of(data) or _INSTALLER
    raise data.error(f"it is {kind}, which is not opened; unpack it with {tool}, and check the result")


CONTAINER = Container(lambda data: kind_of(data) is not None, refuse, is_package=True)
