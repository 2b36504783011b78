"""A run's record: what was seen of a job and what was concluded, without anything that identifies its user."""

from __future__ import annotations

import getpass
import os
import re
import socket
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from ..base.textio import PathLike, label, read_json
from ..errors import InputError
from ..facts.rules import rule_texts
from ..model import Location, NestedPath, Package
from ..results import Cause, Diagnosis, Finding, JobResult, Problem, Report

VERSION = 1
_MOST_FINDINGS = _MOST_PROBLEMS = 100
_FINDING = ("rule", "severity", "symbol", "arch", "needed_by", "cause", "effect", "fix", "origin", "file", "fixes")
T = TypeVar("T")


def document(report: Report) -> dict[str, Any]:
    """For JSON. record.schema.json describes it."""
    assert report.job
    findings = [
        {key: getattr(finding, key) for key in (*_FINDING, "location", "package")}
        | {"program": str(finding.program or "")}
        for finding in report.findings[:_MOST_FINDINGS]
    ]
    parts = {"job": report.job, "diagnoses": report.diagnoses, "findings": findings}
    parts |= {"problems": report.problems[:_MOST_PROBLEMS], "notes": report.notes}
    return {"record": VERSION, **_Anonymiser().plain(parts)}


class _Anonymiser:
    def __init__(self) -> None:
        home, names = os.path.expanduser("~").rstrip("/"), {}
        with suppress(KeyError, OSError):
            names[getpass.getuser()] = "USER"
        names |= dict.fromkeys((socket.gethostname(), socket.gethostname().partition(".")[0]), "HOST")
        homes = sorted({re.escape(path) for path in (home, os.path.realpath(home)) if path.strip("/")}, key=len)[::-1]
        self._home = re.compile(rf"(?:{'|'.join((*homes, r'/(?:home|Users)/[^/ ]+'))})(?![-\w.])")
        self._names = {re.compile(rf"(?<![a-zA-Z0-9]){re.escape(n)}(?![a-zA-Z0-9])"): v for n, v in names.items() if n}

    def _path(self, match: re.Match[str]) -> str:
        path = match[0]
        for pattern, replacement in self._names.items():
            path = pattern.sub(replacement, path)
        return path

    def plain(self, value: Any) -> Any:
        if isinstance(value, str):
            return re.sub(r"(?<!\S)[^\s/]*+/\S*", self._path, self._home.sub("~", value))
        if hasattr(value, "_asdict") or isinstance(value, dict):
            return {
                key: self.plain(item) for key, item in (value if isinstance(value, dict) else value._asdict()).items()
            }
        return list(map(self.plain, value)) if isinstance(value, list | tuple) else value


def read(path: PathLike) -> Report:
    record: Any = read_json(path)
    if not isinstance(record, dict) or "record" not in record:
        raise InputError(label(path), "it is not a record that `internalize run --save` wrote")
    if record["record"] != VERSION:
        raise InputError(label(path), f"it is a record of version {record['record']}; install a newer internalize")
    try:
        job = _row(JobResult, record["job"])
        problems = [_row(Problem, item) for item in record["problems"]]
        findings = tuple(map(_finding, record["findings"]))
        if job.status and not (findings or problems):
            problems.append(Problem(label(path), "the job failed, and nothing in the record explains that"))
        diagnoses = tuple(
            _row(Diagnosis, item, causes=tuple(map(_cause, item["causes"]))) for item in record["diagnoses"]
        )
        notes = tuple(map(str, record["notes"]))
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(label(path), f"damaged record: a value is missing or of the wrong kind ({error})") from None
    report = Report(command="diagnose", job=job, diagnoses=diagnoses, findings=findings, notes=notes)
    return replace(report, problems=tuple(problems), files=(os.fspath(path),))


def _finding(item: Any) -> Finding:
    if item["rule"] not in rule_texts() or item["severity"] not in ("error", "warning"):
        raise KeyError(item["rule"])
    location, program = item["location"] and _row(Location, item["location"]), NestedPath(str(item["program"]))
    return _row(Finding, item, location=location, program=program, package=_package(item))


def _cause(item: Any) -> Cause:
    return _row(Cause, item, package=_package(item))


def _package(item: Any) -> Package | None:
    return _row(Package, item["package"]) if item["package"] else None


def _row(kind: type[T], item: Any, **nested: Any) -> T:
    """A named tuple, whose plain fields are checked against their annotations."""
    fields = {key: tuple(value) if isinstance(value, list) else value for key, value in item.items()}
    fields = {key: value for key, value in fields.items() if key in kind.__annotations__ and key not in nested}
    for key, hint in get_type_hints(kind).items():
        if key in fields and not _has_type(fields[key], hint):
            raise TypeError(key)
    return kind(**fields, **nested)


def _has_type(value: object, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Literal:
        return value in arguments
    if origin in (tuple, dict):
        items = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else None
        return isinstance(value, origin) and items is not None and all(isinstance(item, str) for item in items)
    return any(_has_type(value, each) for each in arguments) if origin else isinstance(value, hint)
