"""The JSON report. `report.schema.json` beside this file describes it."""

from __future__ import annotations

import json
from itertools import groupby
from typing import Any

from ..base.names import demangle
from ..commands import named
from ..model import Decision, NestedPath
from ..results import SCHEMA, Accepted, Finding, Image, Report

Json = dict[str, Any]
_BY_COMMAND = ("totals", "shifts", "comparisons", "stories", "diagnoses", "changes", "written", "test", "job")
_HIDDEN = {Finding: ("fat_binaries",), Decision: ("symbol", "users"), Accepted: ("is_ignored",)}


def render(report: Report) -> str:
    return dumps(document(report))


def dumps(value: Json) -> str:
    """One line for each need, symbol and finding: short, good for diffs, and written by the C encoder."""
    return inert(_lay_out(value, "")) + "\n"


def inert(text: str) -> str:
    """The same JSON, with nothing that a CI runner would take for a command."""
    return text.replace("##", "#\\u0023")


def _lay_out(value: Any, indent: str) -> str:
    inner = indent + "  "
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _lay_out(item, inner) for item in value) + f"\n{indent}]"
    if isinstance(value, dict) and (not indent or "basis" in value or "scores" in value):
        return (
            "{\n"
            + ",\n".join(f"{inner}{json.dumps(k)}: {_lay_out(v, inner)}" for k, v in value.items())
            + f"\n{indent}}}"
        )
    return json.dumps(value)


def document(report: Report) -> Json:
    optional = {
        "omitted_images": [_image(image) for image in report.omitted_images if not report.omit_resolved],
        "accepted": _plain(report.accepted),
        "stale": [entry.as_json() for entry in report.stale],
        **{key: _plain(getattr(report, key)) for key in _BY_COMMAND},
        "gpus": _plain(report.gpus) if named(report.command).view == "gpus" else [],
        "exemptions": _exemptions(report),
    }
    return {
        "schema": SCHEMA,
        "command": report.command,
        "status": report.status,
        "images": [_image(image, omit_resolved=report.omit_resolved) for image in report.images],
        "findings": _plain(report.findings),
        "problems": _plain(report.problems),
        "notes": list(report.notes),
        "inputs": [item._asdict() for item in report.inputs],
        **{key: value for key, value in optional.items() if value or named(report.command).view == key},
    }


def _exemptions(report: Report) -> list[Json]:
    groups = [
        (kind, [item.subject for item in items])
        for kind, items in groupby(report.exempted, lambda item: item.exemption)
    ]
    return [
        {
            "id": kind.name.lower().replace("_", "-"),
            "reason": kind.reason,
            "source": kind.source,
            "count": len(all),
            "examples": all[:10],
        }
        for kind, all in groups
    ]


def _image(image: Image, *, omit_resolved: bool = False) -> Json:
    fields: Json = {key: getattr(image, key) for key in ("origin", "triple", "arch", "basis", "format", "policy")}
    if image.llvm is not None:
        fields |= {"predicates": list(image.predicates), "llvm": image.llvm, "opt_level": image.opt_level}
    fields |= {
        key: value
        for key in (
            "policy_from",
            "size",
            "version",
            "extracted",
            "fat_binary",
            "compiler",
            "bundle",
            "is_zstd",
            "indexed",
            "has_spirv",
            "link_inputs",
        )
        if (value := getattr(image, key)) is not None
    }
    fields |= {key: str(value) for key in ("program", "language") if (value := getattr(image, key))}
    if image.needs is not None:
        needs = [need for need in image.needs if not need.resolvable] if omit_resolved else image.needs
        if omit_resolved:
            fields["omitted_needs"] = len(image.needs) - len(needs)
        fields["needs"] = [{**need._asdict(), "inferred": need.source == "inferred"} for need in needs]
    if image.symbols is not None:
        fields["symbols"] = [row._asdict() for row in image.symbols]
    return fields


def _plain(value: Any) -> Any:
    """Each named tuple becomes an object."""
    if isinstance(value, NestedPath):
        return str(value)
    if hasattr(value, "_fields"):
        fields = {key: _plain(item) for key, item in value._asdict().items() if key not in _HIDDEN.get(type(value), ())}
        return fields | {"demangled": demangle(value.symbol)} if isinstance(value, Finding) else fields
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, tuple) else value
