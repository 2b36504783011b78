"""The wording that several formats share."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..base.names import demangle, listing, plural, printable
from ..commands import named
from ..facts.rules import rule_texts
from ..model import Location
from ..results import (
    ANY,
    BaselineEntry,
    Comparison,
    Diagnosis,
    Finding,
    Image,
    NeedResult,
    PolicyScore,
    Problem,
    Report,
)
from ..rules.faults import FaultKind, Reach

_FEW = 2
_REACH = {kind.rule: kind.reach for kind in FaultKind}


class RepeatedFinding(NamedTuple):
    """A finding, and the targets on which it repeats."""

    finding: Finding
    targets: tuple[str, ...]


def display(name: str) -> str:
    pretty = demangle(name)
    return name if pretty == name else f"{pretty} [{name}]"


def title(finding: Finding) -> str:
    return rule_texts()[finding.rule].title.format(display(finding.symbol))


def details(finding: Finding) -> list[tuple[str, str]]:
    return [
        ("needed by", finding.needed_by),
        ("cause", finding.cause),
        ("effect", finding.effect),
        ("fix", finding.fix),
    ]


def grouped(findings: Iterable[Finding]) -> list[RepeatedFinding]:
    groups: dict[tuple[object, ...], tuple[Finding, dict[str, None]]] = {}
    for finding in findings:
        # A cause may name the image that it is about, which does not make it another cause.
        cause = _without_target(finding.cause, finding.arch)
        key = (finding.rule, finding.severity, finding.symbol, finding.file, cause, finding.policy)
        groups.setdefault(key, (finding, {}))[1][finding.arch] = None
    return [RepeatedFinding(finding, tuple(filter(None, targets))) for finding, targets in groups.values()]


@lru_cache(maxsize=256)
def _without_target(cause: str, arch: str) -> str:
    return re.sub(rf"{re.escape(arch)}(?![\w:])", "", cause) if arch else cause


def plain_message(finding: Finding) -> str:
    where = f" ({finding.arch})" if finding.arch and finding.rule != "missing-arch" else ""
    lines = (title(finding) + where, *(f"{label}: {text}" for label, text in details(finding)))
    return "\n".join(map(printable, lines))


def outermost(origin: str) -> str:
    """The file on disk, without the members and sections inside it."""
    return origin.partition(" > ")[0]


def relative(path: str) -> str:
    """Relative to the working directory if it is inside, which is how CI services name files."""
    inside = os.path.join(os.getcwd(), "")
    return path.removeprefix(inside) if os.path.isabs(path) else os.path.normpath(path)


def in_repository(path: str) -> str:
    """GitHub places an annotation by its path from the top of the checkout, wherever the step runs."""
    top = os.path.join(os.path.realpath(os.environ.get("GITHUB_WORKSPACE") or "."), "")
    is_inside = os.path.join(os.getcwd(), "").startswith(top) and os.path.abspath(path).startswith(top)
    return os.path.abspath(path).removeprefix(top) if is_inside else relative(path)


def place(location: Location) -> str:
    return relative(location.file) + (f":{location.line}" if location.line else "")


def how(image: Image) -> str:
    if image.policy is None:
        return image.basis
    source = {"assumed": " (assumed)", "link-command": " (from the link command)", "driver": " (the driver's default)"}
    return f"simulated under {image.policy}{source.get(image.policy_from or '', '')}" + (
        f", LLVM {image.llvm}, -O{image.opt_level}" if image.llvm else ""
    )


def heading(image: Image) -> str:
    return image.origin + (f" ({image.target})" if image.target else "") + f", {how(image)}"


def stale_message(entry: BaselineEntry) -> str:
    if entry.rule == ANY:
        return f"stale --ignore: {entry.symbol}{'' if entry.arch == ANY else '@' + entry.arch} matches no finding"
    times = f" {entry.occurrences} times" if entry.occurrences > 1 else ""
    where = f"({entry.arch or 'no arch'})" + (f" in {entry.member}" if entry.member else "")
    return f"stale baseline entry: {entry.rule} {entry.symbol} {where} no longer occurs{times}"


def remarks(report: Report) -> list[str]:
    """Notes, and what else a reader of the findings alone would miss."""
    said = [f"line {d.line} of the log{f', {d.symbol}' if d.symbol else ''}: {d.explanation}" for d in report.diagnoses]
    for diagnosis in (d for d in report.diagnoses if not (d.symbol and d.confirmed)):
        said += (
            f"line {diagnosis.line}, {c.certainty} cause: {c.why}. Fix: {c.fix}"
            + (f". To confirm: {c.to_confirm}" if c.to_confirm else "")
            for c in diagnosis.causes
        )
    return [*said, *report.notes]


def counted(problems: Sequence[Problem], is_abridged: bool) -> list[str]:
    """Problems that differ only in their numbers and paths are of one kind."""
    kinds: dict[str, list[Problem]] = {}
    for problem in problems:
        kind = re.sub(r"(?<!\S)[^\s/]*+/\S*|\d[\w,]*|s\b", "", problem.message) if is_abridged else str(problem)
        kinds.setdefault(kind, []).append(problem)
    return [
        line for alike in kinds.values() for line in (map(str, alike) if len(alike) <= _FEW else [_first_of(alike)])
    ]


def _first_of(alike: Sequence[Problem]) -> str:
    files = list(dict.fromkeys(outermost(problem.origin) for problem in alike))[1:]
    where = f", in {listing(files, most=3)}" if files else ""
    return f"{alike[0]} (and {len(alike) - 1:,} more like it{where}; --all shows them)"


def summary(report: Report) -> str:
    findings = [group.finding for group in grouped(report.findings)]
    errors = sum(f.severity == "error" and _REACH[f.rule] is not Reach.LOOKUP for f in findings)
    warnings = sum(finding.severity == "warning" for finding in findings)
    summaries = {"changes": _diff_summary, "diagnoses": _diagnose_summary}
    parts = summaries.get(named(report.command).view, _needs_summary)(report)
    if errors and not report.diagnoses:
        parts.append(plural(errors, "other error" if parts else "error"))
    if warnings:
        parts.append(plural(warnings, "warning"))
    if report.accepted:
        parts.append(f"{plural(len(report.accepted), 'finding')} accepted by {_acceptors(report)}")
    if report.problems:
        parts.append(f"{plural(len(report.problems), 'part')} could not be checked")
    return "; ".join(parts)


def _acceptors(report: Report) -> str:
    return " and ".join(sorted({"--ignore" if item.is_ignored else "the baseline" for item in report.accepted}))


def inputs_summary(report: Report) -> str:
    count = Counter[str](item.outcome for item in report.inputs)
    words = {
        "checked": "checked",
        "no-device-code": "with no device code",
        "excluded": "excluded",
        "unchecked": "unchecked",
    }
    listed = ", ".join(f"{count[outcome]:,} {word}" for outcome, word in words.items() if count[outcome])
    if len(count) == 1:
        return f"{plural(len(report.inputs), 'input')} {words[next(iter(count))]}"
    return f"{plural(len(report.inputs), 'input')}: {listed}" if report.inputs else ""


def _needs_summary(report: Report) -> list[str]:
    shared = {id(image.needs): image.needs for image in report.images}  # Most targets of a fat binary have one tuple.
    needs = [need for rows in shared.values() for need in rows or ()]
    of_host = [need for need in needs if need.source != "runtime"]
    parts = [*_lost(of_host, "host symbol"), *_lost([n for n in needs if n.source == "runtime"], "runtime look-up")]
    if not parts and report.status == "clean":  # Only a report that passes may say that its names resolve.
        parts = _resolved(report, len({need.symbol for need in of_host}))
    if parts and any(need.source == "inferred" for need in needs):
        parts[0] += " (inferred from the device IR)"
    return parts


def _resolved(report: Report, total: int) -> list[str]:
    if report.accepted:
        return [f"{plural(total, 'host symbol')} checked"] if total else []
    targets = sorted({image.code.processor for image in report.images} - {""}, key=lambda name: (len(name), name))
    where = f" in the code for {listing(targets, most=6)}" if targets else ""
    if report.asked_about:
        where = f" on {listing(list(report.asked_about), most=6)}"
    if total > 1:
        return [f"all {total:,} host symbols resolve{where}"]
    return [f"the one host symbol resolves{where}" if total else f"the host looks up no symbol{where}"]


def _lost(needs: Sequence[NeedResult], noun: str) -> list[str]:
    lost = len({need.symbol for need in needs if not need.resolvable})
    return [f"{lost:,} of {plural(len({need.symbol for need in needs}), noun)} cannot be resolved"] if lost else []


def _diff_summary(report: Report) -> list[str]:
    count = Counter(kind for _, kind in {(change.symbol, change.change) for change in report.changes})
    return [f"{plural(count['lost'], 'name')} lost, {count['gained']:,} gained, {count['dropped']:,} no longer needed"]


def _diagnose_summary(report: Report) -> list[str]:
    if not report.diagnoses:
        return _needs_summary(report)
    if all(diagnosis.fixed for diagnosis in report.diagnoses):
        return ["the inputs do not have the fault that the log shows", *_needs_summary(report)]
    counts = Counter(map(certainty, report.diagnoses))
    return [f"{plural(len(report.diagnoses), 'logged failure')}: " + ", ".join(f"{n:,} {w}" for w, n in counts.items())]


def certainty(diagnosis: Diagnosis) -> str:
    if diagnosis.confirmed:
        return "with a confirmed cause"
    return "with a likely cause" if any(c.certainty != "possible" for c in diagnosis.causes) else "not explained"


def targets_of(group: RepeatedFinding) -> str:
    return listing(list(group.targets), most=12)


def whereabouts(group: RepeatedFinding) -> list[tuple[str, str]]:
    location = group.finding.location
    return [("targets", targets_of(group)), ("source", place(location) if location else "")]


def compared(comparison: Comparison) -> str:
    return f"{comparison.origin} ({comparison.arch})"


SCORE_TITLES = ("policy", "lost needs", "exported", "internalized", "removed", "instructions", "bytes")


def shared_errors(comparison: Comparison) -> list[str]:
    names = listing(comparison.shared_errors)
    return [f"every policy shares the link errors for {names}; `internalize check` explains them"] if names else []


def score_cells(score: PolicyScore, comparison: Comparison) -> list[str]:
    errors = len(score.other_errors) - len(comparison.shared_errors)
    lost = f"{len(score.lost):,}" + (f" (+{plural(errors, 'link error')})" if errors else "")
    return [
        score.policy,
        lost,
        *(f"{number:,}" for number in (score.exported, score.internalized, score.removed, score.instructions)),
        "" if score.bytes is None else f"{score.bytes:,}",
    ]


def tightest(comparison: Comparison) -> str:
    if comparison.tightest:
        size = next(score.bytes for score in comparison.scores if score.policy == comparison.tightest)
        cost = "" if size is None else f", at {size:,} bytes of {comparison.bytes_of}"
        return f"the tightest policy that loses nothing is {comparison.tightest}{cost}"
    return (
        "each of these policies loses a need or has a link error"
        if any(s.lost or s.other_errors for s in comparison.scores)
        else "the host needs nothing"
    )
