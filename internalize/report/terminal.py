"""Lines, tables and colour for the text report. All text is made printable on its way in."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from ..base.names import printable

T = TypeVar("T")
_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "good": "1;32", "strong": "1", "faint": "2"}
_WIDEST_COLUMN = 48


_IN_PACKAGES = re.compile(r"(?<!\S)[^\s(]*/(?:site|dist)-packages/")


def wrapped(text: str, width: int | None, taken: int, indent: int) -> list[str]:
    """`taken` columns of the first line are in use. A path or an option is never split."""
    if not width or taken + len(text) <= width:
        return [text]
    wrapper = textwrap.TextWrapper(max(width, taken + 20), " " * taken, " " * indent)
    wrapper.break_long_words = wrapper.break_on_hyphens = False
    lines = wrapper.wrap(text)
    return [lines[0][taken:], *lines[1:]] if lines else [""]


class Page:
    def __init__(
        self, *, colour: bool = False, limit: int | None = None, width: int | None = None, package: str = ""
    ) -> None:
        """`limit` is the most items shown of any one list. With a `width`, sentences are wrapped.

        `package` is one that holds every input, so that sentences need not name it.
        """
        self._package = f"{package} > " if package else ""
        self._width = width
        self._colour = colour
        self._limit = limit
        self._lines: list[str] = []
        self.abridges = limit is not None

    def text(self) -> str:
        return "\n".join(self._lines).strip("\n") + "\n" if self._lines else ""

    def line(self, *pieces: str | tuple[str, str]) -> None:
        """Each piece is text, or text and its style."""
        self._lines.append(
            "".join(self._paint(*piece) if isinstance(piece, tuple) else printable(piece) for piece in pieces).rstrip()
        )

    def _paint(self, text: str, style: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{printable(text)}\x1b[0m" if self._colour and style else printable(text)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def field(self, label: str, text: str) -> None:
        self.sentence((f"  {label:<10} ", "faint"), text, indent=13)

    def fields(self, rows: Iterable[tuple[str, str]]) -> None:
        for label, text in rows:
            if text:
                self.field(label, text)

    def sentence(self, lead: tuple[str, str], text: str, style: str = "", indent: int = 2) -> None:
        text = _IN_PACKAGES.sub("", text.replace(self._package, "")) if self.abridges else text
        first, *rest = wrapped(printable(text), self._width, len(lead[0]), indent)
        self.line(lead, (first, style))
        for line in rest:
            self.line((line, style))

    def some(self, items: Sequence[T], noun: str, indent: str = "") -> Iterable[T]:
        """The items within the limit, and after them a line that counts the rest."""
        yield from items[: self._limit]
        if self._limit is not None and len(items) > self._limit:
            self.line((f"{indent}... and {len(items) - self._limit:,} more {noun}; --all shows them", "faint"))

    def shows(self, position: int) -> bool:
        return self._limit is None or position < self._limit

    def abridged(self, items: list[str]) -> list[str]:
        """Both ends of a long list that goes on one line."""
        if self._limit is None or len(items) <= self._limit:
            return items
        half = self._limit // 2
        return [*items[:half], f"({len(items) - 2 * half:,} more; --all shows them)", *items[-half:]]

    def table(
        self,
        titles: Sequence[str],
        rows: Sequence[Sequence[str]],
        noun: str = "",
        *,
        numbers: range = range(0),
        styles: Mapping[str, str] | None = None,
    ) -> None:
        """Cut to the limit if `noun` is given. The columns in `numbers` align right. `styles` is by first word."""
        shown = rows[: self._limit] if noun else rows
        widths = [
            min(max(len(printable(row[at])) for row in (titles, *shown)), _WIDEST_COLUMN) for at in range(len(titles))
        ]

        def padded(row: Sequence[str]) -> list[str]:
            cells = enumerate(zip(map(printable, row), widths, strict=True))
            return [(cell.rjust(width) if at in numbers else cell.ljust(width)) + "  " for at, (cell, width) in cells]

        self.line(("".join(padded(titles)).rstrip(), "faint"))
        for row in self.some(rows, noun) if noun else rows:
            self.line(*((cell, (styles or {}).get(cell.partition(" ")[0], "")) for cell in padded(row)))
