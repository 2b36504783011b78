"""HTML elements. Whatever is not already `Markup` is escaped, so a symbol's name cannot become a tag."""

from __future__ import annotations

import html
from collections.abc import Iterable

from ..base.names import printable


class Markup(str):
    __slots__ = ()


def join(children: Iterable[str]) -> Markup:
    return Markup("".join(c if isinstance(c, Markup) else html.escape(printable(c)) for c in children))


def tag(name: str, *children: str, **attributes: object) -> Markup:
    """`class_` stands for class, and an attribute that is None is left out."""
    listed = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{join([str(value)])}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{listed}>{join(children)}</{name}>")
