"""The table of programs by GPUs, as every format shows it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..base.names import demangle, listing
from ..gpus.runtimes import Release
from ..results import Support

_PRODUCTS = 3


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


class GpuTable:
    def __init__(self, rows: Sequence[Support]) -> None:
        several = len({row.machine for row in rows}) > 1
        columns: dict[str, TableColumn] = {}
        self.cells: dict[str, dict[str, Support]] = {}
        for row in rows:
            title = row.gpu + (f" ({row.machine})" if several and row.machine else "")
            products = ", ".join(row.products if len(row.products) <= _PRODUCTS else (*row.products[:_PRODUCTS], "..."))
            columns.setdefault(title, TableColumn(title, products, [])).rows.append(row)
            self.cells.setdefault(row.program, {})[title] = row
        self.columns = list(columns.values())
        # What needs attention comes first.
        self.programs = sorted(self.cells, key=lambda p: -sum(row.resolves != "all" for row in self.cells[p].values()))
        # A folder or package that holds them all is named once.
        starts = (self.programs[0][: end.end()] for end in re.finditer("/| > ", "".join(self.programs[:1])))
        shared = [start for start in starts if all(program.startswith(start) for program in self.programs)]
        self.prefix = shared[-1] if shared and len(self.programs) > 1 else ""

    def headline(self) -> str:
        if whole := [column.gpu for column in self.columns if column.is_whole]:
            return f"everything runs on {listing(whole, most=16)}"
        if any(all(row.resolves in ("all", "unknown") for row in column.rows) for column in self.columns):
            return "no GPU is known to run everything"
        return "no GPU runs everything"

    def cell(self, program: str, column: TableColumn) -> str:
        row = self.cells[program].get(column.gpu)
        return (
            ""
            if row is None
            else f"some ({row.names - row.failing:,} of {row.names:,})"
            if row.resolves == "some"
            else row.resolves
        )

    def tables(self) -> list[tuple[list[str], list[list[str]]]]:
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
        return [self.prefix.strip() or "program", *(column.gpu for column in self.columns)], rows

    def reasons(self) -> Iterator[str]:
        """One line for each program and cause, with the GPUs that share it."""
        alike: dict[tuple[str, tuple[object, ...]], list[str]] = {}
        for program in self.programs:
            for gpu, row in self.cells[program].items():
                if row.failing:
                    alike.setdefault((program, (row.failing, row.names, row.symbol, row.reason)), []).append(gpu)
        for (program, _), gpus in alike.items():
            row = self.cells[program][gpus[0]]
            yield f"{row.program.removeprefix(self.prefix)} on {listing(gpus, most=8)}: {explanation(row)}"


def explanation(row: Support) -> str:
    if not row.failing:
        return (
            "some of it could not be checked"
            if row.resolves == "unknown"
            else f"from {listing(list(row.images), most=8)}"
        )
    example = demangle(row.symbol or "") + (f" in {row.source}" if row.source else "")
    return f"{row.failing:,} of {row.names:,} names fail, such as {example}: {row.reason}"
