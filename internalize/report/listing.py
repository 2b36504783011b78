"""The result of a command that reads no input."""

from __future__ import annotations

from ..commands.command import Listing
from ..results import SCHEMA
from .json import dumps
from .terminal import Page


def render(listing: Listing, command: str, format: str | None, *, colour: bool) -> str:
    if format == "json":
        return dumps({"schema": SCHEMA, "command": command, **listing.document})
    page = Page(colour=colour)
    for label, text in listing.fields:
        page.field(label, text) if label else page.line((text, "strong"))
    for titles, rows in listing.tables:
        page.gap()
        page.table(titles, rows)
    return page.text()
