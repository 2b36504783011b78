"""SARIF 2.1.0."""

from __future__ import annotations

import hashlib
import json
import os
from typing import Any
from urllib.parse import quote

from .. import __version__
from ..base.names import demangle, encode, plural, printable, stable
from ..facts.rules import rule_texts
from ..results import Finding, Report
from . import wording
from .json import inert

_MOST_RESULTS = 5000  # GitHub keeps no more than this, and rejects a run with five times as many.


def render(report: Report) -> str:
    # Code scanning ignores `suppressions`, and would open an alert for an accepted finding. So those are left out.
    findings, notifications = list(report.findings), [("error", str(problem)) for problem in report.problems]
    if len(findings) > _MOST_RESULTS:
        findings = sorted((group.finding for group in wording.grouped(findings)), key=lambda f: f.severity)
        findings = findings[:_MOST_RESULTS]
        left_out = f"{len(report.findings) - len(findings):,} of {len(report.findings):,} findings are left out"
        notifications.append(("warning", f"{left_out}, to stay within GitHub's limit; --format json has them all"))
    if report.accepted:
        notifications.append(("note", f"{plural(len(report.accepted), 'accepted finding')} not listed"))
    notifications += (("warning", wording.stale_message(entry)) for entry in report.stale)
    notifications += (("note", remark) for remark in wording.remarks(report))
    rules = [_rule(id, text.summary) for id, text in rule_texts().items()]
    run = {
        "tool": {"driver": {"name": "internalize", "version": __version__, "rules": rules}},
        "invocations": [
            {
                # GitHub drops every result of an unsuccessful run. With no result, that keeps it from closing alerts.
                "executionSuccessful": bool(findings) or not report.problems,
                "toolExecutionNotifications": [
                    {"level": level, "message": _message(printable(text))} for level, text in notifications
                ],
            }
        ],
        "results": [_result(finding) for finding in findings],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return inert(json.dumps(log, indent=2)) + "\n"


def _rule(id: str, summary: str) -> dict[str, Any]:
    return {
        "id": id,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": summary},
        "help": {"text": f"{summary} Each result gives its cause, its effect at run time and the fix."},
    }


def _message(text: str) -> dict[str, str]:
    # In a SARIF message, brackets can start a link and braces a placeholder.
    return {"text": text.replace("](", "\\](").replace("{", "{{").replace("}", "}}")}


def _result(finding: Finding) -> dict[str, Any]:
    path = wording.in_repository(finding.location.file if finding.location else finding.file)
    physical: dict[str, Any] = {
        "artifactLocation": {"uri": ("file://" if os.path.isabs(path) else "") + quote(encode(path))}
    }
    # GitHub requires a whole region, even for a binary file.
    line = (finding.location and finding.location.line) or 1
    physical["region"] = {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2}
    key = printable(f"{finding.rule}:{stable(finding.symbol)}:{finding.arch}")
    logical = {"fullyQualifiedName": printable(demangle(finding.symbol)), "decoratedName": printable(finding.symbol)}
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(rule_texts()).index(finding.rule),
        "level": finding.severity,
        "message": _message(wording.plain_message(finding)),
        "locations": [{"physicalLocation": physical, "logicalLocations": [logical]}],
        "partialFingerprints": {
            "stableName/v1": key,
            # The only one that GitHub reads. Left to itself, it would give all findings in a binary the same.
            "primaryLocationLineHash": hashlib.sha256(key.encode()).hexdigest()[:16] + ":1",
        },
    }
