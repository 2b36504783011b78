"""The tables of `compare --each`, which text, Markdown and HTML share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..base.names import demangle, listing, plural
from ..results import PolicyTotal, Report, Shift
from .markup import Markup, tag

TITLES = ("policy", "programs", "lost needs", "newly lost", "newly kept", "code bytes", "data bytes")
_MOST_CHANGED = 5
_KINDS = {
    (True, False): "newly loses these needs",
    (True, True): "newly keeps these needs",
    (False, True): "also exports these names, which the host does not need",
    (False, False): "stops exporting these names, which the host does not need",
}


class Section(NamedTuple):
    title: str
    items: Sequence[str]


def headline(report: Report) -> str:
    if not report.totals:
        return "no program could be compared"
    first, *later = report.totals
    changes = [
        f"{total.policy} newly loses {plural(total.newly_lost, 'need')} and newly keeps {total.newly_kept:,}"
        for total in later
    ]
    return f"in {plural(first.programs, 'program')}, {first.policy} loses {plural(first.lost, 'need')}" + "".join(
        f"; {c}" for c in changes[:2]
    )


def rows(totals: Sequence[PolicyTotal]) -> Iterator[list[str]]:
    def against(value: int | None, first: int | None) -> str:
        if value is None:
            return ""
        return f"{value:,}" + (f" ({value - first:+,})" if first not in (None, value) and first is not None else "")

    for total in totals:
        first = totals[0]
        errors = f", +{plural(total.other_errors, 'link error')}" if total.other_errors else ""
        newly = ["", ""] if total is first else [f"{total.newly_lost:,}", f"{total.newly_kept:,}"]
        sizes = against(total.code_bytes, first.code_bytes), against(total.data_bytes, first.data_bytes)
        yield [total.policy, f"{total.programs:,}", against(total.lost, first.lost) + errors, *newly, *sizes]


def sections(report: Report) -> Iterator[Section]:
    for total in report.totals[1:]:
        shifts = [shift for shift in report.shifts if shift.policy == total.policy]
        for kind, words in _KINDS.items():
            if alike := [shift for shift in shifts if (shift.needed, shift.exported) == kind]:
                yield Section(f"{total.policy} {words}", _by_reason(alike))
        if changed := _most_changed(report, total.policy, shifts):
            yield Section(f"the programs that {total.policy} changes most", changed)
    if shared := [f"{c.origin}: {listing(c.shared_errors)}" for c in report.comparisons if c.shared_errors]:
        yield Section("link errors that every policy shares", shared)
    if (unsized := sum(c.bytes_of != "machine code" for c in report.comparisons)) and report.totals[
        0
    ].code_bytes is not None:
        yield Section(
            f"the sizes leave out {plural(unsized, 'program')} that could not be compiled to machine code", ()
        )


def _by_reason(shifts: Sequence[Shift]) -> list[str]:
    groups: dict[str, Counter[str]] = {}
    for shift in shifts:
        groups.setdefault(shift.reason, Counter())[demangle(shift.symbol)] += 1

    def names(counts: Counter[str]) -> str:
        return listing([name if n == 1 else f"{name} (in {n:,} programs)" for name, n in counts.most_common()], most=6)

    return [f"{names(groups[why])}: {why}" for why in sorted(groups, key=lambda why: -groups[why].total())]


def _most_changed(report: Report, policy: str, shifts: Sequence[Shift]) -> list[str]:
    names = Counter(shift.program for shift in shifts)
    changes = [
        (names[c.origin], (score.bytes or 0) - (c.scores[0].bytes or 0), c.origin)
        for c in report.comparisons
        for score in c.scores
        if score.policy == policy
    ]
    changes.sort(key=lambda change: (-change[0], -abs(change[1])))
    return [
        f"{origin}: {plural(count, 'name')}" + (f", {size:+,} bytes" if size else "")
        for count, size, origin in changes[:_MOST_CHANGED]
        if count or size
    ]


def plot(totals: Sequence[PolicyTotal]) -> Markup:
    """Size against losses. The best policy is at the bottom left."""
    points: dict[tuple[int, int], list[str]] = {}
    for total in (total for total in totals if total.code_bytes is not None):
        points.setdefault(((total.code_bytes or 0) + (total.data_bytes or 0), total.lost), []).append(total.policy)
    if not points:
        return Markup()
    low, high = min(size for size, _ in points), max(size for size, _ in points)
    most = max(lost for _, lost in points)
    shapes = [
        tag("path", d="M70 10V240H700"),
        tag("text", "lost needs", x=76, y=14),
        tag("text", "bytes of code and data", x=385, y=274, text_anchor="middle"),
    ]
    for size, x in {low: 110, high: 660 if high > low else 110}.items():
        shapes.append(tag("text", f"{size:,}", x=x, y=256, text_anchor="middle"))
    for lost, y in {most: 40, 0: 220}.items():
        shapes.append(tag("text", f"{lost:,}", x=62, y=y + 4, text_anchor="end"))
    for (size, lost), policies in points.items():
        x, y = 110 + 550 * (size - low) // max(high - low, 1), 220 - 180 * lost // max(most, 1)
        label = tag("text", listing(policies), x=x, y=y - 10, text_anchor="end" if x > 385 else "start")
        dot = tag("circle", tag("title", f"{size:,} bytes, {lost:,} lost"), cx=x, cy=y, r=5)
        shapes.append(tag("g", dot, label, class_="loses" if lost else "keeps"))
    return tag("svg", *shapes, role="img", aria_label="Size against lost needs", width=720, height=284)
