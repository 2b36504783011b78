"""--ignore: accepts faults by a pattern for their symbol, and by target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..base.glob import GlobList
from ..base.typed_names import Names
from ..errors import UsageError
from ..gpus.parse import as_typed
from ..gpus.targets import CodeTarget
from ..inputs.machines import Deployment
from ..results import ANY, Accepted, BaselineEntry
from ..rules.faults import Fault
from .rows import finding_of


class Acceptance(NamedTuple):
    remaining: Sequence[Fault]
    accepted: Sequence[Accepted] = ()
    stale: Sequence[BaselineEntry] = ()
    """The patterns or entries that accepted less than they allow, although their targets were checked."""


class _Pattern:
    def __init__(self, text: str, names: Names) -> None:
        glob, _, targets = text.rpartition("@") if "@" in text[1:] else (text, "", ANY)
        if not glob or not as_typed(targets):
            raise UsageError(f"--ignore takes GLOB or GLOB@ARCH, not '{text}'")
        self.text, self.entry, self.targets = text, BaselineEntry(ANY, glob, targets), as_typed(targets)
        self._symbols, self._targets = names.matching(glob), GlobList(self.targets)

    def matches(self, fault: Fault) -> bool:
        on_target = self._targets.match(fault.arch) or self._targets.match(CodeTarget.of(fault.arch).processor)
        return bool(on_target) and fault.symbol in self._symbols


def by_ignore(faults: Sequence[Fault], texts: Sequence[str], deployment: Deployment) -> Acceptance:
    names = Names(fault.symbol for fault in faults)
    patterns = [_Pattern(text, names) for text in texts]
    used: set[_Pattern] = set()
    remaining, accepted = [], []
    for fault in faults:
        if matching := [pattern for pattern in patterns if pattern.matches(fault)]:
            accepted.append(Accepted(finding_of(fault), f"--ignore {matching[0].text}", is_ignored=True))
            used.update(matching)
        else:
            remaining.append(fault)
    checked = (p for p in patterns if any(t == ANY or deployment.selects(CodeTarget.of(t)) for t in p.targets))
    return Acceptance(remaining, accepted, [pattern.entry for pattern in checked if pattern not in used])
