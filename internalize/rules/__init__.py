"""The rules. Each module in the list exports one as `RULE`."""

from __future__ import annotations

from functools import cache

from ..base.lazy import LazyList
from .rule import Rule

# The order shows in SARIF's ruleIndex, so a new rule goes at the end.
RULES = LazyList[Rule](__name__, "RULE", [
    "unresolved",
    "undefined_reference",
    "shadowed",
    "duplicate_definition",
    "missing_arch",
    "no_image",
    "size_mismatch",
    "unloadable",
    "not_registered",
    "interposed",
    "runtime_refuses",
    "uneven_targets",
    "unmapped",
    "skipped_member",
])  # fmt: skip


@cache
def by_id() -> dict[str, Rule]:
    return {id: rule for rule in RULES for id in rule.summaries}
