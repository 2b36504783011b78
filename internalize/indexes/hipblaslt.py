"""hipBLASLt's table of its kernels other than GEMM, by GPU, operation and type."""

from __future__ import annotations

import os
from collections.abc import Iterator
from glob import escape
from io import BufferedReader

from .cursor import cursor_on
from .format import Index, Lookup, in_xnack_modes


def _read(path: str, file: BufferedReader) -> Iterator[Lookup]:
    with cursor_on(file, is_yaml=False) as cursor:
        for gpu in cursor.keys():
            kernels = (k for types in cursor.value().values() for entries in types.values() for k in entries)
            for kernel in kernels:
                # The loader puts the table's folder before the path, even before an absolute one.
                stem, _, ending = escape(kernel["co_path"].lstrip("/")).rpartition(".")
                yield Lookup(names=[kernel["func_name"]], files=in_xnack_modes(stem, ending), gpu=gpu)


INDEX = Index(
    recognise=lambda path, _: os.path.basename(path).startswith("hipblasltExtOpLibrary") and ".dat" in path[-9:],
    read=_read,
)
