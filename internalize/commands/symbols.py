"""`symbols`: lists every symbol's fate."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

from ..base.fork_lock import turn
from ..base.textio import PathLike
from ..base.typed_names import Names
from ..options import Options
from ..programs.images import SimulatedImage
from ..results import Fate, Report, SymbolResult
from ..rules.inspection import Inspection, inspect_compiled
from ..rules.link_inspection import LinkInspector
from .analysis import Analysis
from .command import DEFAULTS, INPUTS, Argument, Command


@turn()
def symbols(
    inputs: Sequence[PathLike], options: Options = DEFAULTS, *, names: Sequence[str] = (), fates: Sequence[str] = ()
) -> Report:
    """Every symbol's fate and its reason, or only those that match the globs in `names` and one of `fates`."""

    def wanted(rows: Sequence[SymbolResult]) -> tuple[SymbolResult, ...]:
        known = Names(row.name for row in rows)
        named = {name for pattern in names for name in known.matching(pattern)} if names else known.raw
        return tuple(row for row in rows if row.name in named and (not fates or row.fate in fates))

    def inspect_link(image: SimulatedImage) -> Inspection:
        inspector = LinkInspector(image, analysis.pipelines)
        return inspector.inspect(inspector.pipelines[0], symbols=True)

    analysis = Analysis.of(COMMAND, inputs, options)
    analysis.look_into_sources()
    build, report = analysis.build, analysis.report
    found = analysis.each(build.links, inspect_link)
    found |= analysis.each(build.compiled, lambda image: inspect_compiled(image, build, options, symbols=True))
    analysis.list_images({i: v._replace(symbols=wanted(v.symbols or ())) for i, v in found.items()}, with_needs=False)
    analysis.list_omitted_images()
    report.add(note for inspection in found.values() for note in inspection.notes)
    analysis.require_gpus()
    return report.build()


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
