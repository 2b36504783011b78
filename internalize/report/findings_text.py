"""Findings and diagnoses on a page of text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..base.names import listing
from ..results import Cause, Diagnosis, Report
from .blocks import Block, Field, blocks, fix_fields
from .terminal import Page
from .verdict import ending_of

_MOST_RIVALS = 3


def findings(page: Page, report: Report, said: str = "") -> None:
    """Each logged failure stands with the finding that explains it. `said` is the report's first line."""
    every = blocks(report.findings)
    explained: dict[int, list[Diagnosis]] = {}
    unexplained: dict[tuple[Cause, ...], list[Diagnosis]] = {}
    for diagnosis in report.diagnoses:
        if (at := next((at for at, block in enumerate(every) if block.explains(diagnosis)), None)) is None:
            unexplained.setdefault(diagnosis.causes[:3], []).append(diagnosis)
        else:
            explained.setdefault(at, []).append(diagnosis)
    rivals = {cause.rule for diagnosis in report.diagnoses for cause in diagnosis.causes[1 : 1 + _MOST_RIVALS]}
    shown = [
        (at, b) for at, b in enumerate(every) if at in explained or not page.abridges or b.first.rule not in rivals
    ]
    several = len({image.target for image in report.images}) > 1
    for at, block in page.some(shown, "findings"):
        _block(page, block, explained.get(at, ()), several, is_titled=len(shown) > 1 or block.title() not in said)
        if report.job and report.job.has_silent_fault and at == shown[0][0]:
            page.field("note", f"{ending_of(report.job)}, but its results cannot be trusted")
    for alike in page.some(list(unexplained.values()), "logged failures"):
        page.gap()
        page.fields(_log(alike))
        if not (report.status == "clean" and page.abridges):
            page.fields([*_first_cause(alike[0], page.abridges), *_rivals(alike[0], page.abridges)])


def _block(page: Page, block: Block, diagnoses: Sequence[Diagnosis], with_targets: bool, *, is_titled: bool) -> None:
    first = block.first
    page.gap()
    if is_titled:
        page.line((f"{first.severity}[{first.rule}]", first.severity), (f": {block.title()}", "strong"))
    page.fields(_log(diagnoses) if diagnoses else ())
    page.fields(block.fields(with_targets=with_targets, is_abridged=page.abridges))
    if diagnoses:
        page.fields([("next step", diagnoses[0].causes[0].to_confirm or ""), *_rivals(diagnoses[0], page.abridges)])
    if not is_titled:
        page.field("rule", f"{first.rule}; `internalize explain {first.rule}` says more")


def _log(diagnoses: Sequence[Diagnosis]) -> Iterator[Field]:
    first, count = diagnoses[0], sum(diagnosis.repeats for diagnosis in diagnoses)
    yield "log", f"line {first.line}: {first.text}" + (f" (and {count - 1:,} more like it)" if count > 1 else "")
    if len(diagnoses) > 1 and not first.confirmed and (names := [d.symbol for d in diagnoses if d.symbol]):
        yield "names", listing(names, most=8)
    yield "meaning", first.explanation
    yield "evidence", first.clue or ""


def _first_cause(diagnosis: Diagnosis, is_abridged: bool) -> Iterator[Field]:
    for cause in diagnosis.causes[:1]:
        yield cause.certainty, cause.why
        yield from fix_fields(cause.fixes or [cause.fix], is_abridged)
        yield "next step", cause.to_confirm or ""


def _rivals(diagnosis: Diagnosis, is_abridged: bool) -> Iterator[Field]:
    for cause in diagnosis.causes[1 : 1 + _MOST_RIVALS if is_abridged else None]:
        yield "possible", f"{cause.why}. Fix: {(cause.fixes or [cause.fix])[0]}"
