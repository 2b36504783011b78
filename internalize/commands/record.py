"""The one place that builds a `Report`, and so decides the exit status."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..options import Options
from ..results import Finding, Image, Problem, Report


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (f.severity, f.rule, f.symbol, f.arch, f.origin))


class Record:
    """What a command has met so far, apart from its findings."""

    def __init__(self, command: str, options: Options) -> None:
        self.command = command
        self.options = options
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.files: list[str] = []

    def report(self, images: Iterable[Image] = (), findings: Iterable[Finding] = (), **own: Any) -> Report:
        """`own` holds the fields of `Report` that only this command fills."""
        report = Report(
            command=self.command,
            images=tuple(images),
            findings=tuple(findings),
            problems=tuple(dict.fromkeys(self.problems)),
            notes=tuple(dict.fromkeys(self.notes)),
            strict=self.options.strict and self.command in ("check", "diagnose", "diff"),
            files=tuple(self.files),
            **own,
        )
        if self.command in ("check", "diff") and (self.options.baseline, self.options.write_baseline) != (None, None):
            from .baseline import apply_baseline

            return apply_baseline(report, self.options)
        return report
