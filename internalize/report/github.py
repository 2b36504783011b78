"""GitHub Actions workflow commands, which become annotations."""

from __future__ import annotations

from ..names import printable
from ..results import Report
from . import wording

_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def _command(level: str, message: str, **properties: object) -> str:
    listed = ",".join(
        f"{key}={printable(str(value)).translate(_PROPERTY)}" for key, value in properties.items() if value
    )
    return f"::{level} {listed}::{message.translate(_DATA)}\n"


def render(report: Report) -> str:
    lines = []
    for finding in report.findings:
        file, line = finding.location or (finding.file, None)
        level = "error" if report.fails(finding) else "warning"
        lines.append(
            _command(
                level,
                wording.plain_message(finding),
                file=wording.relative(file),
                line=line,
                title=f"internalize {finding.rule}",
            )
        )
    lines += (
        _command("error", printable(str(problem)), title="internalize could not check") for problem in report.problems
    )
    lines += (
        _command("warning", printable(wording.stale_message(entry)), title="internalize") for entry in report.stale
    )
    lines += (_command("notice", printable(remark), title="internalize") for remark in wording.remarks(report))
    return "".join(lines) + wording.summary(report) + "\n"
