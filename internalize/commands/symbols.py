"""`symbols`: lists every symbol's fate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..names import demangle
from ..policy.glob import GlobList
from ..results import Report, SymbolResult
from .record import in_order
from .run import Run


def symbols(run: Run, names: Sequence[str] = (), fates: Sequence[str] = ()) -> Report:
    patterns = GlobList(names)

    def is_wanted(row: SymbolResult) -> bool:
        named = not names or row.name in names or patterns.match(row.name) or patterns.match(demangle(row.name))
        return bool(named) and (not fates or row.fate in fates)

    run.restrict(run.program.with_sources_judged())
    results = run.judge_all(symbols=lambda _: True)
    images = [replace(r.image, needs=None, symbols=tuple(filter(is_wanted, r.image.symbols or ()))) for r in results]
    run.notes += (note for result in results for note in result.notes)
    return run.conclude(images, in_order(run.program_findings(gate=False)), needs="unused")
