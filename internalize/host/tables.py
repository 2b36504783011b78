"""The tables that a compiler leaves in a host file's data: offload entries, and the wrappers of fat binaries."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..containers.objects.sections import KPACK_SECTION, KPACK_WRAPPER, WRAPPER_SECTIONS
from ..containers.reader import Bytes
from ..model import Language, LookupScope, Need
from . import entries
from .entries import ENTRY_SECTION, OffloadEntry
from .format import HostCode, Wrapper
from .memory import HostMemory

_OLD_ENTRY, _NEW_ENTRY, _WRAPPER_SIZE = 32, 56, 24
_WRAPPER_MAGICS: dict[bytes, Language] = {b"\xb1CbF": "cuda", b"FPIH": "hip", KPACK_WRAPPER: "hip"}


class HostTable(NamedTuple):
    """A section."""

    name: str
    address: int
    data: Bytes


def is_table(name: str) -> bool:
    return name in WRAPPER_SECTIONS or name == KPACK_SECTION or bool(ENTRY_SECTION.fullmatch(name))


def with_tables(host: HostCode, memory: HostMemory, tables: list[HostTable]) -> HostCode:
    listed = [pair for table in tables if ENTRY_SECTION.fullmatch(table.name) for pair in _entries(memory, table)]
    for table in tables:
        if table.name == KPACK_SECTION:
            from ..containers.offload.kpack import read_reference

            host = replace(host, kpack=read_reference(table.data))
    return replace(
        host,
        offloads=True,
        needs=tuple(need for need, _ in listed),
        handles={address: need.symbol for need, address in listed if need.kind == "kernel"},
    )


def _entries(memory: HostMemory, table: HostTable) -> Iterator[tuple[Need, int]]:
    """Each need, and its host address."""
    name, address, data = table
    origin = str(data.origin)
    # The first word cannot tell the layouts apart here: before relocation it is zero in both.
    is_old = entries.has_old_layout(name) and data.head(10) != bytes(8) + b"\1\0"
    step = _OLD_ENTRY if is_old else _NEW_ENTRY
    if data.size % step:
        raise data.error(f"damaged: {name} does not hold whole entries of {step} bytes")
    for at in range(0, data.size, step):
        if is_old:
            kind, (size, flags) = 0, data.unpack("QI", at + 16, "an offload entry")
        else:
            kind, flags, size = data.unpack("HI16xQ", at + 10, "an offload entry")
        pointer = memory.pointer(address + at + (8 if is_old else 24), "an offload entry")
        if not pointer and not any(data.read(at, step, "an offload entry")):
            continue  # Padding.
        entry = OffloadEntry(memory.string(pointer, "an offload entry's name"), size, flags, kind)
        if need := entries.from_entry(entry, name, origin):
            # `clang -r` has already done its own device link. It puts a suffix on its table's name.
            is_apart = need.language == "openmp" and not name.endswith("_entries")
            handle = memory.pointer(address + at + (0 if is_old else 16), "an offload entry")
            yield need._replace(scope=LookupScope(data.origin, "relocatable" if is_apart else "file")), handle


def wrappers(memory: HostMemory, tables: Iterable[HostTable]) -> dict[int, Wrapper]:
    found, origin = {}, memory.data.origin
    for name, address, data in (table for table in tables if table.name in WRAPPER_SECTIONS):
        at = 0
        while (at := data.skip_padding(at)) < data.size:
            magic, version, number = data.unpack("4sI8xI4x", at, "a fat binary's wrapper")
            if magic not in _WRAPPER_MAGICS:
                raise data.error(f"damaged: {name} has no fat binary's wrapper at offset {at:,}")
            offset = memory.offset_of(memory.pointer(address + at + 8, "a fat binary's wrapper"))
            scope = LookupScope(origin) if offset is None else LookupScope(origin, "blob", offset)
            scope = LookupScope(origin, "kpack", number) if magic == KPACK_WRAPPER else scope
            found[address + at] = Wrapper(_WRAPPER_MAGICS[magic], scope, is_device_link=version == 2)
            at += _WRAPPER_SIZE
    return found
