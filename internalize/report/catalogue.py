"""The list of policies and predicates."""

from __future__ import annotations

from collections.abc import Sequence

from ..policy.registry import Entry
from ..results import SCHEMA
from .json import dumps
from .terminal import Page


def render_json(policies: Sequence[Entry], predicates: Sequence[Entry]) -> str:
    return dumps(
        {
            "schema": SCHEMA,
            "command": "policies",
            "policies": [entry._asdict() for entry in policies],
            "predicates": [{"name": e.name, "description": e.description, "plugin": e.plugin} for e in predicates],
        }
    )


def render_text(policies: Sequence[Entry], predicates: Sequence[Entry], *, colour: bool) -> str:
    page = Page(colour=colour)
    rows = [(e.name, e.description + (f" [{', '.join(e.predicates)}]" if e.predicates else "")) for e in policies]
    page.table(("policy", "models [with these predicates]"), rows)
    page.gap()
    page.table(("predicate", "preserves"), [(entry.name, entry.description) for entry in predicates])
    return page.text()
