"""hipBLASLt's table of its kernels other than GEMM, by GPU, operation and type."""

from __future__ import annotations

import os
from collections.abc import Iterator
from glob import escape
from io import BufferedReader

from .cursor import cursor_on
from .format import Index, Lookup


def _read(_: str, file: BufferedReader) -> Iterator[Lookup]:
    with cursor_on(file, is_yaml=False) as cursor:
        for gpu in cursor.keys():
            kernels = (k for types in cursor.value().values() for own in types.values() for k in own)
            # The loader drops the folder of the build machine, which some releases record.
            yield from (
                Lookup(names=[k["func_name"]], files=[escape(os.path.basename(k["co_path"]))], gpu=gpu) for k in kernels
            )


INDEX = Index(
    recognise=lambda path, _: os.path.basename(path).startswith("hipblasltExtOpLibrary") and ".dat" in path[-9:],
    read=_read,
)
