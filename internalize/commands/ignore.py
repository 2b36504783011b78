"""--ignore: accepts findings by a pattern for their symbol, and by target."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

from ..errors import UsageError
from ..names import demangle, without_return_type
from ..options import Options
from ..policy.glob import GlobList
from ..results import ANY, Accepted, BaselineEntry, Finding, IgnoredBy, Report
from ..targets import TargetId, as_typed


class _Pattern:
    def __init__(self, text: str) -> None:
        glob, _, targets = text.rpartition("@") if "@" in text[1:] else (text, "", ANY)
        if not glob or not as_typed(targets):
            raise UsageError(f"--ignore takes GLOB or GLOB@ARCH, not '{text}'")
        self.reason = IgnoredBy(f"--ignore {text}")
        self.entry = BaselineEntry(ANY, glob, targets)
        self.targets = as_typed(targets)
        self._symbols, self._targets = GlobList([glob]), GlobList(self.targets)
        self._has_symbol = cache(self._matches_symbol)

    def matches(self, finding: Finding) -> bool:
        on_target = self._targets.match(finding.arch) or self._targets.match(TargetId.parse(finding.arch).processor)
        return bool(on_target) and self._has_symbol(finding.symbol)

    def _matches_symbol(self, name: str) -> bool:
        if name == self.entry.symbol or self._symbols.match(name):
            return True
        pretty = demangle(name)
        return any(self._symbols.match(spelling) for spelling in (pretty, without_return_type(pretty)))


def apply_ignore(report: Report, options: Options) -> Report:
    patterns = [_Pattern(text) for text in options.ignore]
    used: set[_Pattern] = set()
    remaining, accepted = [], []
    for finding in report.findings:
        if matching := [pattern for pattern in patterns if pattern.matches(finding)]:
            accepted.append(Accepted(finding, matching[0].reason))
            used.update(matching)
        else:
            remaining.append(finding)
    # A pattern may be for a part that was not checked.
    was_checked = (
        p for p in patterns if not report.problems and (ANY in p.targets or any(map(options.selects, p.targets)))
    )
    stale = tuple(pattern.entry for pattern in was_checked if pattern not in used)
    return replace(report, findings=tuple(remaining), accepted=tuple(accepted), stale=stale)
