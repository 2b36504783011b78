"""intel/llvm's SYCL images: the descriptors in a host binary, and sycl-post-link's file tables.

Layouts: sycl/source/detail/compiler.hpp, llvm/lib/Support/{PropertySetIO,Base64,SimpleTable}.cpp.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from ..errors import InputError
from ..model import Origin
from ..names import decode
from ..textio import decode_text
from .budget import Budget
from .elf import Elf
from .memory import Memory
from .reader import Bytes, Part, map_beside, map_file

_TRIPLES = {"amdgcn": "amdgcn-amd-amdhsa", "nvptx64": "nvptx64-nvidia-cuda"}
# By version: the size of an image's record, and the offset of its image pointer.
_IMAGE_LAYOUTS = {1: (96, 48), 2: (96, 48), 3: (80, 32)}
_NEW_ENTRY = (0, 1, 8, 0)
_BYTE_ARRAY = 2
_MAPPING = "@global_id_mapping"
_BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

Properties = dict[str, dict[str, bytes]]


def images(file: Elf, descriptors: Iterable[int], budget: Budget) -> Iterator[Part]:
    memory = Memory(file)
    for descriptor in descriptors:
        yield from _registered(memory, descriptor, budget)


def _registered(memory: Memory, descriptor: int, budget: Budget) -> Iterator[Part]:
    """The images that one call to __sycl_register_lib registers."""
    data = memory.file.data
    version, count = memory.at(descriptor, "the SYCL descriptor").unpack("HH", 0, "the SYCL descriptor")
    if version != 1:
        raise data.error(f"SYCL descriptor of unknown version {version}")
    record = memory.pointer(descriptor + 8, "the SYCL descriptor")
    for _ in range(count):
        budget.count(data)
        [version] = memory.at(record, "a SYCL image").unpack("H", 0, "a SYCL image")
        if version not in _IMAGE_LAYOUTS:
            raise data.error(f"SYCL image of unknown version {version}")
        size, first = _IMAGE_LAYOUTS[version]
        target = memory.string(memory.pointer(record + 8, "a SYCL image"), "a SYCL target")
        begin, end, *tables = (memory.pointer(record + at, "a SYCL image") for at in range(first, size, 8))
        kernels = list(_entries(memory, tables[0], tables[1], budget))
        properties = _property_sets(memory, tables[2], tables[3], budget)
        triple = _TRIPLES.get(target.removeprefix("llvm_"), "")
        yield _part(f"sycl-{target}", memory.span(begin, end, "a SYCL image"), triple, kernels, properties)
        record += size


def _part(name: str, data: Bytes | InputError, triple: str, kernels: list[str], properties: Properties) -> Part:
    # A device_global is registered under a unique id, which the program metadata maps to its symbol.
    metadata = properties.get("SYCL/program metadata", {})
    mapped = {key.removesuffix(_MAPPING): value for key, value in metadata.items() if key.endswith(_MAPPING)}
    ids = dict.fromkeys((*properties.get("SYCL/device globals", ()), *mapped))
    variables = tuple(decode(mapped[key]) if key in mapped else key for key in ids)
    names = tuple(dict.fromkeys((*kernels, *properties.get("SYCL/kernel names", ()))))
    return Part(name, data, triple, language="sycl", kernels=names, variables=variables)


def _entries(memory: Memory, at: int, end: int, budget: Budget) -> Iterator[str]:
    while at < end:
        budget.count(memory.file.data)
        is_new = memory.at(at, "a SYCL entry").unpack("QHHI", 0, "a SYCL entry") == _NEW_ENTRY
        yield memory.string(memory.pointer(at + (24 if is_new else 8), "a SYCL entry"), "a kernel's name")
        at += 56 if is_new else 32


def _property_sets(memory: Memory, begin: int, end: int, budget: Budget) -> Properties:
    sets: Properties = {}
    for record in range(begin, end, 24):
        budget.count(memory.file.data)
        name, first, last = (memory.pointer(record + at, "a property set") for at in (0, 8, 16))
        properties = sets.setdefault(memory.string(name, "a property set's name"), {})
        for at in range(first, last, 32):
            budget.count(memory.file.data)
            kind, size = memory.at(at, "a property").unpack("I4xQ", 16, "a property")
            value = b""
            if kind == _BYTE_ARRAY:
                address = memory.pointer(at + 8, "a property")
                value = _byte_array(memory.span(address, address + size, "a property's value"))
            properties[memory.string(memory.pointer(at, "a property"), "a property's name")] = value
    return sets


def _byte_array(value: Bytes) -> bytes:
    [bits] = value.unpack("Q", 0, "a property's value")
    return value.read(8, (bits + 7) // 8, "a property's value")


def file_table(text: str, table: Bytes) -> Iterator[Part]:
    header, *rows = (line.strip() for line in text.split("\n") if line.strip())
    titles = header[1:-1].split("|")
    for row in rows:
        cells = dict(zip(titles, row.split("|"), strict=False))
        try:
            if row.count("|") + 1 != len(titles):
                raise table.error(f"a row does not have the table's {len(titles)} columns")
            symbols, properties = (_read_text(table, cells.get(title)) for title in ("Symbols", "Properties"))
            code = _open(table, cells["Code"])
            yield _part(cells["Code"], code, "", symbols.split(), _parse_properties(properties, table.origin))
        except InputError as error:
            yield Part(row, error)


def _open(table: Bytes, name: str) -> Bytes:
    """The paths are relative to where sycl-post-link ran: beside the table, or else here."""
    data = map_beside(table, name)
    if isinstance(data, Bytes):
        return data
    if os.path.isfile(name):
        return map_file(os.path.abspath(name), table.origin / name)
    raise data


def _read_text(table: Bytes, name: str | None) -> str:
    return decode_text(_open(table, name).all(), table.origin / name) if name else ""


def _parse_properties(text: str, origin: Origin) -> Properties:
    sets: Properties = {}
    current = None
    for line in filter(None, map(str.strip, text.split("\n"))):
        if line.startswith("[") and line.endswith("]"):
            current = sets.setdefault(line[1:-1], {})
        elif current is not None and (match := re.fullmatch(r"([^=]+)=(\d)\|([-A-Za-z0-9+/]+)", line)):
            is_array = int(match[2]) == _BYTE_ARRAY and "-" not in match[3]
            current[match[1]] = _byte_array(Bytes(_decode_base64(match[3]), origin)) if is_array else b""
        else:
            raise InputError(origin, f"not a line of a property file: {line[:80]}")
    return sets


def _decode_base64(text: str) -> bytes:
    """intel/llvm's own Base64: least significant bits first, and no padding."""
    groups = (text[at : at + 4] for at in range(0, len(text), 4))
    words = (sum(_BASE64.index(char) << 6 * place for place, char in enumerate(group)) for group in groups)
    return b"".join(word.to_bytes(3, "little") for word in words)[: len(text) * 3 // 4]
