"""Text files as people save them, and files written whole or not at all."""

from __future__ import annotations

import contextlib
import io
import json
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, TextIO

from ..errors import InputError, UsageError

PathLike = str | os.PathLike[str]
STDIN = "-"
_MOST_LINKS = 8


def as_text(file: io.BufferedReader[Any], errors: str = "replace") -> TextIO:
    """The one place where bytes become text. Every kind of line end becomes a line feed."""
    return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors)


def text_of(data: bytes, errors: str = "replace") -> str:
    return as_text(io.BufferedReader(io.BytesIO(data)), errors).read()


def decode_text(data: bytes, origin: object) -> str:
    """For a whole file that has to be text. Bytes that are not UTF-8 survive, since a name may hold any."""
    try:
        text = text_of(data, "surrogateescape")
    except UnicodeDecodeError as error:
        raise InputError(origin, f"damaged {error.encoding.upper()} text at byte {error.start}") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(origin, f"not text: line {line} holds a NUL byte")
    return text


def label(path: PathLike) -> str:
    return "<stdin>" if os.fspath(path) == STDIN else os.fspath(path)


@contextlib.contextmanager
def open_binary(path: PathLike) -> Iterator[BinaryIO]:
    """Opens a file or standard input. Any failure while it is open names the file."""
    try:
        if os.fspath(path) == STDIN:
            if sys.stdin is None:
                raise OSError("it is closed")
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


def read_words(path: PathLike) -> list[str]:
    """The arguments in a response file, which may be quoted as in a shell."""
    import shlex

    try:
        return shlex.split(read_text(path), comments=True)
    except ValueError as error:
        raise InputError(label(path), f"cannot split it into arguments: {error}") from None


def read_json(path: PathLike) -> object:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(label(path), f"not valid JSON: {error}") from None


def refuse_to_overwrite(output: PathLike, inputs: Iterable[PathLike]) -> None:
    if not os.path.isfile(output):
        return
    for path in inputs:
        with contextlib.suppress(OSError):
            if os.path.samefile(output, path):
                raise UsageError(f"{os.fspath(output)} is an input; choose another output file")


def stream_of(path: PathLike) -> int | None:
    """The descriptor that a path such as /dev/stdout or /dev/fd/3 stands for."""
    path = os.path.abspath(path)
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(folder) in ("/dev/fd", f"/proc/{os.getpid()}/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def write_atomically(path: PathLike, data: bytes | memoryview, *, follow_link: bool = True) -> None:
    """Replaces a file in one step, so that a failure leaves the old one as it was."""
    try:
        if follow_link and (descriptor := stream_of(path)) is not None:
            with open(descriptor, "wb", closefd=False) as stream:  # Opening the path again would start at offset 0.
                stream.write(data)
            return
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
