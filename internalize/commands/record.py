"""The one place that builds a `Report`, and so decides the exit status."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..base import log
from ..base.textio import PathLike
from ..containers.format import InputFile
from ..facts.exemptions import Exempted
from ..inputs.machines import Deployment
from ..inputs.outcomes import Diagnostic, Unchecked, settled
from ..results import Finding, Image, Problem, Report
from .command import Command


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda f: (f.severity, f.rule, f.symbol, f.arch, f.origin))


class Record:
    """Everything that a command has met. Whatever it could not check is a gap, and no report with a gap is clean."""

    def __init__(self, command: Command, deployment: Deployment, paths: Sequence[PathLike]) -> None:
        self.command = command
        self.deployment = deployment
        self.options = deployment.options
        self.paths = paths
        self.inputs: list[InputFile] = []
        self.duplicates: dict[str, str] = {}
        self.gaps: list[Unchecked] = []
        self.notes: list[str] = []
        self.exempted: list[Exempted] = []
        self.files: list[str] = []

    def add(self, diagnostics: Iterable[Diagnostic]) -> None:
        lists: dict[type, list[Any]] = {Unchecked: self.gaps, InputFile: self.inputs, Exempted: self.exempted}
        for remark in diagnostics:
            lists.get(type(remark), self.notes).append(remark)

    def include(self, other: Record) -> None:
        self.add((*other.inputs, *other.gaps, *other.notes, *other.exempted))
        self.duplicates |= other.duplicates
        self.files += other.files

    def report(self, images: Iterable[Image] = (), findings: Iterable[Finding] = (), **own: Any) -> Report:
        """`own` holds the fields of `Report` that only this command fills."""
        uses = self.command.uses
        report = Report(
            command=self.command.name,
            images=tuple(images),
            findings=tuple(findings),
            problems=tuple(dict.fromkeys(Problem(gap.origin, gap.message) for gap in self.gaps)),
            inputs=settled(self.inputs, self.gaps, self.duplicates),
            notes=tuple(dict.fromkeys(self.notes)),
            exempted=tuple(sorted(set(self.exempted), key=lambda item: (item.exemption.name, item.subject))),
            is_gate="gate" in uses,
            strict=self.options.strict and "gate" in uses,
            omit_resolved=self.options.omit_resolved,
            files=tuple(self.files),
            **own,
        )
        if log.is_on():
            _log_outcomes(report)
        return with_accepted(report, self.deployment, self.paths) if "accept" in uses else report


def with_accepted(report: Report, deployment: Deployment, paths: Sequence[PathLike]) -> Report:
    if deployment.options.ignore:
        from .ignore import apply_ignore

        report = apply_ignore(report, deployment)
    if (deployment.options.baseline, deployment.options.write_baseline) != (None, None):
        from .baseline import apply_baseline

        return apply_baseline(report, deployment, paths)
    return report


def _log_outcomes(report: Report) -> None:
    for item in report.inputs:
        log.info(f"{item.path}: {item.outcome}" + f", since {item.reason}" * bool(item.reason))
    for image in (image for image in report.images if image.policy):
        log.info(f"{image.origin}: simulated under {image.policy} (source: {image.policy_from})")
    for exemption, subject in report.exempted:
        log.info(f"passed over {subject}, since {exemption.reason}")
