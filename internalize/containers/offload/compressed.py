"""Compressed offload bundles (CCOB), versions 1 to 3."""

from __future__ import annotations

from ...errors import InputError, LimitError
from ..budget import Budget, Method
from ..format import Blob, Part
from ..reader import Bytes

MAGIC = b"CCOB"
_METHODS: dict[int, Method] = {0: "zlib", 1: "zstd"}
_HEADERS = {1: ("I8s", 20), 2: ("II8s", 24), 3: ("QQ8s", 32)}
_HASHED_AT_ONCE = 8 << 20


def read(data: Bytes, budget: Budget) -> tuple[list[Part], int]:
    version, method = data.unpack("HH", 4, "the compressed bundle's header")
    if version not in _HEADERS or method not in _METHODS:
        raise data.error(f"compressed bundle of unknown version {version} or method {method}")
    layout, header = _HEADERS[version]
    *total, size, digest = data.unpack(layout, 8, "the compressed bundle's header")
    stream = data.slice(header, total[0] - header, "the compressed data") if total else data.rest(header)
    name = f"CCOB v{version} {_METHODS[method]}"
    try:
        if total:
            contents, consumed = budget.decompress(stream, _METHODS[method], size), stream.size
        else:
            contents, consumed = budget.decompress_first(stream, _METHODS[method], size)
    except InputError as error:
        if not total or isinstance(error, LimitError):
            raise  # In version 1 only the end of the stream says where the next bundle starts.
        return [Part(name, error)], total[0]
    matches = _md5(contents)[:8] == digest
    part = Part(name, contents if matches else data.error("damaged: the contents do not match the stored hash"))
    return [part._replace(bundle=version)], header + consumed


def _md5(data: Bytes) -> bytes:
    import hashlib

    state = hashlib.md5(usedforsecurity=False)
    for _, piece in data.windows(_HASHED_AT_ONCE, 0):
        state.update(piece)
    return state.digest()


def measure(data: Bytes) -> int:
    version, method = data.unpack("HH", 4, "")
    if version not in _HEADERS or method not in _METHODS:
        return 0
    layout, header = _HEADERS[version]
    if not data.rest(header).starts_with(b"\x28\xb5\x2f\xfd" if method else b"\x78"):
        return 0
    return data.size if version == 1 else int(data.unpack(layout, 8, "")[0])


CONTAINER = Blob(MAGIC, read, measure)
