"""The libraries in libraries.txt."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache
from typing import Literal, cast

from ..base.tables import read_table

LibraryKind = Literal["", "dispatcher", "profiler"]


@cache
def _rows() -> list[tuple[re.Pattern[str], dict[str, str]]]:
    rows = read_table(__file__, "libraries.txt")
    return [(re.compile(rf"lib{row['soname'].replace(',', '|')}(?:[-.][0-9a-f]{{8}})?\.so[.\d]*"), row) for row in rows]


def kind_of_library(soname: str, exports: Callable[[str], bool]) -> LibraryKind:
    """`exports` says whether one of the library's symbols has a word in its name."""
    kinds = (row["kind"] for pattern, row in _rows() if pattern.fullmatch(soname) and exports(row["defines"]))
    return cast(LibraryKind, next(kinds, ""))
