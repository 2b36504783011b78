"""Markdown, for a pull request comment or a job summary."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..base.names import printable
from ..commands import named
from ..results import Comparison, Report
from . import corpus, wording
from .blocks import blocks
from .gpu_table import GpuTable
from .verdict import verdict

# An underscore inside a word is never emphasis. The zero-width space stops mentions and bare links.
_MARKUP = re.compile(r"[\\`*\[\]|~#$!]|(?<![^\W_])_|_(?![^\W_])")
_INERT = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"})


_MOST_ITEMS, _LONGEST_ITEM, _LONGEST_COMMENT = 10, 400, 65_000  # GitHub refuses a comment of more than 65,536.


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text)).translate(_INERT).replace("://", ":&#8203;//")


def _table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    yield "| " + " | ".join(map(_text, titles)) + " |"
    yield "|" + " --- |" * len(titles)
    yield from ("| " + " | ".join(map(_text, row)) + " |" for row in rows)
    yield ""


def render(report: Report) -> str:
    lines = [f"## internalize {report.command}", ""]
    if report.is_corpus:
        lines += _corpus(report)
    elif named(report.command).view == "comparisons":
        for comparison in report.comparisons:
            lines += _comparison(comparison)
    elif named(report.command).view == "gpus":
        table = GpuTable(report.gpus)
        lines += (f"**{_text(verdict(report))}**", "")
        lines += (line for titles, rows in table.tables() for line in _table(titles, rows))
        lines += (f"- {_text(line)}" for line in table.reasons())
    else:
        lines += (f"**{_text(verdict(report))}**", "")
        lines += (f"- Checked: {_text(how)}" for how in dict.fromkeys(map(wording.how, report.images)))
        lines += ("", *_findings(report))
    lines += (f"- **Could not check:** {_text(str(problem))}" for problem in report.problems)
    lines += (f"- Warning: {_text(wording.stale_message(entry))}" for entry in report.stale)
    lines += (f"- Note: {_text(remark)}" for remark in wording.remarks(report))
    text = "\n".join(lines).rstrip() + "\n"
    if report.is_corpus and len(text) > _LONGEST_COMMENT:
        return text[:_LONGEST_COMMENT].rpartition("\n")[0] + "\n\nThe rest is left out; the JSON report has it.\n"
    return text


def _corpus(report: Report) -> Iterator[str]:
    yield from (f"**{_text(corpus.headline(report))}**", "")
    yield from _table(corpus.TITLES, list(corpus.rows(report.totals)))
    for title, items in corpus.sections(report):
        yield from (f"### {_text(title)}", "", *(f"- {_text(item[:_LONGEST_ITEM])}" for item in items[:_MOST_ITEMS]))
        yield from [f"- and {len(items) - _MOST_ITEMS:,} more", ""] if len(items) > _MOST_ITEMS else [""]


def _findings(report: Report) -> Iterator[str]:
    for block in blocks(report.findings):
        yield from (f"### {block.first.severity} ({block.first.rule}): {_text(block.title())}", "")
        fields = block.fields(with_targets=True, is_abridged=False)
        yield from (f"- **{label}:** {_text(text)}" for label, text in fields if text)
        yield ""


def _comparison(comparison: Comparison) -> Iterator[str]:
    yield from (f"### {_text(wording.compared(comparison))}", "")
    yield from _table(wording.SCORE_TITLES, [wording.score_cells(score, comparison) for score in comparison.scores])
    yield from (f"**{_text(wording.tightest(comparison))}**", "")
    yield from (f"{_text(line)}\n" for line in wording.shared_errors(comparison))
    policies = [score.policy for score in comparison.scores]
    rows = [
        [
            wording.display(d.symbol),
            *("" if row is None else "exported" if row.exported else row.fate for row in map(d.outcomes.get, policies)),
        ]
        for d in comparison.differences
        if d.needed
    ]
    if rows:
        yield from _table(("the host needs", *policies), rows)
