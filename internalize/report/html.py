"""One self-contained HTML page. Its script pages and filters the symbol table, and writes only text nodes."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from importlib import resources
from string import Template

from ..base.names import demangle, printable
from ..commands import named
from ..results import Comparison, Report, Support
from . import corpus, wording
from .gpu_table import DASH, GpuTable, explanation
from .json import inert
from .markup import Markup, join, tag
from .picture import picture
from .verdict import verdict

_OPEN_FINDINGS = 10
_MARKS = {"all": "✓", "some": "◐", "none": "✕", "unknown": "?"}
_LEGEND = {"all": "every name resolves", "some": "only some do", "none": "none does", "unknown": "not checked"}


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def render(report: Report) -> str:
    headline, status = verdict(report) if report.is_gate else wording.summary(report), report.status
    if report.is_corpus:
        headline = corpus.headline(report)
        status = (
            "findings"
            if any(total.newly_lost for total in report.totals)
            else "incomplete"
            if report.problems
            else "clean"
        )
    elif report.comparisons and not report.problems:
        headline = "; ".join(dict.fromkeys(map(wording.tightest, report.comparisons)))
        status = "clean" if all(comparison.tightest for comparison in report.comparisons) else "findings"
    is_table = named(report.command).view == "gpus"
    return Template(_asset("page.html")).substitute(
        command=report.command,
        status=status,
        headline=join([headline]),
        summary=join(_summary(report)),
        findings=join(_findings(report, 0 if is_table or report.comparisons else _OPEN_FINDINGS)),
        # In JSON a "<" can be escaped, and then nothing in it can end the script element.
        data=inert(json.dumps(_symbol_table(report), separators=(",", ":"))).replace("<", "\\u003c"),
        style=_asset("page.css"),
        script=_asset("page.js"),
    )


def _list(items: Iterable[str], style: str | None = None) -> Markup:
    entries = [tag("li", item) for item in items]
    return tag("ul", *entries, class_=style) if entries else Markup()


def _summary(report: Report) -> Iterator[Markup]:
    yield _list((f"Could not check: {problem}" for problem in report.problems), "problems")
    if named(report.command).view == "gpus":
        yield from _gpus(GpuTable(report.gpus))
    if report.is_corpus:
        yield from _corpus(report)
    else:
        yield corpus.plot(report.totals)
    for comparison in () if report.is_corpus else report.comparisons:
        yield from (tag("h2", wording.compared(comparison)), _scores(comparison))
        yield _list(wording.shared_errors(comparison))
    if report.images and not report.comparisons:
        title, images = tag("summary", f"Images ({len(report.images):,})"), _list(map(wording.heading, report.images))
        yield tag("details", title, images)
    yield _list((*wording.remarks(report), *map(wording.stale_message, report.stale)), "notes")


def _corpus(report: Report) -> Iterator[Markup]:
    rows = (tag("tr", *(tag("td", cell) for cell in row)) for row in corpus.rows(report.totals))
    yield tag("table", tag("tr", *(tag("th", title) for title in corpus.TITLES)), *rows, class_="scores")
    yield corpus.plot(report.totals)
    for title, items in corpus.sections(report):
        yield from (tag("h2", title), _list(items))


def _gpus(table: GpuTable) -> Iterator[Markup]:
    """Each cell has a mark as well as a colour, and its reason as a tooltip."""

    def cell(row: Support | None) -> Markup:
        if row is None:
            return tag("td", DASH, title="it is for another vendor's GPUs", aria_label="does not apply")
        share = f" {max((row.names - row.failing) * 100 // row.names, 1)}%" if row.resolves == "some" else ""
        return tag(
            "td", _MARKS[row.resolves] + share, class_=row.resolves, title=explanation(row), aria_label=row.resolves
        )

    heads = (
        tag("th", c.gpu, tag("small", c.products), tag("small", c.oldest and f"{c.oldest}+"), scope="col")
        for c in table.columns
    )
    totals = (
        tag(
            "td",
            f"{sum(row.resolves == 'all' for row in c.rows):,} of {len(c.rows):,}",
            class_="all" if c.is_whole else "none",
        )
        for c in table.columns
    )
    rows = (
        tag(
            "tr",
            tag("th", p.removeprefix(table.prefix), scope="row"),
            *(cell(table.cells[p].get(c.gpu)) for c in table.columns),
        )
        for p in table.programs
    )
    total = tag("tr", tag("th", "all names resolve in", scope="row"), *totals, class_="total")
    head = tag("thead", tag("tr", tag("th", table.prefix), *heads), total if len(table.programs) > 1 else "")
    yield tag(
        "p",
        *(tag("span", f"{mark} {_LEGEND[key]}", class_=key) for key, mark in _MARKS.items()),
        tag("span", f"{DASH} another vendor's GPU"),
        class_="legend",
    )
    yield tag("table", head, tag("tbody", *rows), class_="gpus")
    yield _list(table.reasons())


def _scores(comparison: Comparison) -> Markup:
    rows = [tag("tr", *(tag("th", title) for title in wording.SCORE_TITLES))]
    for score in comparison.scores:
        style = "loses" if score.lost or score.other_errors else None
        cells = (tag("td", cell) for cell in wording.score_cells(score, comparison))
        rows.append(tag("tr", *cells, class_="tightest" if score.policy == comparison.tightest else style))
    return tag("table", *rows, class_="scores")


def _findings(report: Report, shown: int) -> Iterator[Markup]:
    # compare finds the same loss under several policies.
    merged: dict[tuple[str, ...], list[wording.RepeatedFinding]] = {}
    for group in wording.grouped(report.findings):
        finding = group.finding
        merged.setdefault((finding.symbol, finding.cause, finding.file, finding.arch), []).append(group)
    cards = [_card(groups) for groups in merged.values()]
    if cards:
        yield from (tag("h2", f"Findings ({len(cards):,})"), *cards[:shown])
    if rest := cards[shown:]:
        yield tag("details", tag("summary", f"Show {len(rest):,}{' more' if shown else ''}"), *rest)


def _card(groups: list[wording.RepeatedFinding]) -> Markup:
    finding = groups[0].finding
    policies = ", ".join(filter(None, (group.finding.policy for group in groups)))
    fields = (("policy", policies), *wording.whereabouts(groups[0]), *wording.details(finding))
    return tag(
        "article",
        tag("h3", tag("span", finding.rule), " ", wording.title(finding)),
        tag("dl", *(join((tag("dt", label), tag("dd", text))) for label, text in fields if text)),
        picture(finding) if finding.users or finding.rule in ("internalized", "discarded") else "",
        class_=finding.severity,
    )


def _symbol_table(report: Report) -> dict[str, object]:
    """A row is a name, its demangled form, its target, whether it is needed, and a cell for each policy."""
    policies = list(dict.fromkeys(image.policy or "observed" for image in report.images if image.symbols))
    cells: dict[tuple[str, str], int] = {}  # Reasons repeat, so each is stored once.
    rows: dict[tuple[str, str], list[int]] = {}
    needed: set[str] = set()
    for image in report.images:
        needed.update(need.symbol for need in image.needs or ())
        for row in image.symbols or ():
            cell = cells.setdefault(("exported" if row.exported else row.fate, printable(row.reason)), len(cells))
            rows.setdefault((row.name, image.target), [-1] * len(policies))[
                policies.index(image.policy or "observed")
            ] = cell
    ordered = sorted(rows.items(), key=lambda item: (item[0][0] not in needed, item[0]))
    return {
        "policies": [*map(printable, policies)],
        "cells": list(cells),
        "rows": [
            [
                printable(name),
                printable(pretty) if (pretty := demangle(name)) != name else "",
                printable(target),
                int(name in needed),
                found,
            ]
            for (name, target), found in ordered
        ],
    }
