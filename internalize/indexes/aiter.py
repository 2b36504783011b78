"""AITER's tables, hsa/GPU/OPERATION/*.csv, whose rows each give a kernel and its file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from glob import escape
from io import BufferedReader

from ..base.textio import as_text, text_of
from .format import GPU_IN_PATH, Index, Lookup

# Here the loader picks a folder by the product, so each must have every file (csrc/cpp_itfs/mha_fwd.cu).
_BY_PRODUCT: dict[tuple[str, ...], list[str]] = {("gfx942", "fmha_v3_fwd"): ["MI300/", "MI308/"]}


_COMMENT = re.compile(r"""("[^"\n]*")|/\*(?s:.*?)(?:\*/|\Z)|(?:#|(?<!:)//|(?<![^ \t\n]);).*""")


def _without_comments(text: str) -> str:
    """As hsa/codegen.py reads a table."""
    return _COMMENT.sub(lambda match: match[1] or "", text)


def _recognise(path: str, head: bytes) -> bool:
    header = _without_comments(text_of(head)).lstrip().partition("\n")[0] if path.endswith(".csv") else ""
    return "knl_name" in header and ("knl_file" in header or "co_name" in header)


def _read(path: str, file: BufferedReader) -> Iterator[Lookup]:
    import csv

    gpu = "".join(list(filter(GPU_IN_PATH.fullmatch, os.path.dirname(path).split("/")[-3:]))[-1:])
    folders = _BY_PRODUCT.get(tuple(path.split("/")[-3:-1]), [""])
    try:
        lines = _without_comments(as_text(file).read()).split("\n")
        header, *rows = ([cell.strip() for cell in row] for row in csv.reader(lines) if "".join(row).strip())
    except csv.Error as error:
        raise ValueError(error) from None
    name, code = header.index("knl_name"), header.index("knl_file" if "knl_file" in header else "co_name")
    for number, row in enumerate(rows, 1):
        if len(row) <= max(name, code) or not (row[name] and row[code]):
            raise ValueError(f"row {number} lacks a kernel or a file")
        yield from (Lookup(names=[row[name]], files=[folder + escape(row[code])], gpu=gpu) for folder in folders)


INDEX = Index(recognise=_recognise, read=_read)
