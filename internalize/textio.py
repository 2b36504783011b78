"""Text files as people save them, and files written whole or not at all."""

from __future__ import annotations

import codecs
import contextlib
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from .errors import InputError, UsageError
from .options import PathLike

STDIN = "-"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(head: bytes) -> str:
    """By the byte order mark, or by where the zero bytes of UTF-16 fall when there is none."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:128:2], head[1:128:2]
    for text, zeros, encoding in ((even, odd, "utf-16-le"), (odd, even, "utf-16-be")):
        if zeros and 0 not in text and zeros.count(0) * 2 > len(zeros):
            return encoding
    return "utf-8"


def decode_text(data: bytes, origin: object) -> str:
    encoding = encoding_of(data[:128])
    try:
        text = data.decode(encoding, "surrogateescape" if encoding.startswith("utf-8") else "strict")
    except UnicodeDecodeError as error:
        raise InputError(origin, f"damaged {encoding.upper()} text at byte {error.start}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(origin, f"not text: line {line} holds a NUL byte")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def label(path: PathLike) -> str:
    return "<stdin>" if os.fspath(path) == STDIN else os.fspath(path)


@contextlib.contextmanager
def open_binary(path: PathLike) -> Iterator[BinaryIO]:
    """Opens a file or standard input. Any failure while it is open names the file."""
    try:
        if os.fspath(path) == STDIN:
            yield sys.stdin.buffer
        else:
            with open(path, "rb") as file:
                yield file
    except OSError as error:
        raise InputError(label(path), f"cannot read it: {error.strerror or error}") from None


def read_bytes(path: PathLike) -> bytes:
    with open_binary(path) as file:
        return file.read()


def read_text(path: PathLike) -> str:
    return decode_text(read_bytes(path), label(path))


def read_json(path: PathLike) -> object:
    import json

    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(label(path), f"not valid JSON: {error}") from None


def refuse_to_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    for path in inputs if os.path.isfile(output) else ():
        with contextlib.suppress(OSError):
            if os.path.samefile(output, path):
                raise UsageError(f"{os.fspath(output)} is an input; choose another output file")


def write_atomically(path: PathLike, data: bytes | memoryview, *, follow_link: bool = True) -> None:
    """Replaces a file in one step, so that a failure leaves the old one as it was."""
    try:
        if follow_link and os.path.exists(path) and not os.path.isfile(path):
            with open(path, "wb") as device:  # /dev/null or a pipe must not be replaced
                device.write(data)
            return
        _replace(os.path.realpath(path) if follow_link else os.fspath(path), data)
    except OSError as error:
        raise InputError(os.fspath(path), f"cannot write it: {error.strerror or error}") from None


def _replace(path: str, data: bytes | memoryview) -> None:
    scratch = os.path.join(os.path.dirname(path), f".internalize-{os.urandom(6).hex()}")
    try:
        with open(scratch, "xb") as file:
            file.write(data)
            if os.path.isfile(path):
                os.fchmod(file.fileno(), stat.S_IMODE(os.stat(path).st_mode))
        os.replace(scratch, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(scratch)
