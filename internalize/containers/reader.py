"""The one way that container code reads bytes: every offset and length is checked."""

from __future__ import annotations

import io
import mmap
import os
import re
import stat
import struct
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import stringzilla

from ..base.names import decode
from ..base.textio import STDIN, PathLike, label, open_binary, text_of
from ..errors import InputError
from ..model import NestedPath

# Linkers pad with zeros, and archivers and editors with newlines.
_NOT_PADDING = re.compile(rb"[^\0\r\n ]")
# A mapping holds a file descriptor, so small files are simply read.
_MAP_FROM = 1 << 20
SNIFFED = 1 << 16
"""How much of a file is read to tell which kind of text it is."""


class Bytes:
    """A window on a mapped file or a buffer, which knows where it came from."""

    __slots__ = ("_buffer", "origin", "path", "size", "start")

    def __init__(self, buffer: bytes | mmap.mmap, origin: NestedPath, start: int = 0, size: int | None = None) -> None:
        self._buffer = buffer
        self.origin = origin
        self.path = ""  # Set on a whole file.
        self.start = start
        self.size = len(buffer) - start if size is None else size

    def __reduce__(self) -> tuple[type[Bytes], tuple[bytes, NestedPath]]:
        return Bytes, (self.all(), self.origin)

    @property
    def is_mapped(self) -> bool:
        return isinstance(self._buffer, mmap.mmap)

    def error(self, cause: str) -> InputError:
        return InputError(self.origin, cause)

    def _check(self, offset: int, size: int, what: str) -> int:
        if offset < 0 or size < 0 or offset + size > self.size:
            where = f"{size:,} bytes at offset {offset:,}"
            raise self.error(f"truncated or damaged: {what} ({where}) does not fit in {self.size:,} bytes")
        return self.start + offset

    def slice(self, offset: int, size: int, what: str) -> Bytes:
        return Bytes(self._buffer, self.origin, self._check(offset, size, what), size)

    def rest(self, offset: int) -> Bytes:
        return self.slice(offset, max(self.size - offset, 0), "the remaining data")

    def named(self, origin: NestedPath) -> Bytes:
        return Bytes(self._buffer, origin, self.start, self.size)

    def read(self, offset: int, size: int, what: str) -> bytes:
        at = self._check(offset, size, what)
        return self._buffer[at : at + size]

    def all(self) -> bytes:
        return self.head(self.size)

    def view(self) -> memoryview:
        return memoryview(self._buffer)[self.start : self.start + self.size]

    def head(self, size: int) -> bytes:
        return self._buffer[self.start : self.start + min(size, self.size)]

    def starts_with(self, magic: bytes | tuple[bytes, ...]) -> bool:
        return self.head(32).startswith(magic)

    def text_head(self) -> str:
        """The start of the data as text, for recognising a format."""
        return text_of(self.head(SNIFFED))

    def unpack(self, layout: str, offset: int, what: str) -> tuple[Any, ...]:
        layout = "<" + layout
        return struct.unpack_from(layout, self._buffer, self._check(offset, struct.calcsize(layout), what))

    def records(self, layout: str, offset: int, count: int, what: str) -> Iterator[tuple[Any, ...]]:
        layout = "<" + layout
        return struct.iter_unpack(layout, self.read(offset, count * struct.calcsize(layout), what))

    def find(self, needle: bytes, offset: int = 0, end: int | None = None) -> int:
        found: int = stringzilla.find(self.view(), needle, offset, self.size if end is None else end)
        return found

    def rfind(self, needle: bytes, end: int) -> int:
        at = self._buffer.rfind(needle, self.start, self.start + min(end, self.size))
        return at - self.start if at >= 0 else -1

    def string(self, offset: int, what: str) -> str:
        start = self._check(offset, 1, what)
        end = self._buffer.find(b"\0", start, self.start + self.size)
        if end < 0:
            raise self.error(f"truncated or damaged: {what} at offset {offset:,} has no end")
        return decode(self._buffer[start:end])

    def skip_padding(self, offset: int) -> int:
        return self.size if offset >= self.size else offset + self.rest(offset).search(_NOT_PADDING)

    def search(self, pattern: re.Pattern[bytes]) -> int:
        """The offset of the first match, or the size if there is none."""
        match = pattern.search(self._buffer, self.start, self.start + self.size)
        return match.start() - self.start if match else self.size

    def windows(self, size: int, overlap: int) -> Iterator[tuple[int, memoryview]]:
        """Overlapping pieces, each with its offset. The pages behind each are released afterwards."""
        for start in range(0, self.size, size):
            window = self.slice(start, min(size + overlap, self.size - start), "")
            yield start, window.view()
            window.release()

    def release(self) -> None:
        """Lets the system take back the mapped pages, so that a huge file never becomes resident."""
        if isinstance(self._buffer, mmap.mmap) and self.size:
            first = self.start - self.start % mmap.PAGESIZE
            self._buffer.madvise(mmap.MADV_DONTNEED, first, self.start + self.size - first)


def occurrences(data: bytes | memoryview, needle: bytes, start: int = 0, stop: int = sys.maxsize) -> list[int]:
    """Overlapping ones too. For a short needle, StringZilla is ten times as fast as Python's own search."""
    found, find, at = [], stringzilla.find, start - 1
    while (at := find(data, needle, at + 1, stop)) >= 0:
        found.append(at)
    return found


class Stream(io.RawIOBase):
    """`Bytes` as a file, for the standard library's readers."""

    def __init__(self, data: Bytes) -> None:
        self._data = data
        self._at = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        at = offset + (0, self._at, self._data.size)[whence]
        if at < 0:
            raise OSError("an offset points before the start of the file")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        window = self._data.slice(
            min(self._at, self._data.size), max(min(len(buffer), self._data.size - self._at), 0), ""
        )
        buffer[: window.size] = window.all()
        window.release()
        self._at += window.size
        return window.size


def part_of(data: Bytes, offset: int, size: int, what: str) -> Bytes | InputError:
    try:
        return data.slice(offset, size, what)
    except InputError as error:
        return error


def map_file(path: PathLike, origin: NestedPath | None = None) -> Bytes:
    with open_binary(path) as file:
        data = Bytes(file.read() if os.fspath(path) == STDIN else _contents(file), origin or NestedPath(label(path)))
    data.path = os.fspath(path)
    return data


def _contents(file: BinaryIO) -> bytes | mmap.mmap:
    status = os.fstat(file.fileno())
    if stat.S_ISCHR(status.st_mode):  # /dev/zero never ends
        return b""
    if stat.S_ISREG(status.st_mode) and status.st_size >= _MAP_FROM:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return file.read()


def map_beside(container: Bytes, name: str) -> Bytes | InputError:
    """A file that a thin archive or file table names. It must be a regular one: a pipe would block."""
    path = os.path.join(os.path.dirname(container.origin.file), name)
    try:
        if container.origin.parts:
            raise container.error("it is inside a container, so the files that it names cannot be found")
        if not os.path.isfile(path):
            raise container.error(f"it names {path}, which is not a file")
        return map_file(path, container.origin / name)
    except InputError as error:
        return error
