"""Goes through a log's failures, and gives each its causes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from typing import NamedTuple

from ..base.names import demangle, listing
from ..errors import InputError
from ..gpus.machine import RequiredGpus
from ..gpus.targets import Gpu, with_products
from ..inputs.machines import Deployment, deployment_of, machine_of
from ..inputs.outcomes import Unchecked
from ..model import NestedPath
from ..options import Options
from ..producers.producer import Compiler
from ..programs.build import Build
from ..resolution.table import Resolution
from ..results import Diagnosis
from ..rules.faults import Fault
from ..rules.fixes import AddTarget
from . import suspects
from .evidence import Evidence
from .known_causes import KNOWN_CAUSES, ONLY_WITH_A_FAULT, OVERRIDE, WRONG_GPU, KnownCause, Step
from .logs import Log
from .messages import LoggedFailure
from .named import Explanation, NamesInInputs, explanation_of
from .ranking import Ranking, rank
from .suspects import Basis, Suspect
from .symptoms import Runtime, Symptom

_UNEXPLAINED = "the inputs do not explain this"
_AFTER_A_NAME = (
    Symptom.NOT_FOUND, Symptom.SIZE, Symptom.UNDEFINED, Symptom.BAD_FUNCTION, Symptom.BAD_SYMBOL, Symptom.NOT_LOADED,
    Symptom.NO_ENTRY, Symptom.NULL_FAULT, Symptom.OTHER_RELEASE,
)  # fmt: skip
"""After a message with a name, these only report the same failure again."""


class Conclusion(NamedTuple):
    diagnosis: Diagnosis
    faults: Sequence[Fault] = ()
    """Those that can give the message."""
    unchecked: Unchecked | None = None


class Circumstances(NamedTuple):
    """What the command knows beside the log and the programs."""

    loaded: Set[NestedPath]
    """The programs that the job is known to have loaded."""
    steps_taken: Set[str]
    advise: Callable[[Fault], Fault]
    doubt_about_a_fix: str | None
    """Why a logged name that resolves in the inputs does not show that the failure is fixed."""
    policies_losing: Callable[[str], list[str]]


def with_right_vendor(log: Log, vendors: Set[str]) -> Log:
    """`vendors` are those of the job's code or GPUs, as far as they are known."""
    if vendors - {""} == {"amd"} or (not vendors and log.mentions_rocm):
        return log._replace(failures=[replace(f, runtime=Runtime.HIP) if f.may_be_hips else f for f in log.failures])
    return log


def deployment_with(log: Log, options: Options) -> Deployment:
    """The machine, from the options and the log. A GPU that the runtime itself names is surer than any listing."""
    named = {Gpu.of(failure.gpu): failure.line for failure in reversed(log.failures) if failure.gpu}
    try:
        listed = [machine_of(log.listing, f"the GPUs listed in {log.name}")]
    except InputError:
        listed = []
    described = deployment_of(options, listed, log.listing.releases)
    if not (unlisted := [gpu for gpu in named if gpu.processor not in {known.processor for known in described.gpus}]):
        return described
    logged = RequiredGpus.of(named, f"the GPU in line {min(named.values())} of {log.name}")
    releases = [release for machine in described.machines for release in machine.releases] or log.listing.releases
    deployment = deployment_of(replace(options, machine=()), [logged], releases)
    note = f"{log.name} names {unlisted[0]}, which the machine's description lacks, so the log's GPU is used"
    return deployment._replace(notes=(*deployment.notes, note)) if described.has_machine else deployment


def worth_answering(failures: Sequence[LoggedFailure]) -> list[LoggedFailure]:
    """Without the messages that only repeat a more telling one."""
    failures = [failure for failure in failures if failure.symptom is not Symptom.GPU]
    failures = _unless_all(failures, lambda failure: failure.symptom.is_vague)
    failures = _unless_all(failures, lambda failure: failure.symptom is Symptom.CRASH)
    if any(failure.name and not failure.is_hint for failure in failures):
        failures = [f for f in failures if f.name or f.file or f.symptom not in _AFTER_A_NAME]
    # What one line says of the run holds for the others.
    for key in ("gpu", "runtime"):
        if len(values := {getattr(failure, key) for failure in failures if getattr(failure, key)}) == 1:
            failures = [replace(failure, **{key: min(values)}) for failure in failures]
    return failures


def _unless_all(failures: list[LoggedFailure], is_minor: Callable[[LoggedFailure], bool]) -> list[LoggedFailure]:
    """Drops the minor failures if there is a real one beside them."""
    others = [failure for failure in failures if not is_minor(failure)]
    return others if any(not failure.is_hint for failure in others) else failures


def without_inputs(failure: LoggedFailure, log: Log, taken: Set[str]) -> Diagnosis:
    others = [other for other in worth_answering(log.failures) if not other.is_hint]
    causes = (_as_logged(cause, failure, log) for cause in KNOWN_CAUSES if cause not in ONLY_WITH_A_FAULT)
    said = _meaning(failure) + (f"; the GPU is {failure.gpu}" if failure.gpu else "")
    ranking = rank(causes, failure, others, has_file=False, has_run=False)
    # With a step already taken, what is still missing is the program.
    suspects = [s._replace(to_confirm=Step.INPUTS) if s.cause.to_confirm in taken else s for s in ranking.suspects]
    causes_shown = ranking._replace(suspects=suspects).causes(taken, lambda _: None)
    return Diagnosis(failure.name, failure.line, failure.text, failure.repeats, False, said, causes=causes_shown)


def _as_logged(cause: KnownCause, failure: LoggedFailure, log: Log) -> Suspect:
    """A cause in the terms of the GPU and the variables that the log shows."""
    suspect, listed = Suspect.of(cause), {device.gpu for device in log.listing.devices}
    gpu = Gpu.of(str(failure.gpu)) if failure.gpu else listed.pop() if len(listed) == 1 else None
    if cause is WRONG_GPU and gpu and gpu.facts.vendor:
        compiler = Compiler.NVCC if gpu.facts.vendor == "nvidia" else Compiler.CLANG
        fix = AddTarget(gpu._replace(modes=()), compiler)
        return suspect._replace(why=f"the program has no code for {with_products(gpu.processor)}", fixes=[fix])
    if cause is OVERRIDE and "HSA_OVERRIDE_GFX_VERSION" in log.listing.variables:
        return suspect._replace(basis=Basis.GUESSED_MACHINE)
    return suspect


def _meaning(failure: LoggedFailure) -> str:
    return failure.symptom.value + (", but runs that succeed print this too" if failure.is_hint else "")


class Circle(NamedTuple):
    """The programs that are looked at together. The narrowest circle that has a fault explains the message."""

    resolutions: Sequence[Resolution]
    has_run: bool


class Diagnoser:
    def __init__(self, log: Log, build: Build, resolutions: Sequence[Resolution], known: Circumstances) -> None:
        self._log, self._build, self._known = log, build, known
        self._failures, self._names = worth_answering(log.failures), NamesInInputs(resolutions)
        self._implicated = {r.program.file: how for r in resolutions if (how := log.clues.implicate(r.program))}
        self._packages = {resolution.program.file: resolution.inspected.package for resolution in resolutions}
        self._circles = list(self._widening(resolutions))
        self._evidence: dict[tuple[object, ...], Evidence] = {}
        self._rankings: dict[tuple[object, ...], tuple[Evidence, Ranking]] = {}

    def _widening(self, every: Sequence[Resolution]) -> Iterator[Circle]:
        implicated = [r for r in every if r.program.file in self._implicated]
        loaded = [
            r
            for r in every
            if r in implicated or r.program.file in self._known.loaded or self._log.clues.show_loaded(r.program)
        ]
        if 0 < len(implicated) < len(loaded):
            yield Circle(implicated, True)
        if 0 < len(loaded) < len(every):
            yield Circle(loaded, True)
        yield Circle(every, len(loaded) == len(every))

    def conclusions(self) -> list[Conclusion]:
        found = [(failure, self._conclude(failure)) for failure in self._failures]
        # Beside a real failure, a line that successful runs print too matters only if the inputs bear it out.
        has_failed = not all(failure.is_hint for failure in self._failures)
        return [
            conclusion for failure, conclusion in found if conclusion.faults or not (failure.is_hint and has_failed)
        ]

    def _diagnosis(
        self, failure: LoggedFailure, name: str | None, explanation: Explanation, ranking: Ranking
    ) -> Diagnosis:
        causes, file = (
            ranking.causes(self._known.steps_taken, self._packages.get),
            ranking.suspects[0].file if ranking.suspects else None,
        )
        clue = self._implicated.get(file) if file else None
        return Diagnosis(
            name, failure.line, failure.text, failure.repeats, ranking.is_confirmed, *explanation, causes, clue=clue
        )

    def _evidence_for(self, failure: LoggedFailure, circle: Circle) -> Evidence:
        if (key := (*_likeness(failure), len(circle.resolutions))) not in self._evidence:
            indexes = [index.place.input for index in self._build.contents.indexes]
            self._evidence[key] = Evidence(circle.resolutions, failure, self._known.advise, indexes)
        return self._evidence[key]

    def _conclude(self, failure: LoggedFailure) -> Conclusion:
        if not failure.name:
            return self._by_symptom(failure, None)
        name, faults = self._names.find(failure.name)
        for circle in self._circles:
            evidence = self._evidence_for(failure, circle)
            found = suspects.of_faults(filter(evidence.faults.__contains__, faults), evidence)
            if (ranking := rank(found, failure, (), has_file=True, has_run=True)).faults:
                return self._by_name(failure, name, ranking)
        return self._by_symptom(failure, None if evidence.is_foreign else name)

    def _by_name(self, failure: LoggedFailure, name: str | None, ranking: Ranking) -> Conclusion:
        fault, first = ranking.faults[0], ranking.suspects[0]
        explanation = explanation_of(fault, has_objects=bool(self._build.sources))
        if failure.name not in (name, demangle(name or "")):
            text = f"{explanation.text}. The log has it as {failure.name}, so it is from another build"
            explanation = explanation._replace(text=text)
        if fault.step and fault.simulated and fault.simulated.source != "link-command":
            first = first._replace(to_confirm="pass the linked program too")
            ranking = Ranking([first, *ranking.suspects[1:]], "likely", ranking.faults)  # The real link may differ.
        diagnosis = self._diagnosis(failure, name, explanation, ranking)
        return Conclusion(
            diagnosis._replace(confirmed=len(ranking.suspects) == 1 and first.is_in_one_place), ranking.faults
        )

    def _by_symptom(self, failure: LoggedFailure, name: str | None) -> Conclusion:
        """`name` is the message's name, if it resolves in the inputs."""
        if (key := (*_likeness(failure), bool(name))) not in self._rankings:
            for circle in self._circles:
                ranking = self._rank(failure, circle, name)
                self._rankings[key] = self._evidence_for(failure, circle), ranking
                if ranking.faults and ranking.suspects[0].is_in_the_inputs and not failure.file:
                    break
        (evidence, ranking), lack = self._rankings[key], None
        if ranking.faults:
            text = f"{_meaning(failure)}; " + (
                "no other cause fits" if ranking.is_confirmed else "the cause is not certain"
            )
        else:
            text, lack = self._why_unexplained(failure, evidence, name, ranking)
        diagnosis = self._diagnosis(failure, name or failure.name, Explanation(text), ranking)
        unchecked = Unchecked(self._log.name, f"line {failure.line} {lack}") if lack else None
        return Conclusion(diagnosis._replace(fixed=not (ranking.faults or lack)), ranking.faults, unchecked)

    def _why_unexplained(
        self, failure: LoggedFailure, evidence: Evidence, name: str | None, ranking: Ranking
    ) -> tuple[str, str | None]:
        """The explanation, and what is lacking unless the failure is shown to be fixed."""
        if evidence.is_foreign and failure.runtime:
            text = f"{_UNEXPLAINED}: it is from {failure.runtime.display_name}, which loads none of their code"
            return text, "is about other code; pass the program that printed it"
        if failure.file and not evidence.has_file:
            text = f"{_UNEXPLAINED}: it is about {failure.file}, which is not among them"
            return text, f"is about {failure.file}; pass that file"
        # A name that resolves shows no fix while the same message can come from a GPU that the inputs lack.
        if name and failure.symptom.is_about_a_name and not any(s.is_in_the_inputs for s in ranking.suspects):
            return f"{_UNEXPLAINED}: {self._contradiction(name, failure)}", self._known.doubt_about_a_fix
        if failure.name and not name and failure.symptom.is_about_a_name:
            what = "do not leave it undefined" if failure.kind == "reference" else "neither need nor define it"
            text = f"{_UNEXPLAINED}: they {what}. The log may be from another build, or of a library that was not given"
            return text, f"is about {failure.name}; pass the file that it belongs to"
        steps = (cause.to_confirm for cause in ranking.causes(self._known.steps_taken, self._packages.get))
        step = next(filter(None, steps), None)
        return f"{_meaning(failure)}; {_UNEXPLAINED} by themselves", "is not explained" + (
            f"; next: {step}" if step else ""
        )

    def _contradiction(self, name: str, failure: LoggedFailure) -> str:
        if failure.symptom is Symptom.SIZE:
            sizes = f", not {failure.sizes[0]:,} and {failure.sizes[1]:,} bytes" if failure.sizes else ""
            return f"in them it has one size on the device and the host{sizes}, so the log may be from another build"
        text = "the name resolves in them, so the log may be from another build"
        if policies := self._known.policies_losing(name):
            text += f". It would be lost under {listing(policies, most=9)}; pass the executable too, to tell"
        return text

    def _rank(self, failure: LoggedFailure, circle: Circle, name: str | None) -> Ranking:
        evidence = self._evidence_for(failure, circle)
        general = (f for f in self._failures if not f.is_hint and not (f.name and f.symptom.is_about_a_name))
        others = list(filter(evidence.shares_gpu_with, general))
        found = list(suspects.in_the_inputs(evidence, others))
        if failure.name and failure.symptom.is_about_a_name:  # What is wrong with other names cannot give it.
            found = [suspect for suspect in found if name and suspect.cause.fails_every_name]
        elif failure.file and not evidence.has_file:
            found = [suspect for suspect in found if suspect.is_in_the_inputs and suspect.cause is not WRONG_GPU]
        has_file = evidence.has_file or any(self._evidence_for(other, circle).has_file for other in others)
        return rank(
            (*found, *suspects.outside_the_inputs(evidence)), failure, others, has_file=has_file, has_run=circle.has_run
        )


def _likeness(failure: LoggedFailure) -> tuple[object, ...]:
    return failure.symptom, failure.runtime, failure.gpu, failure.file, bool(failure.name)
