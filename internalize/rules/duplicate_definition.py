"""Two files of one link define the same symbol."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..base.names import listing
from ..model import Module
from ..passes.symbol_resolution import resolve
from ..results import Finding
from .rule import Rule


def _duplicates(modules: Sequence[Module]) -> Iterator[Finding]:
    if len(modules) < 2:
        return
    files: dict[str, list[str]] = {}
    for name, first, second in resolve(modules).duplicates:
        files.setdefault(name, [modules[first].name]).append(modules[second].name)
    for name, units in files.items():
        yield Finding(
            "duplicate-definition",
            "error",
            name,
            "",
            "the device link",
            f"{listing(units)} each define it, and no definition is weak",
            'the link fails with "duplicate symbol"',
            "keep one definition, or check the files separately if they are not linked together",
        )


RULE = Rule(
    summaries={"duplicate-definition": "Two files of one link define the symbol, and neither definition is weak."},
    title="{} is defined more than once",
    in_simulation=lambda case: _duplicates(case.simulation.at_link),
    surely_silent=lambda case: not any(_duplicates(case.link.outlines)),
    ignores_dead_code=lambda _: True,
)
