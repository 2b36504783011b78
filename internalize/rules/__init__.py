"""The faults that a program has on any machine. Each module in the list exports one rule as `RULE`."""

from __future__ import annotations

from ..base.lazy import LazyList
from .rule import Rule

RULES = LazyList[Rule](__name__, "RULE", [
    "unresolved",
    "undefined_reference",
    "shadowed",
    "duplicate_definition",
    "no_image",
    "size_mismatch",
    "unloadable",
    "not_registered",
    "interposed",
    "unmapped",
    "skipped_member",
    "unused_variables",
])  # fmt: skip
