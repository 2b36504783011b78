"""A compressed file: gzip, xz, bzip2 or zstd. A SYCL image can be a bare zstd frame too."""

from __future__ import annotations

import importlib
import re
import zlib

from ..budget import Budget, zstd_module
from ..format import Container, Part
from ..reader import Bytes, Stream

_MAGICS = re.compile(rb"(?P<gzip>\x1f\x8b\x08)|(?P<lzma>\xfd7zXZ\0)|(?P<bz2>BZh\d1AY&SY)|(?P<zstd>\x28\xb5\x2f\xfd)")
_NAMES = {"lzma": "xz", "bz2": "bzip2"}


def _method(data: Bytes) -> str:
    match = _MAGICS.match(data.head(10))
    return str(match.lastgroup) if match else ""


def contents(data: Bytes, budget: Budget) -> list[Part]:
    import lzma

    method = _method(data)
    name = _NAMES.get(method, method)
    module = zstd_module() if method == "zstd" else importlib.import_module(method)
    try:
        with module.open(Stream(data)) as stream:
            return [Part(name, budget.extract(data, stream), kind="stream")]
    except EOFError:
        raise data.error(f"truncated: the {name} stream does not end") from None
    except (OSError, zlib.error, lzma.LZMAError, zstd_module().ZstdError) as error:
        raise data.error(f"damaged {name} data: {error}") from None


CONTAINER = Container(lambda data: bool(_method(data)), contents)
