"""MIOpen's databases of compiled kernels, which are SQLite files (MIOpen, kern_db.hpp).

They are a cache: MIOpen compiles what it does not find there, so no row is needed. The kernels' names are in its code.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from ...gpus.triples import AMDGPU
from ...model import NestedPath
from ..budget import Budget
from ..format import Container, Part
from ..reader import SNIFFED, Bytes

_TABLE = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'kern_db' AND rootpage > 0"
_ROWS = "SELECT CAST(kernel_name AS TEXT), CAST(kernel_blob AS BLOB), kernel_hash, uncompressed_size FROM kern_db"


def _rows(data: Bytes, budget: Budget) -> Iterator[Part]:
    import sqlite3
    from pathlib import Path

    on_disk = not data.origin.parts and Path(data.origin.file).is_file()
    # As immutable, it takes no lock and writes no journal.
    name = f"{Path(data.origin.file).absolute().as_uri()}?mode=ro&immutable=1" if on_disk else ":memory:"
    try:
        with closing(sqlite3.connect(name, uri=True)) as database:
            if not on_disk:  # SQLite refuses a copy in memory whose header asks for a write-ahead log.
                database.deserialize(b"".join((data.head(18), b"\1\1", data.rest(20).view())))
            for kernel, blob, digest, size in database.execute(_ROWS) if database.execute(_TABLE).fetchone() else ():
                budget.count(data)
                code = partial(_code, blob or b"", digest, size, data.origin, budget)
                yield Part(str(kernel), code, AMDGPU, language="hip", region="data")
    except sqlite3.Error as error:
        raise data.error(f"damaged SQLite database: {error}") from None


def _code(blob: bytes, digest: object, size: object, origin: NestedPath, budget: Budget) -> Bytes:
    import hashlib

    from ..packages.stream import opened

    code = Bytes(blob, origin)
    if size:
        with opened(io.BufferedReader(io.BytesIO(blob)), origin) as stream:
            code = budget.extract(code, stream, size if isinstance(size, int) and size > 0 else None)
    if hashlib.md5(code.view(), usedforsecurity=False).hexdigest() != digest:
        raise code.error("damaged: its hash does not match, so MIOpen throws when it loads it")
    return code


CONTAINER = Container(
    lambda data: data.starts_with(b"SQLite format 3\0") and b"kern_db" in data.head(SNIFFED),
    _rows,
    lambda _, place: place.as_scope().as_linked(),
)
