"""ROCm's .kpack archives, which hold the code objects that were split from libraries (ROCm/rocm-kpack)."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ...gpus.triples import AMDGPU
from ..budget import Budget
from ..format import Container, KpackReference, Part
from ..reader import Bytes

MAGIC = b"KPAK"
_FAULTS = (ValueError, TypeError, LookupError, AttributeError)


def _unpacked(data: Bytes, what: str) -> Any:
    import msgpack

    try:
        unpacker = msgpack.Unpacker(max_buffer_size=data.size)
        unpacker.feed(data.all())
        return unpacker.unpack()
    except (*_FAULTS, msgpack.UnpackException):
        raise data.error(f"truncated or damaged: {what} cannot be read") from None


def read_reference(section: Bytes) -> KpackReference:
    match _unpacked(section, "its reference to .kpack files"):
        case {"kernel_name": str(name), "kpack_search_paths": list(paths)}:
            return KpackReference(name, tuple(path for path in paths if isinstance(path, str)))
    raise section.error("damaged: its reference to .kpack files lacks a name or a path")


def entries(data: Bytes, budget: Budget) -> list[Part]:
    """Each is named `KEY#NUMBER TARGET`, after its host file and the number of its fat binary there."""
    version, at = data.unpack("IQ", len(MAGIC), "the kpack header")
    if version != 1:
        raise data.error(f"kpack archive of unknown version {version}")
    table = _unpacked(data.rest(at), "the table of contents")
    try:
        blobs = list(_blobs(data, table, budget))
        is_compressed = table.get("compression_scheme") == "zstd-per-kernel"
        listed = [(key, arch, entry) for key, targets in table["toc"].items() for arch, entry in targets.items()]
        budget.count(data, len(listed))
        stored = [(key, str(arch), blobs[entry["ordinal"]]) for key, arch, entry in listed]
    except _FAULTS:
        raise data.error("damaged: the table of contents is not that of a kpack archive") from None
    unzip = partial(budget.decompress, method="zstd", size=None)
    return [
        Part(f"{key} {arch}", partial(unzip, blob) if is_compressed else blob, AMDGPU, arch, "hip")
        for key, arch, blob in stored
    ]


def _blobs(data: Bytes, table: Any, budget: Budget) -> Iterator[Bytes]:
    scheme = table.get("compression_scheme", "none")
    if scheme == "none":
        yield from (data.slice(int(blob["offset"]), int(blob["size"]), "a code object") for blob in table["blobs"])
    elif scheme == "zstd-per-kernel":
        [count], at = data.unpack("I", table["zstd_offset"], "the frame count"), table["zstd_offset"] + 4
        budget.count(data, count)
        for _ in range(count):
            [size] = data.unpack("I", at, "a frame's size")
            yield data.slice(at + 4, size, "a compressed code object")
            at += 4 + size
    else:
        raise data.error(f"kpack archive with the unknown compression {scheme}")


CONTAINER = Container(lambda data: data.starts_with(MAGIC), entries, lambda _, place: place.as_linked())
