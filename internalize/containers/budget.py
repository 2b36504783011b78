"""Holds one input file to the limits, and decompresses within them."""

from __future__ import annotations

import mmap
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, TYPE_CHECKING, Any, Literal

from ..errors import InputError, LimitError
from ..options import Limits
from .reader import Bytes

if TYPE_CHECKING:
    from zstandard import ZstdDecompressor

Method = Literal["zlib", "gzip", "zstd"]
_CHUNK = 1 << 20
_SPILL_FROM, _MEMBER_SPILLS_FROM = 128 << 20, 8 << 20
_SHARING, _SMALLEST_ENTRY = 256, 8
_MANY = 20_000
_BOMB_FROM, _BOMB_RATIO = 256 << 20, 100


class Budget:
    def __init__(self, limits: Limits, size: int) -> None:
        """`size` is that of the input file."""
        self._size = size
        self._limits = limits
        self._count = 0
        self._decompressed = 0
        self._opened = 0
        self._zstd: ZstdDecompressor | None = None

    def open(self, data: Bytes) -> None:
        """Entries may share their bytes, so a small file could otherwise ask for any amount of work."""
        self._size += data.size if data.path and self._opened else 0  # A file that another one names.
        self._opened += data.size
        held = self._size + self._decompressed
        if self._opened > _SHARING * held or self._count > held // _SMALLEST_ENTRY + _SHARING:
            raise LimitError(data.origin, "damaged: its entries share the same bytes many times over")

    def allow_for(self, data: Bytes) -> None:
        """For an input that is a folder of files."""
        self._size += data.size

    def check_depth(self, data: Bytes, depth: int) -> None:
        if depth > self._limits.max_depth:
            cause = f"containers are nested more than {self._limits.max_depth} deep (raise --max-depth)"
            raise LimitError(data.origin, cause)

    def count(self, data: Bytes, items: int = 1) -> None:
        self._count += items
        if self._count > self._limits.max_count:
            cause = f"it has more than {self._limits.max_count:,} members and images (raise --max-count)"
            raise LimitError(data.origin, cause)
        # That limit is so high that reaching it would take a minute, and no real file holds a member in two bytes.
        if self._limits.max_count <= Limits().max_count and self._count > _MANY + self._size // 2:
            cause = (
                f"it has over {self._count - 1:,} members in {self._size:,} bytes (a higher --max-count allows that)"
            )
            raise LimitError(data.origin, cause)

    def reserve(self, data: Bytes, size: int) -> None:
        self._decompressed += size
        if self._decompressed > self._limits.max_decompressed:
            limit = f"{self._limits.max_decompressed:,} bytes"
            raise LimitError(data.origin, f"it decompresses to more than {limit} (raise --max-decompressed)")

    def decompress(self, data: Bytes, method: Method, size: int | None) -> Bytes:
        """The contents of a stream whose end is known."""
        if method == "zstd" and size and max(size, data.size) < _SPILL_FROM:
            self.reserve(data, size)
            return _of_size(self._in_one_step(data, size), data, size)
        return self.decompress_first(data, method, size)[0]

    def decompress_first(self, data: Bytes, method: Method, size: int | None) -> tuple[Bytes, int]:
        """The contents of the stream that `data` starts with, and how many bytes the stream took."""
        self.reserve(data, size or 0)
        stream = _Stream(data, method)
        chunks = self._bounded(stream, data, size)
        buffer = b"".join(chunks) if size is not None and size < _SPILL_FROM else _spill(chunks, data)
        return _of_size(buffer, data, size), stream.consumed

    def _in_one_step(self, data: Bytes, size: int) -> bytes:
        """The standard library's zstd can only stream, which copies everything twice and takes half as long again."""
        import zstandard

        self._zstd = self._zstd or zstandard.ZstdDecompressor()
        frame = data.view()
        try:
            if zstandard.frame_content_size(frame) > size:  # The frame's own word would override the limit below.
                raise _too_long(data, size)
            return self._zstd.decompress(frame, max_output_size=size)
        except zstandard.ZstdError as error:
            raise data.error(f"truncated or damaged zstd data: {error}") from None

    def extract(self, data: Bytes, stream: IO[bytes], size: int | None = None) -> Bytes:
        """All of a stream that one of the standard library's readers decompresses from `data`."""
        self.reserve(data, size or 0)
        self._refuse_bomb(data, size or 0)

        def chunks() -> Iterator[bytes]:
            total = 0
            while chunk := stream.read(_CHUNK):
                self._refuse_bomb(data, total := total + len(chunk))
                yield chunk

        bounded = self._bounded(chunks(), data, size)
        return Bytes(
            b"".join(bounded) if size is not None and size < _MEMBER_SPILLS_FROM else _spill(bounded, data), data.origin
        )

    def _refuse_bomb(self, data: Bytes, size: int) -> None:
        """The limit on the total is so high that reaching it would take minutes."""
        extracted = max(size, self._decompressed)
        if (
            self._limits.max_decompressed <= Limits().max_decompressed
            and extracted > _BOMB_FROM + _BOMB_RATIO * self._size
        ):
            cause = (
                f"it decompresses to more than {_BOMB_RATIO} times its size (a higher --max-decompressed allows that)"
            )
            raise LimitError(data.origin, cause)

    def _bounded(self, stream: Iterable[bytes], data: Bytes, size: int | None) -> Iterator[bytes]:
        total = 0
        for chunk in stream:
            total += len(chunk)
            if size is None:
                self.reserve(data, len(chunk))
            elif total > size:
                raise _too_long(data, size)
            yield chunk


def _of_size(contents: bytes | mmap.mmap, data: Bytes, size: int | None) -> Bytes:
    if size not in (None, len(contents)):
        raise data.error(f"damaged: it decompresses to {len(contents):,} bytes, not the stated {size:,}")
    return Bytes(contents, data.origin)


def _too_long(data: Bytes, size: int) -> InputError:
    return data.error(f"damaged: it decompresses to more than the stated {size:,} bytes")


def _spill(chunks: Iterator[bytes], data: Bytes) -> bytes | mmap.mmap:
    """Through a file with no name, which takes no memory and cannot be left behind."""
    import tempfile

    try:
        with tempfile.TemporaryFile() as file:
            file.writelines(chunks)
            file.flush()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.tell() else b""
    except OSError as error:
        raise data.error(f"no room to decompress it: {error.strerror}") from None


def zstd_module() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


class _Stream:
    def __init__(self, data: Bytes, method: Method) -> None:
        self._data = data
        self._method = method
        self.consumed = 0

    def _more(self) -> bytes:
        chunk = self._data.rest(self.consumed).head(_CHUNK >> 4)
        if not chunk:
            raise self._data.error(f"truncated: the {self._method} stream does not end")
        self.consumed += len(chunk)
        return chunk

    def __iter__(self) -> Iterator[bytes]:
        zstd = zstd_module()
        try:
            if self._method == "zstd":
                frame = zstd.ZstdDecompressor()
                while not frame.eof:
                    yield frame.decompress(self._more() if frame.needs_input else b"", _CHUNK)
                self.consumed -= len(frame.unused_data)
            else:
                stream = zlib.decompressobj(zlib.MAX_WBITS + 16 * (self._method == "gzip"))
                while not stream.eof:
                    yield stream.decompress(stream.unconsumed_tail or self._more(), _CHUNK)
                self.consumed -= len(stream.unused_data)
        except (zlib.error, zstd.ZstdError) as error:
            raise self._data.error(f"damaged {self._method} data: {error}") from None
