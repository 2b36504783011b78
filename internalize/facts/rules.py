"""The words for each rule, from rules.txt."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from ..base.tables import read_table


class RuleText(NamedTuple):
    title: str
    """A finding's headline, with {} for the symbol."""
    summary: str
    details: list[tuple[str, str]]
    """Labelled sentences, for `explain`."""


@cache
def rule_texts() -> dict[str, RuleText]:
    """By the rule's id."""
    rows: dict[str, list[tuple[str, str]]] = {}
    for row in read_table(__file__, "rules.txt"):
        rows.setdefault(row["rule"], []).append((row["label"], row["text"]))
    return {rule: RuleText(title[1], summary[1], details) for rule, (title, summary, *details) in rows.items()}
