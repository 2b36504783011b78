"""Picks the renderer for a format."""

from __future__ import annotations

import importlib

from ..errors import UsageError
from ..results import Report
from ..turns import turn

_FINDINGS = ("text", "json", "sarif", "github", "junit", "markdown", "html")
FORMATS = {
    "check": _FINDINGS,
    "diagnose": _FINDINGS,
    "diff": _FINDINGS,
    "compare": ("text", "json", "markdown", "html"),
    "why": ("text", "json", "dot"),
    "symbols": ("text", "json"),
    "images": ("text", "json"),
    "apply": ("text", "json"),
}


@turn()
def render(report: Report, format: str = "text") -> str:
    """The report in one of its command's formats, with no colour and no list cut short."""
    if format not in FORMATS[report.command]:
        raise UsageError(f"{report.command} writes {', '.join(FORMATS[report.command])}, not {format}")
    text: str = importlib.import_module(f"{__package__}.{format}").render(report)
    return text
