"""`check`: finds the names that the host cannot resolve."""

from __future__ import annotations

from ..results import Report
from .run import Run


def check(run: Run, *, with_symbols: bool = False) -> Report:
    results = run.judge_all(symbols=lambda _: with_symbols)
    return run.conclude([result.image for result in results], run.findings(results))
