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
from ..results import ANY, BaselineEntry, Comparison, Finding, Image, NeedResult, PolicyScore, Report
from ..rules.faults import FaultKind, Reach

_VARIANTS = 3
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


def blocks(findings: Iterable[Finding]) -> list[list[RepeatedFinding]]:
    """The groups that share a cause and a fix, which are shown as one block with a list of names."""
    found: dict[tuple[object, ...], list[RepeatedFinding]] = {}
    for group in grouped(findings):
        f = group.finding
        key = (f.rule, f.severity, f.file, f.policy, _nameless(f.cause, f), _nameless(f.fix, f))
        found.setdefault(key, []).append(group)
    return list(found.values())


def template_of(group: RepeatedFinding) -> str:
    """`gemv<...>` for each instance of a C++ template, and `Cijk_Ailk_Bljk_SB_...` for Tensile's tunings."""
    name = group.finding.symbol
    if tuned := re.match(r"Cijk_\w+?_(?=MT\d)", name):
        return tuned[0] + "..."
    instance = re.match(r"(?:\w+ )*((?:\(anonymous namespace\)|[\w:])+)<", demangle(name))
    return f"{instance[1]}<...>" if instance else name


def by_template(block: Sequence[RepeatedFinding]) -> list[list[RepeatedFinding]]:
    """The many instances of one template that fail on the same targets share a row."""
    found: dict[object, list[RepeatedFinding]] = {}
    for group in block:
        found.setdefault((template_of(group), group.targets), []).append(group)
    return [
        row for groups in found.values() for row in ([groups] if len(groups) > _VARIANTS else [[g] for g in groups])
    ]


def _nameless(text: str, finding: Finding) -> str:
    if finding.symbol not in text or finding.symbol == finding.arch:
        return text
    # A short name such as `a` or `it` is also a word, so only one that is quoted or has a suffix is replaced.
    return text.replace(f' {finding.symbol}"', ' NAME"').replace(f" {finding.symbol}.kd", " NAME.kd")


def block_title(block: Sequence[RepeatedFinding]) -> str:
    first = block[0].finding
    return title(first) if len(block) == 1 else rule_texts()[first.rule].title.format(f"each of {len(block):,} names")


def block_details(block: Sequence[RepeatedFinding]) -> list[tuple[str, str]]:
    if len(block) == 1:
        return details(block[0].finding)
    rows = ([(label, _nameless(text, g.finding)) for label, text in details(g.finding)] for g in block)
    fields: list[tuple[str, str]] = []
    for column in zip(*rows, strict=True):
        distinct = list(dict.fromkeys(column))
        fields += distinct if len(distinct) <= _VARIANTS else [*distinct[:_VARIANTS], (column[0][0], "...")]
    return fields


def block_name(group: RepeatedFinding, *, with_targets: bool) -> str:
    location = group.finding.location
    targets = f" ({targets_of(group)})" if with_targets and group.targets else ""
    return display(group.finding.symbol) + targets + (f", {place(location)}" if location and location.line else "")


def plain_message(finding: Finding) -> str:
    where = f" ({finding.arch})" if finding.arch and finding.rule != "missing-arch" else ""
    lines = (title(finding) + where, *(f"{label}: {text}" for label, text in details(finding)))
    return "\n".join(map(printable, lines))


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
    return f"simulated: {image.policy}{source.get(image.policy_from or '', '')}" + (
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


VERDICTS = {"clean": "passed", "findings": "failed", "incomplete": "incomplete"}


def verdict(report: Report) -> str:
    """One line that agrees with the exit status."""
    return f"{VERDICTS[report.status]}: {summary(report)}"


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
        parts.append(f"{plural(len(report.problems), 'thing')} could not be checked")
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
    return f"{plural(len(report.inputs), 'input')}: {listed}" if report.inputs else ""


def _needs_summary(report: Report) -> list[str]:
    shared = {id(image.needs): image.needs for image in report.images}  # Most targets of a fat binary have one tuple.
    needs = [need for rows in shared.values() for need in rows or ()]
    of_host = [need for need in needs if need.source != "runtime"]
    parts = [*_lost(of_host, "host symbol"), *_lost([n for n in needs if n.source == "runtime"], "runtime look-up")]
    # Only a report that passes may say that its names resolve.
    if not parts and report.status == "clean" and (total := len({need.symbol for need in of_host})):
        is_all = not report.accepted
        counted = f"all {total:,} host symbols resolve" if total > 1 else "the one host symbol resolves"
        parts = [counted if is_all else f"{plural(total, 'host symbol')} checked"]
    if parts and len(report.images) > 1:
        parts[0] += f" in {plural(len(report.images), 'image')}"
    if parts and any(need.source == "inferred" for need in needs):
        parts[0] += " (inferred from the device IR)"
    return parts


def _lost(needs: Sequence[NeedResult], noun: str) -> list[str]:
    lost = len({need.symbol for need in needs if not need.resolvable})
    return [f"{lost:,} of {plural(len({need.symbol for need in needs}), noun)} cannot be resolved"] if lost else []


def _diff_summary(report: Report) -> list[str]:
    count = Counter(kind for _, kind in {(change.symbol, change.change) for change in report.changes})
    return [f"{plural(count['lost'], 'name')} lost, {count['gained']:,} gained, {count['dropped']:,} no longer needed"]


def _diagnose_summary(report: Report) -> list[str]:
    if not report.diagnoses:
        return _needs_summary(report)
    total = plural(len(report.diagnoses), "logged failure")
    if all(diagnosis.fixed for diagnosis in report.diagnoses):
        return [f"the inputs no longer have the fault of {total}", *_needs_summary(report)]
    confirmed = sum(diagnosis.confirmed for diagnosis in report.diagnoses)
    likely = sum(not d.confirmed and any(cause.certainty == "likely" for cause in d.causes) for d in report.diagnoses)
    return [f"{confirmed:,} of {total} explained" + (f", and {likely:,} with a likely cause" if likely else "")]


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
