"""Picks the renderer for a format."""

from __future__ import annotations

import importlib

from ..base.fork_lock import turn
from ..commands import named
from ..errors import UsageError
from ..results import Report


@turn()
def render(report: Report, format: str = "text") -> str:
    """The report in one of its command's formats, with no colour and no list cut short."""
    if format not in (formats := named(report.command).formats):
        raise UsageError(f"{report.command} writes {', '.join(formats)}, not {format}")
    text: str = importlib.import_module(f"{__package__}.{format}").render(report)
    return text
