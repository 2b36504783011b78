"""The one place that builds a `Report`, and so decides the exit status."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from ..base import log
from ..base.names import demangle, listing
from ..base.textio import PathLike, label
from ..containers.format import InputFile
from ..facts.exemptions import Exempted
from ..inputs.machines import HERE, Deployment
from ..inputs.outcomes import Diagnostic, PatternUse, Unchecked, settled
from ..model import NestedPath
from ..options import Options
from ..policy.policies import AMDGPU_FLAG
from ..results import Accepted, BaselineEntry, Image, Problem, Report
from ..rules.faults import Fault
from .acceptance import Acceptance, by_ignore
from .command import Command
from .rows import finding_of


class ReportBuilder:
    """Everything that a command has met. No report with something unchecked is clean."""

    def __init__(self, command: Command, options: Options) -> None:
        self.command, self.options = command, options
        self.images: list[Image] = []
        self.omitted_images: list[Image] = []
        self.faults: list[Fault] = []
        self.inputs: list[InputFile] = []
        self.duplicates: dict[str, str] = {}
        self.unchecked: list[Unchecked] = []
        self.notes: list[str] = []
        self.files: list[str] = []
        self.written: list[str] = []
        self._exempted: list[Exempted] = []
        self._patterns: list[PatternUse] = []
        self._accepted: list[Accepted] = []
        self._stale: list[BaselineEntry] = []

    def add(self, diagnostics: Iterable[Diagnostic]) -> None:
        lists: dict[type, list[Any]] = {
            Unchecked: self.unchecked, InputFile: self.inputs, Exempted: self._exempted, PatternUse: self._patterns,
        }  # fmt: skip
        for diagnostic in diagnostics:
            lists.get(type(diagnostic), self.notes).append(diagnostic)

    def remaining(self, acceptance: Acceptance) -> Sequence[Fault]:
        """Records what was accepted, and returns the rest."""
        self._accepted += acceptance.accepted
        self._stale += acceptance.stale
        return acceptance.remaining

    def accept(self, deployment: Deployment, paths: Sequence[PathLike]) -> None:
        """Applies --ignore and the baseline to all the faults."""
        options = self.options
        self.faults = list(self.remaining(by_ignore(_in_order(self.faults), options.ignore, deployment)))
        if options.baseline is not None or options.write_baseline is not None:
            from .baseline import by_baseline

            self.faults = list(self.remaining(by_baseline(self, deployment, paths)))

    def build(self, **fields: Any) -> Report:
        """`fields` are those of `Report` that only this command fills."""
        is_gate, faults = "gate" in self.command.uses, _in_order(self.faults)
        unchecked = [*self.unchecked, *_links_to_settle(faults)]
        used = {pattern for pattern, is_used in self._patterns if is_used}
        unused = (f"--exclude {pattern} matches nothing" for pattern, _ in self._patterns if pattern not in used)
        report = Report(
            command=self.command.name,
            images=tuple(self.images),
            asked_about=(*self.options.require_arch, *map(_gpus_of, self.options.machine)),
            omitted_images=tuple(self.omitted_images),
            findings=tuple(map(finding_of, faults)),
            problems=tuple(dict.fromkeys(Problem(item.origin, item.message) for item in unchecked)),
            inputs=settled(self.inputs, unchecked, self.duplicates),
            notes=tuple(dict.fromkeys((*self.notes, *unused))),
            exempted=tuple(sorted(set(self._exempted), key=lambda item: (item.exemption.name, item.subject))),
            is_gate=is_gate,
            has_unmet_demand=not is_gate and any(fault.gpu and fault.is_error for fault in faults),
            strict=self.options.strict and is_gate,
            omit_resolved=self.options.omit_resolved,
            accepted=tuple(self._accepted),
            written=tuple(self.written),
            files=tuple(self.files),
            stale=() if unchecked else tuple(self._stale),  # An entry may be for the part that was not checked.
            **fields,
        )
        if log.is_on():
            _log_outcomes(report)
        return report


def _gpus_of(machine: PathLike) -> str:
    return "this machine" if machine == HERE else f"the machine of {label(machine)}"


def _in_order(faults: Iterable[Fault]) -> list[Fault]:
    """Each once, however many machines or modes of a GPU have it."""
    distinct = {fault._replace(gpu=None): fault for fault in faults}.values()
    return sorted(distinct, key=lambda f: (f.severity, f.kind.rule, f.symbol, f.arch, f.origin))


def _links_to_settle(faults: Iterable[Fault]) -> Iterable[Unchecked]:
    """Once such a name is accepted, the verdict is the same under either link."""
    names: dict[NestedPath, dict[str, None]] = {}
    for fault in (fault for fault in faults if fault.only_with_flag):
        names.setdefault(fault.program or fault.file, {})[demangle(fault.symbol)] = None
    for file, found in names.items():
        yield Unchecked.of(
            file,
            f"nothing shows whether it is linked with {AMDGPU_FLAG}, which would lose {listing(list(found))}. Pass the "
            "linked program or --link-command FILE, or choose: --policy driver is without it, --policy amdgpu-lto with",
        )


def _log_outcomes(report: Report) -> None:
    for item in report.inputs:
        log.info(f"{item.path}: {item.outcome}" + (f", since {item.reason}" if item.reason else ""))
    for image in (image for image in report.images if image.policy):
        log.info(f"{image.origin}: simulated under {image.policy} (source: {image.policy_from})")
    for exemption, subject in report.exempted:
        log.info(f"passed over {subject}, since {exemption.reason}")
