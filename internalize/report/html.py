"""One self-contained HTML page. Its script pages and filters the symbol table, and writes only text nodes."""

from __future__ import annotations

import html
import json
from collections.abc import Iterator, Sequence
from importlib import resources

from ..names import demangle, printable
from ..results import Comparison, Finding, Report
from . import common

_OPEN_FINDINGS = 25
_USERS_DRAWN = 6
_ROW, _BOX_CHARACTERS = 46, 30


def _text(text: str) -> str:
    return html.escape(printable(text))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def render(report: Report) -> str:
    headline = "; ".join(dict.fromkeys(map(common.tightest, report.comparisons))) or common.summary(report)
    status = (
        ("clean" if all(c.tightest for c in report.comparisons) else "findings")
        if report.comparisons and not report.problems
        else report.status
    )
    # In JSON a "<" can be escaped, and then nothing in it can end the script element.
    data = json.dumps(_symbol_table(report), separators=(",", ":")).replace("<", "\\u003c")
    parts = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">",
        f"<title>internalize {report.command}</title><style>{_asset('page.css')}</style></head><body>",
        f'<h1>internalize {report.command}</h1><p class="status {status}">{_text(headline)}</p>',
        *_summary(report),
        *_findings(report),
        '<section id="symbols" hidden><h2>Symbols</h2><div class="controls">',
        '<input id="filter" type="search" placeholder="Filter by name, fate or reason" aria-label="Filter symbols">',
        '<label><input id="needed" type="checkbox"> needed by the host</label>',
        '<label><input id="differ" type="checkbox"> policies differ</label>',
        '<span id="count" role="status"></span><button id="previous">Previous</button><button id="next">Next</button></div>',
        '<div class="scroll"><table><thead></thead><tbody></tbody></table></div></section>',
        f'<script id="data" type="application/json">{data}</script><script>{_asset("page.js")}</script></body></html>',
    ]
    return "\n".join(parts) + "\n"


def _list(items: Sequence[str], style: str = "") -> str:
    return (
        f'<ul class="{style}">' + "".join(f"<li>{_text(item)}</li>" for item in items) + "</ul>"
        if items
        else ""
    )


def _summary(report: Report) -> Iterator[str]:
    yield _list([f"Could not check: {problem}" for problem in report.problems], "problems")
    yield from map(_scores, report.comparisons)
    if not report.comparisons:
        opened = " open" if len(report.images) <= 8 else ""
        yield f"<details{opened}><summary>Images ({len(report.images):,})</summary>{_list([*map(common.heading, report.images)])}</details>"
    yield _list([*common.remarks(report), *map(common.stale_message, report.stale)], "notes")


def _scores(comparison: Comparison) -> str:
    head = "".join(f"<th>{title}</th>" for title in common.SCORE_TITLES)
    rows = []
    for score in comparison.scores:
        style = (
            "tightest"
            if score.policy == comparison.tightest
            else "loses"
            if score.lost or score.other_errors
            else ""
        )
        rows.append(
            f'<tr class="{style}">'
            + "".join(f"<td>{_text(cell)}</td>" for cell in common.score_cells(score))
            + "</tr>"
        )
    return f'<h2>{_text(f"{comparison.origin} ({comparison.arch})")}</h2><table class="scores"><tr>{head}</tr>{"".join(rows)}</table>'


def _findings(report: Report) -> Iterator[str]:
    # compare finds the same loss under several policies.
    merged: dict[tuple[str, str, str], tuple[common.Group, list[str]]] = {}
    for group in common.grouped(report.findings):
        finding = group.finding
        merged.setdefault((finding.symbol, finding.cause, finding.file + finding.arch), (group, []))[
            1
        ].extend(filter(None, [finding.policy]))
    cards = [_card(group, policies) for group, policies in merged.values()]
    shown = 0 if report.comparisons else _OPEN_FINDINGS
    if cards:
        yield f"<h2>Findings ({len(cards):,})</h2>"
        yield from cards[:shown]
    if cards[shown:]:
        yield f"<details><summary>Show {len(cards) - shown:,}{' more' if shown else ''}</summary>{''.join(cards[shown:])}</details>"


def _card(group: common.Group, policies: list[str]) -> str:
    finding = group.finding
    where = (
        ("policy", ", ".join(policies)),
        ("targets", common.targets_of(group)),
        ("source", common.place(finding.location) if finding.location else ""),
    )
    fields = "".join(
        f"<dt>{label}</dt><dd>{_text(text)}</dd>"
        for label, text in (*where, *common.details(finding))
        if text
    )
    picture = _picture(finding) if finding.users or finding.rule in ("internalized", "discarded") else ""
    return f'<article class="{_text(finding.severity)}"><h3><span>{_text(finding.rule)}</span> {_text(common.title(finding))}</h3><dl>{fields}</dl>{picture}</article>'


def _box(x: int, y: int, name: str, note: str, style: str) -> str:
    label = name if len(name) <= _BOX_CHARACTERS else name[: _BOX_CHARACTERS - 1] + "…"
    return (
        f'<g class="{style}"><title>{_text(name)}</title><rect x="{x}" y="{y}" width="250" height="38" rx="5"/>'
        f'<text x="{x + 8}" y="{y + 16}">{_text(label)}</text><text class="note" x="{x + 8}" y="{y + 31}">{_text(note)}</text></g>'
    )


def _picture(finding: Finding) -> str:
    """The symbol between its users on the device and the host that looks it up."""
    users = [(demangle(user.name), user.note) for user in finding.users[:_USERS_DRAWN]]
    if len(finding.users) > _USERS_DRAWN:
        users.append((f"{len(finding.users) - _USERS_DRAWN:,} more users", ""))
    height = _ROW * max(len(users), 1)
    middle = (height - _ROW) // 2 + 2
    shapes = [_box(1, 2, "no user", "no device code refers to it", "none")] if not users else []
    for row, (name, note) in enumerate(users):
        shapes += (
            _box(1, row * _ROW + 2, name, note, "user"),
            f'<path d="M251 {row * _ROW + 21}L300 {middle + 19}l-8 -4m8 4l-8 4"/>',
        )
    shapes.append(_box(301, middle, demangle(finding.symbol), finding.rule, "lost"))
    shapes.append(
        f'<path class="lookup" d="M600 {middle + 19}H552l8 -4m-8 4l8 4"/><text x="606" y="{middle + 23}">host look-up</text>'
    )
    return f'<svg role="img" aria-label="Users of the symbol" width="720" height="{height}">{"".join(shapes)}</svg>'


def _symbol_table(report: Report) -> dict[str, object]:
    """A row is a name, its demangled form, its target, whether it is needed, and a cell for each policy."""
    policies = list(dict.fromkeys(image.policy or "observed" for image in report.images if image.symbols))
    cells: dict[tuple[str, str], int] = {}  # Reasons repeat, so each is stored once.
    rows: dict[tuple[str, str], list[int]] = {}
    needed = set()
    for image in report.images:
        needed.update(need.symbol for need in image.needs or ())
        for row in image.symbols or ():
            cell = cells.setdefault(
                ("exported" if row.exported else row.fate, printable(row.reason)), len(cells)
            )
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
