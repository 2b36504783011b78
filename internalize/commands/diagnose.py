"""`diagnose`: from the messages in a runtime log to their causes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from ..base.fork_lock import turn
from ..base.names import listing
from ..base.textio import PathLike
from ..diagnosis.answers import Answer, Answers, deployment_with, without_inputs, worth_answering
from ..diagnosis.logs import Log, read_log
from ..diagnosis.named import NamesInInputs, logged_needs, unwrapped
from ..inputs.machines import COLLECT
from ..inputs.outcomes import Unchecked
from ..options import Options
from ..programs.pairing import with_needs
from ..results import Finding, Report
from .command import DEFAULTS, GATE_FORMATS, INPUTS, Argument, Command
from .record import Record
from .run import Run


@turn()
def diagnose(log: PathLike, inputs: Sequence[PathLike] = (), options: Options = DEFAULTS) -> Report:
    """Explains the failed loads and look-ups in a runtime log."""
    read = read_log(log, options)
    deployment, is_blind = deployment_with(read, options), not (inputs or options.link_command)
    run = Record(COMMAND, deployment, inputs) if is_blind else Run(COMMAND, inputs, options, deployment)
    run.files.append(os.fspath(log))
    return _diagnose(run, read) if isinstance(run, Run) else _interpret(run, read)


def _nothing_known(log: Log) -> Unchecked:
    if log.is_empty:
        return Unchecked(log.name, "it is empty; the runtimes write to standard error, so capture that too")
    return Unchecked(log.name, "it holds no known load or look-up failure; AMD_LOG_LEVEL=1 makes HIP say more")


def _interpret(record: Record, log: Log) -> Report:
    answers = [without_inputs(failure, log) for failure in worth_answering(log.failures)]
    wanted = f"to test these causes, pass the program and its objects, and as --machine the output of {COLLECT}"
    record.gaps.append(Unchecked(log.name, wanted) if answers else _nothing_known(log))
    return record.report(diagnoses=tuple(answer.diagnosis for answer in answers))


def _diagnose(run: Run, log: Log) -> Report:
    build = run.build
    log = log._replace(failures=list(unwrapped(log.failures, build)))
    needs = logged_needs(build, log.failures, log.name)
    links = tuple(image for image in with_needs(build.links, needs, build.images) if not image.product)
    # What ran is the judge, so its objects only serve to explain it, even under --policy.
    run.restrict(replace(build, links=links, finished=tuple(with_needs(build.finished, needs, build.images))))
    results = run.judge_all()
    images, findings = [result.image for result in results], run.findings(results)
    names = NamesInInputs(images, findings, run.attributor, run.build)
    answers = Answers(log, run.build, findings, names).all()
    run.account_for(images, "optional" if answers else "required")
    run.gaps += (answer.gap for answer in answers if answer.gap) if answers else [_nothing_known(log)]
    return run.report(images, _shown(run, findings, answers), diagnoses=tuple(answer.diagnosis for answer in answers))


def _shown(run: Run, findings: Sequence[Finding], answers: Sequence[Answer]) -> list[Finding]:
    """A warning that the log bears out has happened, and so is an error."""
    shown = {finding._replace(severity="error"): None for answer in answers for finding in answer.findings}
    others = [finding for finding in findings if finding._replace(severity="error") not in shown]
    # Where the run fails anyway, other faults would only distract from the log.
    everything = not any(answer.findings or answer.gap for answer in answers)
    shown |= {f: None for f in others if everything or (f.rule == "missing-arch" and run.options.require_arch)}
    if left := sorted({f.symbol for f in others if f.severity == "error"} - {f.symbol for f in shown}):
        run.notes.append(f"not in the log, but failing too: {listing(left, most=8)}; `internalize check` explains them")
    return list(shown)


COMMAND = Command(
    "diagnose", lambda given, options: diagnose(given.log, given.inputs, options),
    ("--log run.log ./app grid.o", "--log run.log ./app --machine rocminfo.txt", "--log - < run.log"),
    (
        INPUTS,
        Argument("--log", is_read=True, required=True, metavar="FILE", help="the failing job's output; - is stdin"),
    ),
    "--log FILE [INPUT...]", ("read", "model", "gate"), GATE_FORMATS, "diagnoses",
)  # fmt: skip
