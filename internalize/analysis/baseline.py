"""Baselines: accepted findings, under names that survive a rebuild."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..errors import InputError
from ..names import did_you_mean, stable
from ..options import PathLike
from ..results import RULES, Accepted, BaselineEntry, Finding, Report
from ..textio import label, read_json, write_atomically

VERSION = 1
ANY_ARCH = "*"
_FIELDS = {"rule": str, "symbol": str, "arch": str, "count": int, "reason": str}

Key = tuple[str, str, str]


def _key(finding: Finding) -> Key:
    return finding.rule, stable(finding.symbol), finding.arch


def read(path: PathLike) -> list[BaselineEntry]:
    document = read_json(path)
    if not isinstance(document, dict) or "internalize-baseline" not in document:
        raise InputError(label(path), 'not a baseline: it has no "internalize-baseline" version')
    if (version := document["internalize-baseline"]) != VERSION:
        raise InputError(label(path), f"baseline version {version!r} is unknown to this release, which reads {VERSION}")
    if not isinstance(document.get("accepted"), list) or len(document) != 2:
        raise InputError(label(path), 'a baseline holds its version and an "accepted" list, and nothing else')
    return [_entry(item, f"{label(path)}, entry {number}") for number, item in enumerate(document["accepted"], 1)]


def _entry(item: object, where: str) -> BaselineEntry:
    if not isinstance(item, dict) or not {"rule", "symbol"} <= item.keys():
        raise InputError(where, 'an entry is an object with a "rule" and a "symbol"')
    for key, value in item.items():
        if key not in _FIELDS:
            raise InputError(where, f"unknown key '{key}'{did_you_mean(key, list(_FIELDS))}")
        if type(value) is not _FIELDS[key] or (isinstance(value, int) and value < 1):
            raise InputError(where, f"'{key}' must be {'a positive number' if key == 'count' else 'a string'}")
    if item["rule"] not in RULES:
        raise InputError(where, f"unknown rule '{item['rule']}'{did_you_mean(item['rule'], list(RULES))}")
    return BaselineEntry(
        item["rule"],
        stable(item["symbol"]),
        item.get("arch", ANY_ARCH),
        item.get("count", 1),
        item.get("reason", ""),
    )


def accept(report: Report, entries: Sequence[BaselineEntry], selects: Callable[[str], bool]) -> Report:
    """Moves the findings that the entries cover out of the report. `selects` says which targets were checked."""
    allowed: Counter[Key] = Counter()
    reasons: dict[Key, str] = {}
    for entry in entries:
        allowed[entry[:3]] += entry.occurrences
        reasons[entry[:3]] = reasons.get(entry[:3]) or entry.reason
    counts = Counter(map(_key, report.findings))
    matched: dict[Key, int] = {}
    remaining, accepted = [], []
    for finding in report.findings:
        key = _key(finding)
        listed = key if key in allowed else (*key[:2], ANY_ARCH)
        matched[listed] = max(matched.get(listed, 0), counts[key])
        # Names that differ only in a line number share an entry. One too many, and any could be the new one.
        if counts[key] <= allowed[listed]:
            accepted.append(Accepted(finding, reasons[listed]))
        else:
            remaining.append(finding)
    stale = [
        entry
        for entry in entries
        if matched.get(entry[:3], 0) < allowed[entry[:3]]
        and (entry.arch == ANY_ARCH or selects(entry.arch))
        and not report.problems
    ]
    return replace(report, findings=tuple(remaining), accepted=tuple(accepted), stale=tuple(stale))


def write(
    path: PathLike, report: Report, earlier: Sequence[BaselineEntry], selects: Callable[[str], bool]
) -> list[BaselineEntry]:
    """Accepts every finding. Reasons, and entries for targets that were not checked, carry over."""
    earlier = [*earlier, *(read(path) if os.path.isfile(path) and os.path.getsize(path) else ())]
    reasons = {entry[:3]: entry.reason for entry in earlier if entry.reason}
    entries = {entry for entry in earlier if entry.arch != ANY_ARCH and not selects(entry.arch)}
    for key, count in Counter(map(_key, report.findings)).items():
        entries.add(BaselineEntry(*key, count, reasons.get(key) or reasons.get((*key[:2], ANY_ARCH), "")))
    accepted = [dict(zip(_FIELDS, entry, strict=True)) for entry in sorted(entries)]
    text = json.dumps({"internalize-baseline": VERSION, "accepted": accepted}, indent=2, ensure_ascii=False)
    write_atomically(path, (text + "\n").encode("utf-8", "backslashreplace"))
    return sorted(entries)
