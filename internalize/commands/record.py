"""The one place that builds a `Report`, and so decides the exit status."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..options import Options
from ..program.outcomes import Gap, settled
from ..results import Finding, Image, Input, Report


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (f.severity, f.rule, f.symbol, f.arch, f.origin))


class Record:
    """Everything that a command has met. Whatever it could not check is a gap, and no report with a gap is clean."""

    def __init__(self, command: str, options: Options) -> None:
        self.command = command
        self.options = options
        self.inputs: list[Input] = []
        self.duplicates: dict[str, str] = {}
        self.gaps: list[Gap] = []
        self.notes: list[str] = []
        self.files: list[str] = []

    def include(self, other: Record) -> None:
        self.inputs += other.inputs
        self.duplicates |= other.duplicates
        self.gaps += other.gaps
        self.notes += other.notes
        self.files += other.files

    def report(self, images: Iterable[Image] = (), findings: Iterable[Finding] = (), **own: Any) -> Report:
        """`own` holds the fields of `Report` that only this command fills."""
        report = Report(
            command=self.command,
            images=tuple(images),
            findings=tuple(findings),
            problems=tuple(dict.fromkeys(gap.problem for gap in self.gaps)),
            inputs=settled(self.inputs, self.gaps, self.duplicates),
            notes=tuple(dict.fromkeys(self.notes)),
            strict=self.options.strict and self.command in ("check", "diagnose", "diff"),
            omit_resolved=self.options.omit_resolved,
            files=tuple(self.files),
            **own,
        )
        if self.command in ("check", "diff") and self.options.ignore:
            from .ignore import apply_ignore

            report = apply_ignore(report, self.options)
        if self.command in ("check", "diff") and (self.options.baseline, self.options.write_baseline) != (None, None):
            from .baseline import apply_baseline

            return apply_baseline(report, self.options)
        return report
