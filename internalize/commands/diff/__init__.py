"""`diff`: what the host can resolve in one build and not in the next."""

from __future__ import annotations

from dataclasses import replace

from ...base.fork_lock import turn
from ...base.textio import PathLike
from ...inputs.machines import deployment_of
from ...options import Options
from ...results import Report
from ..command import DEFAULTS, GATE_FORMATS, Argument, Command
from ..record import Record, in_order
from . import saved
from .comparison import Comparison
from .side import checked_side, refuse_what_cannot_apply, saved_side


@turn()
def diff(old: PathLike, new: PathLike, options: Options = DEFAULTS) -> Report:
    """What the host can no longer resolve. Each side is a file, a directory or a saved JSON report."""
    deployment, is_saved = deployment_of(options), [saved.is_saved_report(path) for path in (old, new)]
    before, after = (
        saved_side(COMMAND, path, deployment, is_new=bool(at))
        if is_saved[at]
        else checked_side(COMMAND, path, deployment)
        for at, path in enumerate((old, new))
    )
    if all(is_saved):
        refuse_what_cannot_apply([before, after], options)
    record = Record(COMMAND, deployment, [new])
    record.include(before.record)
    record.include(after.record)
    found = Comparison(before, after, deployment)
    record.add((*deployment.notes, *found.notes))
    images = (replace(image, symbols=None) for image in after.images)
    report = record.report(images, in_order(found.findings), changes=tuple(sorted(found.changes)))
    # A baseline is written for check, so here an entry that matches nothing is not stale.
    return replace(report, stale=())


COMMAND = Command(
    "diff", lambda given, options: diff(given.old, given.new, options),
    ("old/libfoo.so new/libfoo.so", "saved-report.json ./app"),
    (
        Argument("old", is_read=True, metavar="OLD", help="a file, a directory, or a report saved with --format json"),
        Argument("new", is_read=True, metavar="NEW", help="the same"),
    ),
    "OLD NEW", ("read", "model", "gate", "accept"), GATE_FORMATS, "changes",
)  # fmt: skip
