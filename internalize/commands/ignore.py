"""--ignore: accepts findings by a pattern for their symbol, and by target."""

from __future__ import annotations

from dataclasses import replace

from ..base.glob import GlobList
from ..base.typed_names import Names
from ..errors import UsageError
from ..gpus.parse import as_typed
from ..gpus.targets import CodeTarget
from ..inputs.machines import Deployment
from ..results import ANY, Accepted, BaselineEntry, Finding, IgnoredBy, Report


class _Pattern:
    def __init__(self, text: str, names: Names) -> None:
        glob, _, targets = text.rpartition("@") if "@" in text[1:] else (text, "", ANY)
        if not glob or not as_typed(targets):
            raise UsageError(f"--ignore takes GLOB or GLOB@ARCH, not '{text}'")
        self.reason = IgnoredBy(f"--ignore {text}")
        self.entry = BaselineEntry(ANY, glob, targets)
        self.targets = as_typed(targets)
        self._symbols, self._targets = names.matching(glob), GlobList(self.targets)

    def matches(self, finding: Finding) -> bool:
        on_target = self._targets.match(finding.arch) or self._targets.match(CodeTarget.of(finding.arch).processor)
        return bool(on_target) and finding.symbol in self._symbols


def apply_ignore(report: Report, deployment: Deployment) -> Report:
    names = Names(finding.symbol for finding in report.findings)
    patterns = [_Pattern(text, names) for text in deployment.options.ignore]
    used: set[_Pattern] = set()
    remaining, accepted = [], []
    for finding in report.findings:
        if matching := [pattern for pattern in patterns if pattern.matches(finding)]:
            accepted.append(Accepted(finding, matching[0].reason))
            used.update(matching)
        else:
            remaining.append(finding)
    # A pattern may be for a part that was not checked.
    checked = (p for p in patterns if any(t == ANY or deployment.selects(CodeTarget.of(t)) for t in p.targets))
    stale = tuple(pattern.entry for pattern in checked if pattern not in used and not report.problems)
    return replace(
        report, findings=tuple(remaining), accepted=(*report.accepted, *accepted), stale=report.stale + stale
    )
