"""Picks the renderer for a format."""

from __future__ import annotations

import importlib

from ..base.fork_lock import turn
from ..commands import named
from ..errors import UsageError
from ..results import Report

_OPENINGS: dict[str, str | tuple[str, ...]] = {
    "text": ("passed: ", "failed: ", "incomplete: "),
    "json": '{\n  "schema": ',
    "sarif": '{\n  "$schema": "https://json.schemastore.org/sarif',
    "junit": '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="internalize"',
    "github": ("::error ", "::warning ", "::notice "),
    "markdown": "## internalize ",
    "html": "<!doctype html>",
}


@turn()
def render(report: Report, format: str = "text") -> str:
    """The report in one of its command's formats, with no colour and no list cut short."""
    if format not in (formats := named(report.command).formats):
        raise UsageError(f"{report.command} writes {', '.join(formats)}, not {format}")
    text: str = importlib.import_module(f"{__package__}.{format}").render(report)
    return text


def format_of(start: str) -> str | None:
    """The format of a report that starts with this text, if it is one of ours."""
    return next((format for format, opening in _OPENINGS.items() if start.startswith(opening)), None)
