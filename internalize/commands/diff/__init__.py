"""`diff`: what the host can resolve in one build and not in the next."""

from __future__ import annotations

from dataclasses import replace

from ...base.fork_lock import turn
from ...base.textio import PathLike
from ...inputs.machines import deployment_of
from ...options import Options
from ...results import Report
from ..command import DEFAULTS, GATE_FORMATS, Argument, Command
from ..report_builder import ReportBuilder
from .pairs import pairs
from .sides import read_sides
from .subtraction import Subtraction


@turn()
def diff(old: PathLike, new: PathLike, options: Options = DEFAULTS) -> Report:
    """What the host can no longer resolve. Each side is a file, a directory or a saved JSON report."""
    report, deployment = ReportBuilder(COMMAND, options), deployment_of(options)
    before, after = read_sides(old, new, deployment, report)
    subtraction = Subtraction(before, after, deployment, report)
    for was, now in pairs(before, after):
        subtraction.add(was, now)
    report.accept(deployment, [new])
    # A baseline is written for check, so here an entry that matches nothing is not stale.
    return replace(report.build(changes=tuple(sorted(subtraction.changes))), stale=())


COMMAND = Command(
    "diff", lambda given, options: diff(given.old, given.new, options),
    ("old/libfoo.so new/libfoo.so", "saved-report.json ./app"),
    (
        Argument("old", is_read=True, metavar="OLD", help="a file, a directory, or a report saved with --format json"),
        Argument("new", is_read=True, metavar="NEW", help="the same"),
    ),
    "OLD NEW", ("read", "model", "gate", "accept"), GATE_FORMATS, "changes",
)  # fmt: skip
