"""RPM packages: a lead, two headers, and a compressed cpio archive (RPM's docs/manual/format_v4.md)."""

from __future__ import annotations

from ..budget import Budget
from ..format import Container, Part
from ..reader import Bytes
from . import cpio, stream

_LEAD, _HEADER = 96, b"\x8e\xad\xe8\x01"


def _after_header(data: Bytes, at: int) -> int:
    header = data.read(at, 16, "an RPM header")
    if not header.startswith(_HEADER):
        raise data.error(f"damaged RPM file: no header at offset {at:,}")
    return at + 16 + 16 * int.from_bytes(header[8:12]) + int.from_bytes(header[12:])


def payload(data: Bytes, budget: Budget) -> list[Part]:
    rest = data.rest(_after_header(data, (_after_header(data, _LEAD) + 7) & ~7))
    if stream.CONTAINER.recognise(rest):
        [part] = stream.contents(rest, budget)
        rest = part.data if isinstance(part.data, Bytes) else rest
    if not cpio.CONTAINER.recognise(rest):
        raise data.error("its payload is in a format that is not opened; unpack it with `rpm2archive`")
    return cpio.members(rest, budget)


CONTAINER = Container(lambda data: data.starts_with(b"\xed\xab\xee\xdb"), payload, is_package=True)
