"""The one line that answers first. It agrees with the exit status."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.names import listing, plural
from ..commands import named
from ..results import Diagnosis, JobResult, Report
from . import wording
from .blocks import Block, blocks
from .gpu_table import GpuTable


def word(report: Report) -> str:
    if report.command == "run":
        return "failed" if report.exit_code else "passed"
    return {"clean": "passed", "findings": "failed", "incomplete": "incomplete"}[report.status]


def verdict(report: Report) -> str:
    return f"{word(report)}: {answer(report)}"


def answer(report: Report) -> str:
    failing = [block for block in blocks(report.findings) if report.fails(block.first)]
    if report.command == "run" and report.job and not (failing and report.exit_code and _explains_the_job(report)):
        return _of_job(report.job, report)
    if failing:
        return _of_faults(failing, report.diagnoses)
    if report.problems:
        return _of_problems(report)
    return GpuTable(report.gpus).headline() if named(report.command).view == "gpus" else wording.summary(report)


def _of_faults(failing: Sequence[Block], diagnoses: Sequence[Diagnosis]) -> str:
    """The fault that the log bears out is the answer, whatever else is wrong."""
    explained = ((block, diagnosis) for diagnosis in diagnoses for block in failing if block.explains(diagnosis))
    first, diagnosis = next(explained, (failing[0], None))
    text = first.title() + (f". That is the {diagnosis.causes[0].certainty} cause" if diagnosis else "")
    return text + (f" (and {plural(len(failing) - 1, 'other fault')})" if len(failing) > 1 else "")


def _of_problems(report: Report) -> str:
    if not all(diagnosis.fixed for diagnosis in report.diagnoses):
        if report.images or not (causes := report.diagnoses[0].causes):
            return "the inputs do not explain the log"
        kind = "first guess" if causes[0].certainty == "possible" else "likely cause"
        return f"from the log alone, the {kind} is that {causes[0].why}"
    origins = dict.fromkeys(wording.outermost(problem.origin) or "a part of the run" for problem in report.problems)
    return f"{listing(list(origins), most=2)} could not be checked" + (" in full" if report.images else "")


def _explains_the_job(report: Report) -> bool:
    return bool(report.diagnoses or (report.job and report.job.has_silent_fault))


def ending_of(job: JobResult) -> str:
    return f"the job was ended by {job.signal}" if job.signal else f"the job exited with status {job.status}"


def _of_job(job: JobResult, report: Report) -> str:
    if report.findings:
        return f"{ending_of(job)}; its GPU code has a fault, which may have played no part"
    if report.diagnoses:
        return f"{ending_of(job)}, and the cause is not certain"
    if job.loaded is None:
        return f"{ending_of(job)}; could not see what was loaded"
    if not job.loaded:
        return f"{ending_of(job)}, and was not seen to load GPU code"
    if report.images and not job.gpus:
        return f"{ending_of(job)}; no GPU was found, so its OpenMP target regions may have run on the host"
    return f"{ending_of(job)}, and printed no sign of a fault in its GPU code"
