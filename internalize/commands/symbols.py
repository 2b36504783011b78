"""`symbols`: lists every symbol's fate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from ..base.fork_lock import turn
from ..base.textio import PathLike
from ..base.typed_names import Names
from ..options import Options
from ..results import Fate, Report, SymbolResult
from .command import DEFAULTS, INPUTS, Argument, Command
from .record import in_order
from .run import Run


@turn()
def symbols(
    inputs: Sequence[PathLike], options: Options = DEFAULTS, *, names: Sequence[str] = (), fates: Sequence[str] = ()
) -> Report:
    """Every symbol's fate and its reason, or only those that match the globs in `names` and one of `fates`."""

    def wanted(rows: Sequence[SymbolResult]) -> tuple[SymbolResult, ...]:
        known = Names(row.name for row in rows)
        named = {name for pattern in names for name in known.matching(pattern)} if names else known.raw
        return tuple(row for row in rows if row.name in named and (not fates or row.fate in fates))

    run = Run(COMMAND, inputs, options)
    run.restrict(run.build.with_sources_judged())
    results = run.judge_all(symbols=lambda _: True)
    images = [replace(r.image, needs=None, symbols=wanted(r.image.symbols or ())) for r in results]
    run.add(note for result in results for note in result.notes)
    return run.conclude(images, in_order(run.build_findings(gate=False)), needs="unused")


COMMAND = Command(
    "symbols", lambda given, options: symbols(given.inputs, options, names=given.name or (), fates=given.fate or ()),
    ("ocml.bc --policy generic --keep '__ocml_sin*'", "grid.o --fate removed"),
    (
        INPUTS,
        Argument("--name", action="append", metavar="GLOB", help="only symbols whose raw or demangled name matches"),
        Argument("--fate", action="append", choices=get_args(Fate), help="only symbols with this fate"),
    ),
    view="symbols",
)  # fmt: skip
