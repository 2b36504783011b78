"""A compressed file: gzip, xz, bzip2 or zstd. A SYCL image can be a bare zstd frame too."""

from __future__ import annotations

import contextlib
import importlib
import io
import re
import zlib
from collections.abc import Iterator
from typing import Any

from ...errors import InputError
from ..budget import Budget, zstd_module
from ..format import Container, Part
from ..reader import Bytes, Stream

_MAGICS = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)|(?P<xz>\xfd7zXZ\0)|(?P<bzip2>BZh\d1AY&SY)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"  # All of pzstd's output starts with a skippable frame.
)
_MODULES = {"xz": "lzma", "bzip2": "bz2", "gzip": "gzip"}
_LARGEST_WINDOW = 31  # As zstd --long=31 writes.


def _method(head: bytes) -> str:
    match = _MAGICS.match(head)
    return str(match.lastgroup) if match else ""


@contextlib.contextmanager
def opened(file: io.BufferedReader[Any], origin: object) -> Iterator[io.BufferedReader[Any]]:
    """What a file holds once it is decompressed, if it is compressed."""
    import lzma

    if not (method := _method(file.peek(10))):
        yield file
        return
    zstd = zstd_module()
    module = importlib.import_module(_MODULES[method]) if method in _MODULES else zstd
    more = {"options": {zstd.DecompressionParameter.window_log_max: _LARGEST_WINDOW}} if module is zstd else {}
    try:
        with module.open(file, **more) as stream:
            yield io.BufferedReader(stream)
    except EOFError:
        raise InputError(origin, f"truncated: the {method} stream does not end") from None
    except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
        raise InputError(origin, f"damaged {method} data: {error}") from None


def decompressed(data: Bytes, budget: Budget) -> Bytes:
    with opened(io.BufferedReader(Stream(data)), data.origin) as stream:
        return budget.extract(data, stream)


def contents(data: Bytes, budget: Budget) -> list[Part]:
    return [Part(_method(data.head(10)), decompressed(data, budget), kind="stream")]


CONTAINER = Container(lambda data: bool(_method(data.head(10))), contents, is_package=True)
