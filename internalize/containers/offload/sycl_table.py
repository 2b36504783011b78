"""The file tables that intel/llvm's sycl-post-link writes, and the names in a SYCL image's properties.

Layouts: llvm/lib/Support/{PropertySetIO,Base64,SimpleTable}.cpp.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from ...base.names import decode
from ...base.textio import decode_text
from ...errors import InputError
from ...model import NestedPath
from ..budget import Budget
from ..format import Container, Part
from ..reader import Bytes, map_beside, map_file

BYTE_ARRAY = 2
_TITLES = re.compile(r"\s*\[((?:\w+\|)*Code(?:\|\w+)*)\][ \t]*(?:\n|\Z)")
_MAPPING = "@global_id_mapping"
_BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

Properties = dict[str, dict[str, bytes]]


def image_part(name: str, data: Bytes | InputError, triple: str, kernels: list[str], properties: Properties) -> Part:
    # A device_global is registered under a unique id, which the program metadata maps to its symbol.
    metadata = properties.get("SYCL/program metadata", {})
    mapped = {key.removesuffix(_MAPPING): value for key, value in metadata.items() if key.endswith(_MAPPING)}
    ids = dict.fromkeys((*properties.get("SYCL/device globals", ()), *mapped))
    variables = tuple(decode(mapped[key]) if key in mapped else key for key in ids)
    exported = properties.get("SYCL/exported symbols", ())  # The entry table lists these functions too.
    listed = (name for name in kernels if name not in exported)
    names = tuple(dict.fromkeys((*listed, *properties.get("SYCL/kernel names", ()))))
    is_tied = "compile_target" in properties.get("SYCL/device requirements", ())
    return Part(name, data, triple, language="sycl", kernels=names, variables=variables, is_tied=is_tied)


def byte_array(value: Bytes) -> bytes:
    [bits] = value.unpack("Q", 0, "a property's value")
    return value.read(8, (bits + 7) // 8, "a property's value")


def file_table(table: Bytes, budget: Budget) -> Iterator[Part]:
    text = decode_text(table.all(), table.origin)
    header, *rows = (line.strip() for line in text.split("\n") if line.strip())
    titles = header[1:-1].split("|")
    for row in rows:
        cells = dict(zip(titles, row.split("|"), strict=False))
        try:
            if row.count("|") + 1 != len(titles):
                raise table.error(f"a row does not have the table's {len(titles)} columns")
            symbols, properties = (_read_text(table, cells.get(title)) for title in ("Symbols", "Properties"))
            code = _open(table, cells["Code"])
            yield image_part(cells["Code"], code, "", symbols.split(), _parse_properties(properties, table.origin))
        except InputError as error:
            yield Part(row, error)


def _open(table: Bytes, name: str) -> Bytes:
    """The paths are relative to where sycl-post-link ran: beside the table, or else here."""
    data = map_beside(table, name)
    if isinstance(data, Bytes):
        return data
    if os.path.isfile(name) and not table.origin.parts:
        return map_file(os.path.abspath(name), table.origin / name)
    raise data


def _read_text(table: Bytes, name: str | None) -> str:
    return decode_text(_open(table, name).all(), table.origin / name) if name else ""


def _parse_properties(text: str, origin: NestedPath) -> Properties:
    sets: Properties = {}
    current = None
    for line in filter(None, map(str.strip, text.split("\n"))):
        if line.startswith("[") and line.endswith("]"):
            current = sets.setdefault(line[1:-1], {})
        elif current is not None and (match := re.fullmatch(r"([^=]+)=(\d)\|([-A-Za-z0-9+/]+)", line)):
            is_array = int(match[2]) == BYTE_ARRAY and "-" not in match[3]
            current[match[1]] = byte_array(Bytes(_decode_base64(match[3]), origin)) if is_array else b""
        else:
            raise InputError(origin, f"not a line of a property file: {line[:80]}")
    return sets


def _decode_base64(text: str) -> bytes:
    """intel/llvm's own Base64: least significant bits first, and no padding."""
    groups = (text[at : at + 4] for at in range(0, len(text), 4))
    words = (sum(_BASE64.index(char) << 6 * place for place, char in enumerate(group)) for group in groups)
    return b"".join(word.to_bytes(3, "little") for word in words)[: len(text) * 3 // 4]


CONTAINER = Container(
    lambda data: bool(_TITLES.match(data.text_head())), file_table, lambda _, place: place.as_linked()
)
