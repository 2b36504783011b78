"""`diagnose`: from the names in a runtime log to their causes in the inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from ..errors import InputError
from ..model import Need
from ..names import demangle, listing, plural, stable
from ..native.image import NativeImage
from ..options import PathLike
from ..policy.policies import FLAG
from ..results import Diagnosis, Finding, Problem, Report
from ..targets import family, runs_on
from ..textio import label
from . import image_needs, locations
from .attribution import Attribution, Reproducer
from .check import require_needs, summarize
from .links import Link
from .logs import Failure
from .nearest import NameIndex
from .project import Project
from .subjects import Subject
from .verdicts import Verdict, judge

_UNEXPLAINED = "the inputs do not explain this"


class _Names:
    """Finds the raw name that a log means: the same, its demangled form, or that of another build."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {key: name for name in sorted(self._names) for key in (stable(name), demangle(name))}

    def find(self, logged: str) -> str | None:
        return (
            logged
            if logged in self._names
            else self._spellings.get(logged) or self._spellings.get(stable(logged))
        )


def diagnose(project: Project, failures: Sequence[Failure], log: PathLike) -> Report:
    return _Diagnoser(project, failures, label(log)).run()


class _Diagnoser:
    def __init__(self, project: Project, failures: Sequence[Failure], log: str) -> None:
        self._project = project
        self._failures = failures
        self._log = log
        self._links = [s for s in project.subjects if isinstance(s.code, Link)]
        self._reproducers: dict[Subject, Reproducer] = {}
        self._attributed: dict[str, Attribution] = {}

    def run(self) -> Report:
        project = self._project
        named = [failure for failure in self._failures if failure.name]
        self._require_logged_names(named)
        # What ran is the judge. Objects for the same target only serve to explain it.
        finished = [s for s in project.subjects if isinstance(s.code, NativeImage) and s.needs]
        project.subjects = [
            s
            for s in project.subjects
            if s not in self._links or not any(_same_target(s, f) for f in finished)
        ]
        by_origin = {subject.origin: subject for subject in finished}
        verdicts = [
            self._attribute(by_origin[verdict.image.origin], verdict)
            if verdict.image.basis == "observed" and verdict.findings and verdict.image.origin in by_origin
            else verdict
            for verdict in project.each(partial(judge, project))
        ]
        if not named:
            require_needs(project, [verdict.image for verdict in verdicts])
            return self._without_names(summarize(project, "diagnose", verdicts))
        project.problems += project.lookup_problems
        return self._with_names(named, summarize(project, "diagnose", verdicts))

    def _require_logged_names(self, failures: Sequence[Failure]) -> None:
        """A program can look up names that no entry lists. The log is then the evidence."""
        subjects = self._project.subjects
        needed = _Names(need.symbol for subject in subjects for need in subject.needs)
        unlisted = [f for f in failures if f.name and f.kind != "reference" and not needed.find(f.name)]
        if not unlisted:
            return
        present = {name for subject in subjects for name in _all_names(subject)}
        known, index = _Names(present), NameIndex(present)
        bare = not self._links and not any(subject.has_host for subject in subjects)
        needs = []
        for failure in unlisted:
            logged = failure.name or ""
            name = known.find(logged) or (logged if bare or index.nearest(logged) else None)
            if name and failure.kind != "reference":
                needs.append(Need(name, failure.kind, f"line {failure.line} of {self._log}", "option"))
        self._project.pairing.add_requested(needs)

    def _reproducer(self, subject: Subject) -> Reproducer:
        if subject not in self._reproducers:
            self._reproducers[subject] = Reproducer(self._project, subject)
        return self._reproducers[subject]

    def _attribute(self, subject: Subject, verdict: Verdict) -> Verdict:
        """Replaces what could be observed of each loss with the cause that the objects show."""
        lost = {need.symbol for need in verdict.image.needs or () if not need.resolvable}
        source = next((link for link in self._links if _same_target(link, subject)), None)
        if not lost or source is None or not isinstance(subject.code, NativeImage):
            return verdict
        try:
            found = self._reproducer(source).attribute(image_needs.of_finished(subject, subject.code), lost)
        except InputError as error:
            self._project.problems.append(Problem(error.origin, error.cause))
            return verdict
        self._attributed |= found
        findings = []
        for finding in verdict.findings:
            if finding.symbol in found:
                policy, _, _, _, loss = found[finding.symbol]
                location = loss.definition and locations.of_symbol(loss.definition, source.link.outlines)
                finding = finding._replace(
                    rule=loss.rule,
                    cause=loss.cause,
                    fix=loss.fix,
                    users=loss.users,
                    location=location or None,
                    policy=policy,
                )
            findings.append(finding)
        return replace(verdict, findings=tuple(findings))

    def _without_names(self, report: Report) -> Report:
        errors = [finding for finding in report.findings if finding.severity == "error"]
        explanation = (
            f"this message names no symbol, so everything was checked: {plural(len(errors), 'error')} could cause it"
            if errors
            else f"{_UNEXPLAINED}: it names no symbol, and the full check finds no error"
        )
        targets = listing(sorted({subject.target for subject in self._project.all_subjects}), most=12)
        diagnoses = tuple(
            Diagnosis(
                None,
                f.line,
                f.text,
                f.repeats,
                bool(errors),
                explanation
                + (
                    f". The inputs have code for {targets}; pass --require-arch with the GPU that ran it"
                    if "NoBinary" in f.text or "no kernel image" in f.text
                    else ""
                ),
            )
            for f in self._failures
        )
        notes = (
            () if diagnoses else (f"{self._log} holds no known look-up failure, so everything was checked",)
        )
        return replace(report, diagnoses=diagnoses, notes=notes + report.notes)

    def _with_names(self, failures: Sequence[Failure], report: Report) -> Report:
        by_symbol: dict[str, list[Finding]] = {}
        for finding in report.findings:
            by_symbol.setdefault(finding.symbol, []).append(finding)
        resolvable = {need.symbol for image in report.images for need in image.needs or () if need.resolvable}
        failing, working = _Names(by_symbol), _Names(resolvable)
        diagnoses, confirmed, problems = [], [], []
        for failure in failures:
            logged = failure.name or ""
            name = logged if logged in resolvable else failing.find(logged) or working.find(logged)
            found = by_symbol.get(name or "", [])
            diagnosis = Diagnosis(
                name or logged, failure.line, failure.text, failure.repeats, bool(found), ""
            )
            if found:
                confirmed += (finding._replace(severity="error") for finding in found)  # It has happened.
                diagnosis = self._confirmed(diagnosis, found[0], report)
            elif name:
                diagnosis = diagnosis._replace(explanation=self._resolves(Need(name, "any", ""), failure))
            else:
                what = (
                    "nothing in them leaves it undefined"
                    if failure.kind == "reference"
                    else "they neither need nor define this name"
                )
                diagnosis = diagnosis._replace(explanation=f"{_UNEXPLAINED}: {what}")
                problems.append(
                    Problem(
                        self._log,
                        f"line {failure.line} is about {logged}; pass the program or library that it belongs to",
                    )
                )
            if name and name != logged and demangle(name) != logged:
                diagnosis = diagnosis._replace(
                    explanation=f"{diagnosis.explanation}. The log has it as {logged}, so it is from another build"
                )
            diagnoses.append(diagnosis)
        others = sorted(
            {f.symbol for f in report.findings if f.severity == "error"} - {f.symbol for f in confirmed}
        )
        notes = (
            (
                f"not in the log, but failing too: {listing(others, most=8)}; `internalize check` explains them",
            )
            if others
            else ()
        )
        return replace(
            report,
            findings=tuple(dict.fromkeys(confirmed)),
            diagnoses=tuple(diagnoses),
            problems=report.problems + tuple(problems),
            notes=report.notes + notes,
        )

    def _confirmed(self, diagnosis: Diagnosis, finding: Finding, report: Report) -> Diagnosis:
        image = next((image for image in report.images if image.origin == finding.origin), None)
        if image and image.policy:
            flag = FLAG if FLAG in finding.cause else None
            text = f"predicted: the {image.policy} policy gives this failure for {image.origin}"
            return diagnosis._replace(explanation=text, policy=image.policy, flag=flag)
        seen = f"confirmed in {finding.file}" + (f" ({finding.arch})" if finding.arch else "")
        attribution = self._attributed.get(finding.symbol)
        if attribution is None:
            advice = (
                "no policy loses it from the IR given"
                if self._links
                else "add the objects that it was linked from to learn which step lost it"
            )
            return diagnosis._replace(explanation=f"{seen}; {advice}")
        policy, flag, exact, lost, _ = attribution
        if exact:
            text = f"from the objects, {policy} loses exactly the same {plural(lost, 'name')}"
            text += f", so the cause is {flag}" if flag else ", with no Internalize option involved"
        else:
            text = f"no policy loses exactly the same names; the closest is {policy}" + (
                f" ({flag})" if flag else ""
            )
            text += ", with a public API list that omits this one" if flag not in (FLAG, None) else ""
        return diagnosis._replace(explanation=f"{seen}; {text}", policy=policy, flag=flag)

    def _resolves(self, need: Need, failure: Failure) -> str:
        if "size mismatch" in failure.text:
            return f"{_UNEXPLAINED}: the name resolves, but its size differs between host and device, as with a sanitizer's red zone"
        text = f"{_UNEXPLAINED}: the name resolves in them, so the log may be from another build"
        simulated = [s for s in self._links if s in self._project.subjects and need.symbol in s.link.defined]
        if simulated and (policies := self._reproducer(simulated[0]).policies_losing(need)):
            text += f". It would be lost under {listing(policies, most=9)}; pass the executable too, to tell"
        return text


def _same_target(link: Subject, finished: Subject) -> bool:
    ours, theirs = link.code, finished.code
    return family(ours.triple) == family(theirs.triple) and (
        not ours.arch or not theirs.arch or runs_on(ours.arch, theirs.arch)
    )


def _all_names(subject: Subject) -> set[str]:
    code = subject.code
    if isinstance(code, NativeImage):
        return code.exports() | code.local.keys()
    return code.defined | {name for ir in code.left_out for name in ir.unit.outline.symbols}
