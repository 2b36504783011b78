"""The JSON report. `report.schema.json` beside this file describes it."""

from __future__ import annotations

import json
from typing import Any

from ..names import demangle
from ..results import SCHEMA, Comparison, Finding, Image, Report, Story

Json = dict[str, Any]


def render(report: Report) -> str:
    return dumps(document(report))


def dumps(value: Json) -> str:
    """One line for each need, symbol and finding: short, good for diffs, and written by the C encoder."""
    return _lay_out(value, "") + "\n"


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
        "accepted": [{"finding": _finding(item.finding), "reason": item.reason} for item in report.accepted],
        "stale": [entry.as_json() for entry in report.stale],
        "comparisons": [_comparison(comparison) for comparison in report.comparisons],
        "stories": [_story(story) for story in report.stories],
        "diagnoses": [diagnosis._asdict() for diagnosis in report.diagnoses],
        "changes": [change._asdict() for change in report.changes],
        "written": list(report.written),
    }
    own = {
        "compare": "comparisons",
        "why": "stories",
        "diagnose": "diagnoses",
        "diff": "changes",
        "apply": "written",
    }
    return {
        "schema": SCHEMA,
        "command": report.command,
        "status": report.status,
        "images": [_image(image, omit_resolved=report.omit_resolved) for image in report.images],
        "findings": [_finding(finding) for finding in report.findings],
        "problems": [problem._asdict() for problem in report.problems],
        "notes": list(report.notes),
        "inputs": [item._asdict() for item in report.inputs],
        **{key: value for key, value in optional.items() if value or own.get(report.command) == key},
    }


def _image(image: Image, *, omit_resolved: bool) -> Json:
    fields: Json = {key: getattr(image, key) for key in ("origin", "triple", "arch", "basis", "format", "policy")}
    if image.llvm is not None:
        fields |= {"predicates": list(image.predicates), "llvm": image.llvm, "opt_level": image.opt_level}
    fields |= {
        key: value
        for key in ("policy_from", "size", "version", "extracted")
        if (value := getattr(image, key)) is not None
    }
    if image.needs is not None:
        needs = [need for need in image.needs if not need.resolvable] if omit_resolved else image.needs
        if omit_resolved:
            fields["omitted_needs"] = len(image.needs) - len(needs)
        fields["needs"] = [{**need._asdict(), "inferred": need.source == "inferred"} for need in needs]
    if image.symbols is not None:
        fields["symbols"] = [row._asdict() for row in image.symbols]
    return fields


def _finding(finding: Finding) -> Json:
    return {
        **{key: value for key, value in finding._asdict().items() if key not in ("step", "observed_rule")},
        "demangled": demangle(finding.symbol),
        "location": finding.location and finding.location._asdict(),
        "users": [user._asdict() for user in finding.users],
    }


def _comparison(comparison: Comparison) -> Json:
    return {
        **comparison._asdict(),
        "scores": [score._asdict() for score in comparison.scores],
        "differences": [
            {
                **difference._asdict(),
                "outcomes": {policy: row._asdict() for policy, row in difference.outcomes.items()},
            }
            for difference in comparison.differences
        ],
    }


def _story(story: Story) -> Json:
    return {
        **story._asdict(),
        "outcome": story.outcome and story.outcome._asdict(),
        "need": story.need and story.need._asdict(),
        "finding": story.finding and _finding(story.finding),
        "users": [user._asdict() for user in story.users],
        "decisions": [{"step": d.step, "action": d.action, "reason": d.reason} for d in story.decisions],
    }
