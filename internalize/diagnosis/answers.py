"""Goes through a log's failures, and gives each its causes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..base.names import demangle
from ..errors import InputError
from ..gpus.machine import Machine
from ..gpus.targets import Gpu
from ..inputs.machines import Deployment, deployment_of, machine_of
from ..inputs.outcomes import Unchecked
from ..options import Options
from ..programs.build import Build
from ..results import Diagnosis, Finding
from .faults import FAULTS, OUTSIDE, SIGNS, VAGUE
from .logs import Log
from .messages import Failure
from .named import Blame, NamesInInputs
from .ranking import Verdict, rank
from .suspects import Evidence, Suspect

_UNEXPLAINED = "the inputs do not explain this"
_OF_A_NAME = ("not-found", "size", "undefined")
_AFTER_A_NAME = (*_OF_A_NAME, "bad-function", "bad-symbol", "not-loaded", "no-entry", "null-fault", "other-release")
"""After a message with a name, these only report the same failure again."""
_TITLES = {"hip": "HIP", "hsa": "the HSA runtime", "cuda": "CUDA", "openmp": "libomptarget", "sycl": "SYCL"}


class Answer(NamedTuple):
    diagnosis: Diagnosis
    findings: Sequence[Finding] = ()
    """Those that can give the message."""
    gap: Unchecked | None = None


def deployment_with(log: Log, options: Options) -> Deployment:
    """The machine, from the options and the log. A GPU that the runtime itself names is surer than any listing."""
    named = {Gpu.of(failure.gpu): failure.line for failure in reversed(log.failures) if failure.gpu}
    try:
        listed = [machine_of(log.listing, f"the GPUs listed in {log.name}")]
    except InputError:
        listed = []
    deployment = deployment_of(options, listed, log.listing.releases)
    known = {gpu.processor for machine in deployment.machines for gpu in machine.gpus}
    if not (unlisted := [gpu for gpu in named if gpu.processor not in known]):
        return deployment
    evidence = f"the GPU in line {min(named.values())} of {log.name}"
    releases = [release for machine in deployment.machines for release in machine.releases] or log.listing.releases
    own = deployment_of(replace(options, machine=()), [Machine.of_each(list(named), evidence)], releases)
    note = f"{log.name} names {unlisted[0]}, which the machine's description lacks, so the log's GPU is used"
    return own._replace(notes=(*own.notes, *[note] * deployment.is_real))


def worth_answering(failures: Sequence[Failure]) -> list[Failure]:
    failures = [failure for failure in failures if failure.sign != "gpu"]
    if any(failure.sign not in VAGUE and not failure.is_hint for failure in failures):
        failures = [failure for failure in failures if failure.sign not in VAGUE]
    elif any(failure.sign != "crash" and not failure.is_hint for failure in failures):
        failures = [failure for failure in failures if failure.sign != "crash"]
    if any(failure.name and not failure.is_hint for failure in failures):
        failures = [f for f in failures if f.name or f.file or f.sign not in _AFTER_A_NAME]
    # What one line says of the run holds for the others.
    for key in ("gpu", "runtime"):
        if len(values := {getattr(failure, key) for failure in failures} - {""}) == 1:
            failures = [replace(failure, **{key: min(values)}) for failure in failures]
    return failures


def without_inputs(failure: Failure, log: Log) -> Answer:
    faults = (fault for name, fault in (FAULTS | OUTSIDE).items() if name not in ("other-code", "uneven"))
    company = [other for other in worth_answering(log.failures) if not other.is_hint]
    verdict = rank(map(Suspect.of, faults), failure, company, has_file=False)
    said = _meaning(failure) + (f"; the GPU is {failure.gpu}" if failure.gpu else "")
    return Answer(_diagnosis(failure, failure.name, Blame(said), verdict))


def _meaning(failure: Failure) -> str:
    return SIGNS[failure.sign] + ", but runs that succeed print this too" * failure.is_hint


def _diagnosis(failure: Failure, name: str | None, blame: Blame, verdict: Verdict, *, sure: bool = False) -> Diagnosis:
    return Diagnosis(name, failure.line, failure.text, failure.repeats, sure, *blame, verdict.causes)


class Answers:
    def __init__(self, log: Log, build: Build, findings: Sequence[Finding], names: NamesInInputs) -> None:
        self._log, self._build, self._findings, self._names = log, build, findings, names
        self._failures = worth_answering(log.failures)
        self._evidence: dict[tuple[object, ...], Evidence] = {}
        self._verdicts: dict[tuple[object, ...], Verdict] = {}

    def all(self) -> list[Answer]:
        answers = [(failure, self._answer(failure)) for failure in self._failures]
        # Beside a real failure, a line that successful runs print too matters only if the inputs bear it out.
        has_failed = not all(failure.is_hint for failure in self._failures)
        return [answer for failure, answer in answers if answer.findings or not (failure.is_hint and has_failed)]

    def _evidence_for(self, failure: Failure) -> Evidence:
        if (key := _likeness(failure)) not in self._evidence:
            self._evidence[key] = Evidence(self._build, self._findings, failure)
        return self._evidence[key]

    def _answer(self, failure: Failure) -> Answer:
        if not failure.name:
            return self._by_sign(failure, None)
        evidence, (name, found) = self._evidence_for(failure), self._names.find(failure.name)
        verdict = rank(evidence.of_findings(filter(evidence.admits, found)), failure, (), has_file=True)
        if verdict.findings:
            blame, sure = self._names.blame(verdict.findings[0]), verdict.is_confirmed or len(verdict.causes) == 1
            if failure.name not in (name, demangle(name or "")):
                blame = blame._replace(
                    text=f"{blame.text}. The log has it as {failure.name}, so it is from another build"
                )
            if self._names.is_assumed(verdict.findings[0]) and verdict.is_confirmed:
                guess = verdict.causes[0]._replace(certainty="likely", to_confirm="pass the linked program too")
                verdict = verdict._replace(causes=(guess,))
            return Answer(_diagnosis(failure, name, blame, verdict, sure=sure), verdict.findings)
        return self._by_sign(failure, None if evidence.is_foreign else name)

    def _by_sign(self, failure: Failure, name: str | None) -> Answer:
        """`name` is the message's name, if it resolves in the inputs."""
        evidence = self._evidence_for(failure)
        if (key := (*_likeness(failure), bool(name))) not in self._verdicts:
            self._verdicts[key] = self._verdict(failure, evidence, name)
        verdict, gap, sign = self._verdicts[key], None, _meaning(failure)
        if verdict.findings:
            text = f"{sign}; " + ("one cause fits" if verdict.is_confirmed else "the cause is not certain")
        elif evidence.is_foreign:
            text = f"{_UNEXPLAINED}: it is from {_TITLES[failure.runtime]}, which loads none of their code"
            gap = "is about other code; pass the program that printed it"
        elif failure.file and not evidence.has_file and not name:
            text = f"{_UNEXPLAINED}: it is about {failure.file}, which is not among them"
            gap = f"is about {failure.file}; pass that file"
        elif name and failure.sign in _OF_A_NAME:
            text = f"{_UNEXPLAINED}: {self._names.contradiction(name, failure)}"
            gap = "is not explained, which --strict does not accept" if self._build.deployment.options.strict else None
        elif failure.name and failure.sign in _OF_A_NAME:
            what = "do not leave it undefined" if failure.kind == "reference" else "neither need nor define it"
            text = f"{_UNEXPLAINED}: they {what}. The log may be from another build, or of a library that was not given"
            gap = f"is about {failure.name}; pass the file that it belongs to"
        else:
            text = f"{sign}; {_UNEXPLAINED} by themselves"
            gap = f"is not explained; next: {verdict.causes[0].to_confirm}"
        diagnosis = _diagnosis(failure, name or failure.name, Blame(text), verdict, sure=verdict.is_confirmed)
        return Answer(
            diagnosis, verdict.findings, Unchecked(self._log.name, f"line {failure.line} {gap}") if gap else None
        )

    def _verdict(self, failure: Failure, evidence: Evidence, name: str | None) -> Verdict:
        company = [
            other
            for other in self._failures
            if not other.is_hint
            and (not other.name or other.sign not in _OF_A_NAME)
            and evidence.shares_gpu_with(other)
        ]
        suspects = list(evidence.suspects(company))
        if failure.name and failure.sign in _OF_A_NAME:  # What is wrong with other names cannot give this message.
            suspects = [s for s in suspects if name and s.fault.rule in ("missing-arch", "runtime-refuses")]
        elif failure.file and not evidence.has_file:
            suspects = [suspect for suspect in suspects if suspect.doubts < 2 and suspect.fault.rule != "missing-arch"]
        has_file = evidence.has_file or any(self._evidence_for(other).has_file for other in company)
        return rank((*suspects, *evidence.outside()), failure, company, has_file=has_file)


def _likeness(failure: Failure) -> tuple[object, ...]:
    return failure.sign, failure.runtime, failure.gpu, failure.file, bool(failure.name)
