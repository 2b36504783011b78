"""`diagnose`: from the names in a runtime log to their causes in the inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

from ...model import Need
from ...names import demangle, listing, plural, stable
from ...policy.policies import FLAG
from ...program.assemble import with_needs
from ...program.outcomes import Gap
from ...program.program import Program
from ...results import Diagnosis, Finding, Image, Report
from ...rules import by_id
from ...rules.attribution import Attribution, Attributor
from ...rules.unresolved.nearest import NameIndex
from ..run import Run
from .logs import Failure

_UNEXPLAINED = "the inputs do not explain this"


class _Names:
    """Finds the raw name that a log means: the same, its demangled form, or that of another pipeline."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = set(names)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {key: name for name in sorted(self.names) for key in (stable(name), demangle(name))}

    def find(self, logged: str) -> str | None:
        return logged if logged in self.names else self._spellings.get(logged) or self._spellings.get(stable(logged))


def diagnose(run: Run, failures: Sequence[Failure], log: str) -> Report:
    named = [failure for failure in failures if failure.name]
    run.restrict(with_needs(run.program, _logged_needs(run.program, named, log)))
    # What ran is the judge, so its objects only serve to explain it, even under --policy.
    run.restrict(run.program._replace(links=tuple(image for image in run.program.links if not image.product)))
    attributor, results = run.attributor, run.judge_all()
    images, findings = [result.image for result in results], run.findings(results)
    if named:
        return _with_names(run, images, findings, named, attributor, log)
    return _without_names(run, images, findings, failures, log)


def _logged_needs(program: Program, failures: Sequence[Failure], log: str) -> list[Need]:
    """A program can look up names that no entry lists. The log is then the evidence."""
    needed = _Names(need.symbol for image in program.images for need in image.needs)
    unlisted = [(f.name, f) for f in failures if f.name and f.kind != "reference" and not needed.find(f.name)]
    if not unlisted:
        return []
    present = _Names(name for image in program.images for name in (*image.definitions(), *image.other_names()))
    index = NameIndex(present.names)
    # With only a bare code object, the log is the only evidence of what should be in it.
    bare = not program.links and not any(image.has_host for image in program.finished)
    return [
        Need(name, "any" if f.kind == "reference" else f.kind, f"line {f.line} of {log}", "option")
        for logged, f in unlisted
        if (name := present.find(logged) or (logged if bare or index.nearest(logged) else None))
    ]


def _without_names(
    run: Run, images: Sequence[Image], findings: Sequence[Finding], failures: Sequence[Failure], log: str
) -> Report:
    errors = sum(finding.severity == "error" for finding in findings)
    text = f"{_UNEXPLAINED}: it names no symbol, and the full check finds no error"
    if errors:
        text = f"this message names no symbol, so everything was checked: {plural(errors, 'error')} could cause it"
    targets = listing(sorted({image.target for image in images}), most=12)
    diagnoses = []
    for failure in failures:
        lacks_image = failure.sign == "no-image"
        hint = f". There is code for {targets}; pass --require-arch with the GPU that ran it" if lacks_image else ""
        diagnoses.append(Diagnosis(None, failure.line, failure.text, failure.repeats, bool(errors), text + hint))
    if not diagnoses:
        run.notes.insert(0, f"{log} holds no known look-up failure, so everything was checked")
    return run.conclude(images, findings, diagnoses=tuple(diagnoses))


def _with_names(
    run: Run,
    images: Sequence[Image],
    findings: Sequence[Finding],
    failures: Sequence[Failure],
    attributor: Attributor,
    log: str,
) -> Report:
    by_symbol: dict[str, list[Finding]] = {}
    for finding in findings:
        by_symbol.setdefault(finding.symbol, []).append(finding)
    failing = _Names(by_symbol)
    working = _Names(need.symbol for image in images for need in image.needs or () if need.resolvable)
    policies = {image.origin: image.policy for image in images}
    confirmed: dict[Finding, None] = {}
    diagnoses, gaps = [], []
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
            gaps.append(Gap(log, f"line {failure.line} is about {logged}; pass the file that it belongs to"))
        if name and logged not in (name, demangle(name)):
            text += f". The log has it as {logged}, so it is from another build"
        diagnoses.append(
            Diagnosis(name or logged, failure.line, failure.text, failure.repeats, bool(found), text, policy, flag)
        )
    # Where the run fails anyway, other lost names would only distract from the log.
    shown = [f for f in findings if not (confirmed or gaps) or by_id()[f.rule].in_program]
    confirmed |= {finding: None for finding in shown if finding._replace(severity="error") not in confirmed}
    others = sorted({f.symbol for f in findings if f.severity == "error"} - {f.symbol for f in confirmed})
    if others:
        run.notes.append(
            f"not in the log, but failing too: {listing(others, most=8)}; `internalize check` explains them"
        )
    run.account_for(images, "optional")
    run.gaps += gaps
    return run.report(images, confirmed, diagnoses=tuple(diagnoses))


def _confirmation(
    finding: Finding, simulated: str | None, attributor: Attributor
) -> tuple[str, str | None, str | None]:
    """The explanation, and the policy and flag that are responsible."""
    if simulated:
        flag = FLAG if finding.step == FLAG else None
        return f"predicted: the {simulated} policy gives this failure for {finding.origin}", simulated, flag
    seen = f"confirmed in {finding.file}" + (f" ({finding.arch})" if finding.arch else "")
    if attribution := attributor.found.get((finding.origin, finding.symbol)):
        return f"{seen}; {_reproduction(attribution)}", attribution.policy, attribution.flag
    if attributor.has_sources:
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
    if failure.sign == "size-mismatch":
        return f"{_UNEXPLAINED}: the name resolves, and sizes are not compared; a sanitizer's red zone changes them"
    text = f"{_UNEXPLAINED}: the name resolves in them, so the log may be from another build"
    if policies := attributor.policies_losing(name):
        text += f". It would be lost under {listing(policies, most=9)}; pass the executable too, to tell"
    return text
