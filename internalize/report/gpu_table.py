"""The table of programs by GPUs, as every format shows it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..base.names import listing, short_name
from ..gpus.runtimes import Release
from ..results import Support

_PRODUCTS = 3
DASH = "-"
"""For a GPU of another vendor."""


class TableColumn(NamedTuple):
    gpu: str
    products: str
    rows: list[Support]

    @property
    def is_whole(self) -> bool:
        return all(row.resolves == "all" for row in self.rows)

    @property
    def oldest(self) -> str:
        releases = [Release.of(row.oldest_runtime) for row in self.rows if row.oldest_runtime]
        is_known = all(row.oldest_runtime for row in self.rows if row.images)
        return max(releases).title if releases and is_known else ""


def _merged(first: Support, second: Support) -> Support:
    """A package's row. The reason is that of the library in which the most names fail."""
    worst = max(first, second, key=lambda row: row.failing)
    kinds = {row.resolves for row in (first, second) if row.names or row.resolves != "all"} or {"all"}
    resolves = kinds.pop() if len(kinds) == 1 else "some" if worst.failing else "unknown"
    releases = [row.oldest_runtime for row in (first, second) if row.images]
    return worst._replace(
        resolves=resolves, names=first.names + second.names, failing=first.failing + second.failing,
        images=tuple(sorted({*first.images, *second.images})),
        oldest_runtime=max(filter(None, releases), key=Release.of, default=None) if all(releases) else None,
    )  # fmt: skip


def _shared_folder(programs: Sequence[str]) -> str:
    """A folder or package that holds them all, which is then named once."""
    starts = (programs[0][: end.end()] for end in re.finditer("/| > ", programs[0]))
    return max((start for start in starts if all(name.startswith(start) for name in programs)), key=len, default="")


class GpuTable:
    """A row is one program, or all the programs of an installed package."""

    def __init__(self, rows: Sequence[Support]) -> None:
        several = len({row.machine for row in rows}) > 1
        columns: dict[str, TableColumn] = {}
        self.cells: dict[str, dict[str, Support]] = {}
        for row in rows:
            title = row.gpu + (f" ({row.machine})" if several and row.machine else "")
            cells = self.cells.setdefault(str(row.package or row.program), {})
            cells[title] = _merged(cells[title], row) if title in cells else row
        for title, row in (item for cells in self.cells.values() for item in cells.items()):
            products = ", ".join(row.products if len(row.products) <= _PRODUCTS else (*row.products[:_PRODUCTS], "..."))
            columns.setdefault(title, TableColumn(title, products, [])).rows.append(row)
        self._noun = "package" if rows and all(row.package for row in rows) else "program"
        self.columns = list(columns.values())
        # What needs attention comes first.
        self.programs = sorted(self.cells, key=lambda p: -sum(row.resolves != "all" for row in self.cells[p].values()))
        self.prefix = _shared_folder(self.programs) if len(self.programs) > 1 else ""

    def headline(self) -> str:
        """For a run that passes."""
        if whole := [column.gpu for column in self.columns if column.is_whole]:
            return f"every name resolves on {listing(whole, most=16)}"
        return "each program's names resolve on the GPUs that it was built for"

    def cell(self, program: str, column: TableColumn) -> str:
        if (row := self.cells[program].get(column.gpu)) is None:
            return DASH
        return f"some ({row.names - row.failing:,} of {row.names:,})" if row.resolves == "some" else row.resolves

    @property
    def _is_list(self) -> bool:
        return len(self.columns) == 1 and len(self.programs) > 1

    def tables(self) -> list[tuple[list[str], list[list[str]]]]:
        if self._is_list:
            [column] = self.columns
            rows = [
                [p.removeprefix(self.prefix), self.cell(p, column), _why(self.cells[p][column.gpu])]
                for p in self.programs
            ]
            return [([self.prefix.strip() or self._noun, f"names that resolve on {column.gpu}", ""], rows)]
        if not self.columns:
            return []
        return [self.by_program(), self.by_gpu()] if len(self.programs) > 1 else [self.by_gpu()]

    def by_gpu(self) -> tuple[list[str], list[list[str]]]:
        """A row for each GPU. One program's results fit beside it."""
        alone = self.programs if len(self.programs) == 1 else []
        rows = [
            [
                c.gpu,
                c.products,
                *(text for p in alone for text in (self.cell(p, c), ", ".join(c.rows[0].images))),
                c.oldest,
            ]
            for c in self.columns
        ]
        return ["GPU", "products", *(("names that resolve", "from") if alone else ()), "known to load from"], rows

    def by_program(self) -> tuple[list[str], list[list[str]]]:
        rows = [
            [p.removeprefix(self.prefix), *(self.cell(p, c).partition(" ")[0] for c in self.columns)]
            for p in self.programs
        ]
        return [self.prefix.strip() or self._noun, *(column.gpu for column in self.columns)], rows

    def reasons(self) -> Iterator[str]:
        """One line for each program and cause, with the GPUs that share it."""
        alike: dict[tuple[str, tuple[object, ...]], list[str]] = {}
        for program in () if self._is_list else self.programs:
            for gpu, row in self.cells[program].items():
                if row.failing:
                    alike.setdefault((program, (row.failing, row.names, row.symbol, row.reason)), []).append(gpu)
        for (program, _), gpus in alike.items():
            row = self.cells[program][gpus[0]]
            yield f"{program.removeprefix(self.prefix)} on {listing(gpus, most=8)}: {explanation(row)}"


def _why(row: Support) -> str:
    return (row.reason or "").removeprefix("it is ") if row.failing else ""


def explanation(row: Support) -> str:
    if not row.failing:
        return (
            "some of it could not be checked"
            if row.resolves == "unknown"
            else f"from {listing(list(row.images), most=8)}"
        )
    example = short_name(row.symbol or "") + (f" in {row.source}" if row.source else "")
    return f"{row.failing:,} of {row.names:,} names fail, such as {example}: {row.reason}"
