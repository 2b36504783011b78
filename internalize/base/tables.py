"""The tables of facts that ship with the package as text."""

from __future__ import annotations

import os


def read_table(beside: str, name: str) -> list[dict[str, str]]:
    """The first line names the columns, `|` parts them, and `#` starts a line of comment."""
    with open(os.path.join(os.path.dirname(beside), name), encoding="utf-8") as file:
        titles, *rows = ([cell.strip() for cell in line.split("|")] for line in file if line[0] not in "#\n")
    return [dict(zip(titles, row, strict=True)) for row in rows]
