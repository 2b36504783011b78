"""Adds up the comparisons of many programs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ...results import Comparison, PolicyScore, PolicyTotal, Shift


def totals_of(comparisons: Iterable[Comparison]) -> tuple[PolicyTotal, ...]:
    by_policy: dict[str, list[tuple[PolicyScore, Comparison]]] = {}
    for comparison in comparisons:
        for score in comparison.scores:
            by_policy.setdefault(score.policy, []).append((score, comparison))
    return tuple(_total(policy, rows) for policy, rows in by_policy.items())


def _total(policy: str, rows: Sequence[tuple[PolicyScore, Comparison]]) -> PolicyTotal:
    compiled = [score for score, _ in rows if score.code_bytes is not None]
    losses = [(set(score.lost), set(comparison.scores[0].lost)) for score, comparison in rows]
    return PolicyTotal(
        policy,
        programs=len(rows),
        lost=sum(len(lost) for lost, _ in losses),
        code_bytes=sum(score.code_bytes or 0 for score in compiled) if compiled else None,
        data_bytes=sum(score.data_bytes or 0 for score in compiled) if compiled else None,
        newly_lost=sum(len(lost - at_first) for lost, at_first in losses),
        newly_kept=sum(len(at_first - lost) for lost, at_first in losses),
        other_errors=sum(len(score.other_errors) - len(comparison.shared_errors) for score, comparison in rows),
    )


def shifts_of(comparisons: Iterable[Comparison]) -> Iterator[Shift]:
    for comparison in comparisons:
        first, *later = (score.policy for score in comparison.scores)
        for symbol, needed, outcomes in comparison.differences:
            was_exported = first in outcomes and outcomes[first].exported
            for policy, row in ((policy, outcomes[policy]) for policy in later if policy in outcomes):
                if row.exported != was_exported:
                    yield Shift(policy, comparison.origin, symbol, needed, row.exported, row.reason)
