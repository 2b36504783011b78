"""`diagnose`: from the names in a runtime log to their causes in the inputs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..base.names import demangle, listing, plural
from ..base.textio import PathLike, label
from ..base.turns import turn
from ..base.typed_names import Names
from ..diagnosis import nameless
from ..diagnosis.logs import read_log
from ..diagnosis.messages import Failure
from ..diagnosis.nameless import ANOTHER_BUILD, UNEXPLAINED, Answer
from ..gpus.machine import Machine
from ..gpus.targets import CodeTarget, Gpu
from ..inputs.machines import Scene
from ..inputs.outcomes import Gap
from ..model import Need
from ..options import Options
from ..policy.policies import FLAG
from ..program.build import Build
from ..program.pairing import with_needs
from ..results import Diagnosis, Finding, Image, Report
from ..rules import by_id, missing_arch
from ..rules.attribution import Attribution, Attributor
from ..rules.rule import MachineCase
from ..rules.unresolved.fixes import Fix
from ..rules.unresolved.nearest import NameIndex
from .command import DEFAULTS, GATE_FORMATS, INPUTS, Argument, Command
from .run import Run


@turn()
def diagnose(log: PathLike, inputs: Sequence[PathLike], options: Options = DEFAULTS) -> Report:
    """Explains the failed look-ups in a runtime log."""
    failures = read_log(log, options.progress)
    run = Run(COMMAND, inputs, options)
    run.files.append(os.fspath(log))
    return _diagnose(run, failures, label(log))


def _diagnose(run: Run, failures: Sequence[Failure], log: str) -> Report:
    build, needs = run.build, _logged_needs(run.build, [f for f in failures if f.name], log)
    links, finished = (
        with_needs(build.links, needs, build.images),
        tuple(with_needs(build.finished, needs, build.images)),
    )
    # What ran is the judge, so its objects only serve to explain it, even under --policy.
    run.restrict(replace(build, links=tuple(image for image in links if not image.product), finished=finished))
    results = run.judge_all()
    images, findings = [result.image for result in results], run.findings(results)
    gpus = {failure.gpu: failure for failure in reversed(failures) if failure.gpu}
    findings += _without_code_for(gpus, run, log)
    if len(gpus) == 1:
        failures = [replace(failure, gpu=min(gpus)) for failure in failures]
    named = [failure for failure in failures if failure.name]
    # After a message with a name, a general one such as "invalid device function" is only its consequence.
    unnamed = [f for f in failures if not f.name and (not named or f.sign in ("no-image", "new-ptx") or f.file)]
    answers = [nameless.answer(failure, findings, run.build, log) for failure in unnamed]
    names = _NamedFailures(run, images, findings, log)
    answers = sorted((*answers, *map(names.answer, named)), key=lambda answer: answer.diagnosis.line)
    if not failures:
        run.notes.insert(0, f"{log} holds no known look-up failure, so everything was checked")
    run.account_for(images, "optional" if named or any(answer.findings for answer in answers) else "required")
    run.gaps += (gap for answer in answers for gap in answer.gaps)
    shown = _shown(run, findings, answers, everything=not named)
    return run.report(images, shown, diagnoses=tuple(answer.diagnosis for answer in answers))


def _without_code_for(gpus: Mapping[str, Failure], run: Run, log: str) -> Iterator[Finding]:
    for gpu, failure in gpus.items():
        if gpu not in run.options.require_arch:
            scene = Scene(run.options, [Machine.of_each([Gpu.of(gpu)], f"the GPU in line {failure.line} of {log}")])
            yield from missing_arch.find(MachineCase(scene, run.build.programs))


def _shown(run: Run, findings: Sequence[Finding], answers: Sequence[Answer], *, everything: bool) -> list[Finding]:
    """A warning that the log confirms has happened, and so is an error."""
    shown = {finding._replace(severity="error"): None for answer in answers for finding in answer.findings}
    # Where the run fails anyway, other lost names would only distract from the log.
    everything |= not any(answer.findings or answer.gaps for answer in answers)
    others = [finding for finding in findings if finding._replace(severity="error") not in shown]
    shown |= {finding: None for finding in others if everything or by_id()[finding.rule].in_build}
    if left := sorted({f.symbol for f in others if f.severity == "error"} - {f.symbol for f in shown}):
        run.notes.append(f"not in the log, but failing too: {listing(left, most=8)}; `internalize check` explains them")
    return list(shown)


def _logged_needs(build: Build, failures: Sequence[Failure], log: str) -> list[Need]:
    """A program can look up names that no entry lists. The log is then the evidence."""
    needed = Names(need.symbol for image in build.images for need in image.needs)
    unlisted = [(f.name, f) for f in failures if f.name and f.kind != "reference" and not needed.logged(f.name)]
    if not unlisted:
        return []
    present = Names(name for image in build.images for name in (*image.definitions(), *image.other_names()))
    index = NameIndex(present.raw)
    # With only a bare code object, the log is the only evidence of what should be in it.
    bare = not build.links and not any(image.has_host for image in build.finished)
    needs = []
    for logged, failure in unlisted:
        if name := present.logged(logged) or (logged if bare or index.nearest(logged) else None):
            kind = "any" if failure.kind == "reference" else failure.kind
            size = failure.sizes[-1] if failure.sizes else None
            needs.append(Need(name, kind, f"line {failure.line} of {log}", "option", failure.runtime, size=size))
    return needs


class _NamedFailures:
    def __init__(self, run: Run, images: Sequence[Image], findings: Sequence[Finding], log: str) -> None:
        self._attributor = run.attributor
        self._log = log
        self._by_symbol: dict[str, list[Finding]] = {}
        refused: dict[str, list[Finding]] = {}
        for finding in findings:
            self._by_symbol.setdefault(finding.symbol, []).append(finding)
            if by_id()[finding.rule].breaks_image and (finding.severity == "error" or finding.rule == "unloadable"):
                refused.setdefault(finding.origin, []).append(finding)
        for image in images:  # No name can be looked up in an image that does not load.
            if image.origin in refused:
                for need in image.needs or ():
                    self._by_symbol.setdefault(need.symbol, []).extend(refused[image.origin])
        self._failing = Names(self._by_symbol)
        self._working = Names(need.symbol for image in images for need in image.needs or () if need.resolvable)
        self._policies = {image.origin: image.policy for image in images}

    def answer(self, failure: Failure) -> Answer:
        logged = failure.name or ""
        name = logged if logged in self._working.raw else self._failing.logged(logged) or self._working.logged(logged)
        found = self._by_symbol.get(name or "", [])
        found = [f for f in found if not (failure.gpu and f.arch) or CodeTarget.of(f.arch).runs_on(Gpu.of(failure.gpu))]
        policy, flag, gaps = None, None, []
        if found:
            text, policy, flag = _confirmation(found[0], self._policies.get(found[0].origin), self._attributor)
        elif name:
            text = _contradiction(name, failure, self._attributor)
        else:
            what = "do not leave it undefined" if failure.kind == "reference" else "neither need nor define it"
            text = f"{UNEXPLAINED}: they {what}. Most likely {ANOTHER_BUILD}"
            gaps.append(Gap(self._log, f"line {failure.line} is about {logged}; pass the file that it belongs to"))
        if name and logged not in (name, demangle(name)):
            text += f". The log has it as {logged}, so it is from another build"
        diagnosis = Diagnosis(
            name or logged, failure.line, failure.text, failure.repeats, bool(found), text, policy, flag
        )
        return Answer(diagnosis, found, gaps)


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
    if finding.fix is not Fix.UNKNOWN_LOSS and not (attributor.has_sources and by_id()[finding.rule].is_failed_lookup):
        return seen, None, None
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
        sizes = f", not {failure.sizes[0]:,} and {failure.sizes[1]:,} bytes" if failure.sizes else ""
        return f"{UNEXPLAINED}: in them it has one size on the device and the host{sizes}. Most likely {ANOTHER_BUILD}"
    text = f"{UNEXPLAINED}: the name resolves in them, so the log may be from another build"
    if policies := attributor.policies_losing(name):
        text += f". It would be lost under {listing(policies, most=9)}; pass the executable too, to tell"
    return text


COMMAND = Command(
    "diagnose", lambda given, options: diagnose(given.log, given.inputs, options),
    ("--log run.log ./app grid.o", "--log - ./app < run.log"),
    (
        INPUTS,
        Argument("--log", is_read=True, required=True, metavar="FILE", help="the failing job's output; - is stdin"),
    ),
    "--log FILE INPUT...", ("read", "model", "gate"), GATE_FORMATS, "diagnoses",
)  # fmt: skip
