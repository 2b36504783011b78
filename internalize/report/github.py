"""GitHub Actions workflow commands, which become annotations."""

from __future__ import annotations

from ..base.names import printable
from ..results import Report
from . import wording
from .verdict import verdict

_PROBLEMS_SHOWN = 5
_DATA = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def _command(level: str, message: str, **properties: object) -> str:
    listed = ",".join(
        f"{key}={printable(str(value)).translate(_PROPERTY)}" for key, value in properties.items() if value
    )
    return f"::{level} {listed}::{message.translate(_DATA)}\n"


def render(report: Report) -> str:
    """GitHub shows only the first ten errors of a step, so what could not be checked comes first."""
    problems = [printable(str(problem)) for problem in report.problems]
    if len(problems) > _PROBLEMS_SHOWN:  # That leaves room for findings.
        problems[_PROBLEMS_SHOWN - 1 :] = ["\n".join(problems[_PROBLEMS_SHOWN - 1 :])]
    lines = [_command("error", problem, title="internalize could not check") for problem in problems]
    for finding in report.findings:
        file, line = finding.location or (finding.file, None)
        level = "error" if report.fails(finding) else "warning"
        title = f"internalize {finding.rule}"
        lines.append(
            _command(level, wording.plain_message(finding), file=wording.in_repository(file), line=line, title=title)
        )
    lines += (
        _command("warning", printable(wording.stale_message(entry)), title="internalize") for entry in report.stale
    )
    lines += (_command("notice", printable(remark), title="internalize") for remark in wording.remarks(report))
    return "".join(lines) + printable(verdict(report)) + "\n"
