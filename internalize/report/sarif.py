"""SARIF 2.1.0."""

from __future__ import annotations

import json
import os
from typing import Any
from urllib.parse import quote

from .. import __version__
from ..names import demangle, encode, printable, stable
from ..results import Finding, Report
from ..rules import by_id
from . import wording


def render(report: Report) -> str:
    results = [_result(finding) for finding in report.findings]
    for finding, reason in report.accepted:
        suppression = {"kind": "external", "justification": reason or "accepted by the baseline"}
        results.append({**_result(finding), "suppressions": [suppression]})
    notifications = [
        *(("error", str(problem)) for problem in report.problems),
        *(("warning", wording.stale_message(entry)) for entry in report.stale),
        *(("note", remark) for remark in wording.remarks(report)),
    ]
    rules = [{"id": id, "shortDescription": {"text": rule.summaries[id]}} for id, rule in by_id().items()]
    run = {
        "tool": {"driver": {"name": "internalize", "version": __version__, "rules": rules}},
        "invocations": [
            {
                "executionSuccessful": not report.problems,
                "toolExecutionNotifications": [
                    {"level": level, "message": _message(printable(text))} for level, text in notifications
                ],
            }
        ],
        "results": results,
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=2) + "\n"


def _message(text: str) -> dict[str, str]:
    # In a SARIF message, brackets can start a link and braces a placeholder.
    return {"text": text.replace("](", "\\](").replace("{", "{{").replace("}", "}}")}


def _result(finding: Finding) -> dict[str, Any]:
    path = wording.relative(finding.location.file if finding.location else finding.file)
    physical: dict[str, Any] = {
        "artifactLocation": {"uri": ("file://" if os.path.isabs(path) else "") + quote(encode(path))}
    }
    if finding.location and finding.location.line:
        physical["region"] = {"startLine": finding.location.line}
    logical = {
        "fullyQualifiedName": printable(demangle(finding.symbol)),
        "decoratedName": printable(finding.symbol),
    }
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(by_id()).index(finding.rule) if finding.rule in by_id() else -1,
        "level": finding.severity,
        "message": _message(wording.plain_message(finding)),
        "locations": [{"physicalLocation": physical, "logicalLocations": [logical]}],
        "partialFingerprints": {"stableName/v1": printable(f"{finding.rule}:{stable(finding.symbol)}:{finding.arch}")},
    }
