"""`diagnose`: from the messages in a runtime log to their causes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..base.fork_lock import turn
from ..base.names import listing
from ..base.textio import PathLike
from ..diagnosis.answers import Conclusion, Diagnoser, Doubts, deployment_with, without_inputs, worth_answering
from ..diagnosis.logs import Log, read_log
from ..diagnosis.named import logged_needs, unwrapped
from ..inputs.machines import COLLECT
from ..inputs.outcomes import Unchecked
from ..inputs.shares import Share
from ..model import Need
from ..options import Options
from ..programs.requests import with_requested
from ..results import Report
from ..rules.faults import Fault, FaultKind
from .analysis import Analysis
from .command import DEFAULTS, GATE_FORMATS, INPUTS, Argument, Command
from .report_builder import ReportBuilder


@turn()
def diagnose(log: PathLike, inputs: Sequence[PathLike] = (), options: Options = DEFAULTS) -> Report:
    """Explains the failed loads and look-ups in a runtime log."""
    read, report = read_log(log, options), ReportBuilder(COMMAND, options)
    report.files.append(os.fspath(log))
    deployment = deployment_with(read, options)
    if inputs or options.link_command:
        has_names = any(failure.name for failure in read.failures)
        return _diagnose(Analysis(report, Share(inputs, options, has_more_needs=has_names), deployment), read)
    diagnoses = tuple(without_inputs(failure, read) for failure in worth_answering(read.failures))
    wanted = f"to test these causes, pass the program and its objects, and as --machine the output of {COLLECT}"
    report.add([Unchecked(read.name, wanted) if diagnoses else _nothing_known(read)])
    return report.build(diagnoses=diagnoses)


def _nothing_known(log: Log) -> Unchecked:
    if log.is_empty:
        return Unchecked(log.name, "it is empty; the runtimes write to standard error, so capture that too")
    return Unchecked(log.name, "it holds no known load or look-up failure; AMD_LOG_LEVEL=1 makes HIP say more")


def _diagnose(analysis: Analysis, log: Log) -> Report:
    # What ran is the judge, so its objects only serve to explain it, even under --policy.
    build, report = replace(analysis.build, judged_sources=frozenset()), analysis.report
    log = log._replace(failures=list(unwrapped(log.failures, build)))
    needs = list(logged_needs(build, log.failures, log.name))
    images = with_requested(build.every_image, needs, build.images, (), build.contents.index_kinds)
    analysis.build = replace(build, every_image=images)
    inspections = analysis.inspect()
    has_failures = bool(worth_answering(log.failures))
    resolutions = analysis.resolve(analysis.programs(inspections, "optional" if has_failures else "required"))
    analysis.list_images(inspections)
    doubts = Doubts(_doubt_about_a_fix(analysis), partial(_policies_losing, analysis))
    conclusions = Diagnoser(log, analysis.build, resolutions, doubts).conclusions()
    report.add((c.unchecked for c in conclusions if c.unchecked) if conclusions else [_nothing_known(log)])
    _report_faults(report, [fault for resolution in resolutions for fault in resolution.faults], conclusions)
    return report.build(diagnoses=tuple(conclusion.diagnosis for conclusion in conclusions))


def _doubt_about_a_fix(analysis: Analysis) -> str | None:
    if analysis.options.strict:
        return "is not explained, which --strict does not accept"
    contents = analysis.build.contents
    hosts = () if analysis.options.with_libraries else contents.hosts
    if unread := [*contents.linker.left_out(hosts), *contents.linker.not_found(hosts)]:
        return f"may be about {listing(unread)}, which the program loads too; --with-libraries checks that"
    return None


def _policies_losing(analysis: Analysis, name: str) -> list[str]:
    """For a name that resolves under the chosen policy, where no finished program says what really ran."""
    if not (source := next((image for image in analysis.build.links if name in image.link.defined), None)):
        return []
    from ..rules.attribution import Trials

    need = Need(name, "any", "")
    return [s.pipeline.policy.name for s in Trials(source, analysis.pipelines) if not s.exports.resolves(need)]


def _report_faults(report: ReportBuilder, faults: Sequence[Fault], conclusions: Sequence[Conclusion]) -> None:
    explaining = {fault: None for conclusion in conclusions for fault in conclusion.faults}
    # A warning that the log bears out has happened, and so is an error.
    report.faults += (fault._replace(severity="error", only_with_flag=False) for fault in explaining)
    others = [fault for fault in faults if fault not in explaining]
    # Where the run fails anyway, other faults would only distract from the log.
    has_failed = any(conclusion.faults or conclusion.unchecked for conclusion in conclusions)
    is_asked = bool(report.options.require_arch)
    report.faults += (f for f in others if not has_failed or (is_asked and f.kind is FaultKind.NO_CODE_FOR_GPU))
    if left := sorted({f.symbol for f in others if f.is_error} - {f.symbol for f in report.faults}):
        report.notes.append(
            f"not in the log, but failing too: {listing(left, most=8)}; `internalize check` explains them"
        )


COMMAND = Command(
    "diagnose", lambda given, options: diagnose(given.log, given.inputs, options),
    ("--log run.log ./app grid.o", "--log run.log ./app --machine rocminfo.txt", "--log - < run.log"),
    (
        INPUTS,
        Argument("--log", is_read=True, required=True, metavar="FILE", help="the failing job's output; - is stdin"),
    ),
    "--log FILE [INPUT...]", ("read", "model", "gate"), GATE_FORMATS, "diagnoses",
)  # fmt: skip
