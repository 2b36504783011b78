"""Two files of one link define the same symbol."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..base.names import listing
from ..model import Module
from ..passes.symbol_resolution import resolve
from .faults import Fault, FaultKind
from .rule import Rule


def _duplicates(modules: Sequence[Module]) -> Iterator[Fault]:
    if len(modules) < 2:
        return
    files: dict[str, list[str]] = {}
    for name, first, second in resolve(modules).duplicates:
        files.setdefault(name, [modules[first].name]).append(modules[second].name)
    fix = "keep one definition, or check the files separately if they are not linked together"
    effect = 'the link fails with "duplicate symbol"'
    for name, units in files.items():
        cause = f"{listing(units)} each define it, and no definition is weak"
        yield Fault(FaultKind.DUPLICATE_DEFINITION, cause, (fix,), name, "the device link", effect)


RULE = Rule(
    in_simulation=lambda case: _duplicates(case.simulation.at_link),
    surely_silent=lambda case: not any(_duplicates(case.link.outlines)),
    ignores_dead_code=lambda _: True,
)
