"""`diagnose`: from the messages in a runtime log to their causes."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Sequence

from ..base.fork_lock import turn
from ..base.names import listing
from ..base.textio import PathLike
from ..diagnosis.answers import deployment_with
from ..diagnosis.logs import Log, read_log
from ..errors import UsageError
from ..inputs.files import as_meant
from ..inputs.machines import Deployment
from ..options import Options, declared
from ..results import Report
from .command import DEFAULTS, GATE_FORMATS, INPUTS, Argument, Command
from .diagnosing import Inquiry, from_log_alone
from .report_builder import ReportBuilder


@turn()
def diagnose(log: PathLike, inputs: Sequence[PathLike] = (), options: Options = DEFAULTS) -> Report:
    """Explains the failed loads and look-ups in a runtime log."""
    read, report = read_log(log, options), _new_report(log, options)
    deployment = deployment_with(read, options)
    if inputs or options.link_command:
        return report.build(diagnoses=Inquiry(report, read, as_meant(inputs, report.notes), deployment).conclude())
    found = _with_logged_files(log, read, deployment, options)
    return found or report.build(diagnoses=from_log_alone(report, read, deployment))


def _new_report(log: PathLike, options: Options) -> ReportBuilder:
    report = ReportBuilder(COMMAND, options)
    report.files.append(os.fspath(log))
    return report


def _with_logged_files(path: PathLike, log: Log, deployment: Deployment, options: Options) -> Report | None:
    """Reads what the log names, if it is on this machine, and no more than it takes to find a fault."""
    found = None
    for inputs in log.clues.on_disk(failure.file for failure in log.failures):
        inquiry = Inquiry(report := _new_report(path, options), log, inputs, deployment)
        if inquiry.resolutions:
            report.notes.append(
                f"the log names {listing(inputs)}, so that was read; pass the files if the job ran others"
            )
            found = report.build(diagnoses=inquiry.conclude())
            if found.findings:
                break
    # A path that exists here need not be the file that ran, so it never shows that a failure is fixed.
    return found if found and found.exit_code else None


def _run(given: Namespace, options: Options) -> Report:
    if bool(given.log) == bool(given.record):
        raise UsageError("diagnose takes either --log FILE or --record FILE")
    if given.log:
        return diagnose(given.log, given.inputs, options)
    from ..jobs import record

    changed = (
        o for o in declared(Options) if o.name != "jobs" and getattr(options, o.name) != getattr(DEFAULTS, o.name)
    )
    if given.inputs or any(option.name in given.typed for option in changed):
        raise UsageError(
            "a record holds its own files and machine, so --record takes no inputs, and only output options"
        )
    return record.read(given.record)


COMMAND = Command(
    "diagnose", _run,
    ("--log run.log ./app grid.o", "--log run.log .venv --machine node.txt", "--log - < run.log", "--record job.json"),
    (
        INPUTS,
        Argument("--log", is_read=True, metavar="FILE", help="the failing job's output; - is stdin"),
        Argument("--record", is_read=True, metavar="FILE", help="what `internalize run --save` wrote"),
    ),
    "--log FILE [INPUT...]", ("read", "model", "gate"), GATE_FORMATS, "diagnoses",
)  # fmt: skip
