"""`diagnose`: from the names in a runtime log to their causes in the inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

from ..model import Need
from ..names import demangle, listing, plural, stable
from ..native.image import NativeImage
from ..policy.policies import FLAG
from ..results import Diagnosis, Finding, Problem, Report
from .attribution import Attribution, Attributor
from .check import require_needs, summarize
from .links import Link
from .logs import Failure
from .nearest import NameIndex
from .project import Project
from .subjects import Subject
from .verdicts import judge

_UNEXPLAINED = "the inputs do not explain this"


class _Names:
    """Finds the raw name that a log means: the same, its demangled form, or that of another build."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(names)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {key: name for name in sorted(self.names) for key in (stable(name), demangle(name))}

    def find(self, logged: str) -> str | None:
        return logged if logged in self.names else self._spellings.get(logged) or self._spellings.get(stable(logged))


def diagnose(project: Project, failures: Sequence[Failure], log: str) -> Report:
    named = [failure for failure in failures if failure.name]
    _require_logged_names(project, named, log)
    attributor = Attributor(project)
    # What ran is the judge. Objects for the same target only serve to explain it.
    project.subjects = [subject for subject in project.subjects if not attributor.only_explains(subject)]
    verdicts = [attributor.explain(verdict) for verdict in project.each(partial(judge, project))]
    if named:
        project.problems += project.lookup_problems
        return _with_names(summarize(project, "diagnose", verdicts), named, attributor, log)
    require_needs(project, [verdict.image for verdict in verdicts])
    return _without_names(summarize(project, "diagnose", verdicts), failures, log)


def _require_logged_names(project: Project, failures: Sequence[Failure], log: str) -> None:
    """A program can look up names that no entry lists. The log is then the evidence."""
    subjects = project.subjects
    needed = _Names(need.symbol for subject in subjects for need in subject.needs)
    unlisted = [(f.name, f) for f in failures if f.name and f.kind != "reference" and not needed.find(f.name)]
    present = _Names(name for subject in subjects if unlisted for name in _all_names(subject))
    index = NameIndex(present.names)
    # Of a bare code object nothing else can say what belongs in it.
    bare = not any(subject.has_host or isinstance(subject.code, Link) for subject in subjects)
    project.pairing.add_requested(
        [
            Need(name, "any" if f.kind == "reference" else f.kind, f"line {f.line} of {log}", "option")
            for logged, f in unlisted
            if (name := present.find(logged) or (logged if bare or index.nearest(logged) else None))
        ]
    )


def _all_names(subject: Subject) -> set[str]:
    code = subject.code
    return code.exports() | code.local.keys() if isinstance(code, NativeImage) else code.available


def _without_names(report: Report, failures: Sequence[Failure], log: str) -> Report:
    errors = sum(finding.severity == "error" for finding in report.findings)
    text = f"{_UNEXPLAINED}: it names no symbol, and the full check finds no error"
    if errors:
        text = f"this message names no symbol, so everything was checked: {plural(errors, 'error')} could cause it"
    targets = listing(sorted({image.target for image in report.images}), most=12)
    diagnoses = []
    for failure in failures:
        lacks_image = "NoBinary" in failure.text or "no kernel image" in failure.text
        hint = f". There is code for {targets}; pass --require-arch with the GPU that ran it" if lacks_image else ""
        diagnoses.append(Diagnosis(None, failure.line, failure.text, failure.repeats, bool(errors), text + hint))
    notes = () if diagnoses else (f"{log} holds no known look-up failure, so everything was checked",)
    return replace(report, diagnoses=tuple(diagnoses), notes=notes + report.notes)


def _with_names(report: Report, failures: Sequence[Failure], attributor: Attributor, log: str) -> Report:
    by_symbol: dict[str, list[Finding]] = {}
    for finding in report.findings:
        by_symbol.setdefault(finding.symbol, []).append(finding)
    failing = _Names(by_symbol)
    working = _Names(need.symbol for image in report.images for need in image.needs or () if need.resolvable)
    policies = {image.origin: image.policy for image in report.images}
    confirmed: dict[Finding, None] = {}
    diagnoses, problems = [], []
    for failure in failures:
        logged = failure.name or ""
        name = logged if logged in working.names else failing.find(logged) or working.find(logged)
        found = by_symbol.get(name or "", [])
        policy = flag = None
        if found:
            confirmed |= {finding._replace(severity="error"): None for finding in found}  # It has happened.
            text, policy, flag = _confirmation(found[0], policies.get(found[0].origin), attributor)
        elif name:
            text = _contradiction(name, failure, attributor)
        else:
            is_reference = failure.kind == "reference"
            text = (
                f"{_UNEXPLAINED}: they {'do not leave it undefined' if is_reference else 'neither need nor define it'}"
            )
            problems.append(Problem(log, f"line {failure.line} is about {logged}; pass the file that it belongs to"))
        if name and logged not in (name, demangle(name)):
            text += f". The log has it as {logged}, so it is from another build"
        diagnoses.append(
            Diagnosis(name or logged, failure.line, failure.text, failure.repeats, bool(found), text, policy, flag)
        )
    others = sorted({f.symbol for f in report.findings if f.severity == "error"} - {f.symbol for f in confirmed})
    notes = [f"not in the log, but failing too: {listing(others, most=8)}; `internalize check` explains them"]
    return replace(
        report,
        findings=tuple(confirmed),
        diagnoses=tuple(diagnoses),
        problems=(*report.problems, *problems),
        notes=(*report.notes, *(notes if others else ())),
    )


def _confirmation(
    finding: Finding, simulated: str | None, attributor: Attributor
) -> tuple[str, str | None, str | None]:
    """The explanation, and the policy and flag that are responsible."""
    if simulated:
        flag = FLAG if FLAG in finding.cause else None
        return f"predicted: the {simulated} policy gives this failure for {finding.origin}", simulated, flag
    seen = f"confirmed in {finding.file}" + (f" ({finding.arch})" if finding.arch else "")
    if attribution := attributor.found.get((finding.origin, finding.symbol)):
        return f"{seen}; {_reproduction(attribution)}", attribution.policy, attribution.flag
    if attributor.links:
        return f"{seen}; no policy loses it from the IR given", None, None
    return f"{seen}; add the objects that it was linked from to learn which step lost it", None, None


def _reproduction(attribution: Attribution) -> str:
    policy, flag = attribution.policy, attribution.flag
    if attribution.exact:
        blame = f"so the cause is {flag}" if flag else "with no Internalize option involved"
        return f"from the objects, {policy} loses exactly the same {plural(attribution.lost, 'name')}, {blame}"
    how = "" if flag is None else f" ({flag})" if flag == FLAG else f" ({flag}, with a public API list that omits it)"
    return f"no policy loses exactly the same names; the closest is {policy}{how}"


def _contradiction(name: str, failure: Failure, attributor: Attributor) -> str:
    if "size mismatch" in failure.text:
        return f"{_UNEXPLAINED}: the name resolves, and sizes are not compared; a sanitizer's red zone changes them"
    text = f"{_UNEXPLAINED}: the name resolves in them, so the log may be from another build"
    if policies := attributor.policies_losing(name):
        text += f". It would be lost under {listing(policies, most=9)}; pass the executable too, to tell"
    return text
