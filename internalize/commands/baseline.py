"""Baselines: accepted findings, under names that survive a rebuild."""

from __future__ import annotations

import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..base.names import did_you_mean, stable
from ..base.textio import PathLike, label, read_json, refuse_to_overwrite, stream_of, write_atomically
from ..errors import InputError
from ..gpus.targets import CodeTarget
from ..inputs.machines import Deployment
from ..results import ANY, Accepted, BaselineEntry, Finding, Report, Severity
from ..rules import by_id

VERSION = 1
_FIELDS = dict.fromkeys(("rule", "symbol", "arch", "reason", "severity", "member"), str) | {
    "count": int,
    "fat_binaries": int,
}


class Key(NamedTuple):
    """What an entry and a finding are matched by."""

    rule: str
    symbol: str
    arch: str
    member: str

    @classmethod
    def of(cls, entry: BaselineEntry) -> Key:
        return cls(entry.rule, stable(entry.symbol), entry.arch, _unversioned(entry.member))

    def for_any_arch(self) -> Key:
        return self._replace(arch=ANY)


def _unversioned(path: str) -> str:
    return re.sub(r"(?<=\.so)(\.\d+)+\Z", "", path)


def _member(finding: Finding, paths: Sequence[PathLike]) -> str:
    """What tells a finding's program from the others of the run, without the name of their folder or package."""
    if finding.member or finding.program is None:
        return finding.member
    folders = (os.path.join(path, "") for path in paths)
    inside = next((finding.program.file.removeprefix(f) for f in folders if finding.program.file.startswith(f)), None)
    return inside or os.path.basename(finding.program.file)


def apply_baseline(report: Report, deployment: Deployment, paths: Sequence[PathLike]) -> Report:
    """Reads --baseline and writes --write-baseline, then accepts what they list."""
    options, entries = deployment.options, []
    is_new = options.baseline == options.write_baseline and not os.path.exists(options.baseline or "")
    if options.baseline is not None and not is_new:
        entries = read(options.baseline)
    if options.write_baseline is not None and report.problems:
        report = replace(report, notes=(*report.notes, "the baseline was not written, because the check is incomplete"))
    elif options.write_baseline is not None:
        refuse_to_overwrite(options.write_baseline, report.files)
        is_alone = len({image.program for image in report.images}) < 2
        findings = [f if is_alone else f._replace(member=_member(f, paths)) for f in report.findings]
        entries = write(options.write_baseline, findings, entries, deployment.selects)
        report = replace(report, written=(os.fspath(options.write_baseline),))
    own = (os.fspath(path) for path in (options.baseline, options.write_baseline) if path is not None)
    return replace(accept(report, entries, deployment.selects), files=(*report.files, *own))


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
            raise InputError(where, f"'{key}' must be {'a positive number' if _FIELDS[key] is int else 'a string'}")
    if item.get("severity", "error") not in ("error", "warning"):
        raise InputError(where, "'severity' must be error or warning")
    if item["rule"] not in by_id():
        raise InputError(where, f"unknown rule '{item['rule']}'{did_you_mean(item['rule'], list(by_id()))}")
    return BaselineEntry(
        item["rule"],
        stable(item["symbol"]),
        item.get("arch", ANY),
        item.get("count", 1),
        item.get("reason", ""),
        item.get("severity", "error"),
        item.get("member", ""),
        item.get("fat_binaries", 0),
    )


def accept(report: Report, entries: Sequence[BaselineEntry], selects: Callable[[CodeTarget], bool]) -> Report:
    """Moves the findings that the entries cover out of the report. `selects` says which targets were checked."""
    allowed: Counter[Key] = Counter()
    errors: Counter[Key] = Counter()
    reasons: dict[Key, str] = {}
    widest: dict[Key, float] = {}
    for entry in entries:
        widest[Key.of(entry)] = max(widest.get(Key.of(entry), 0), entry.fat_binaries or math.inf)
        errors[Key.of(entry)] += entry.occurrences * (entry.severity == "error")
        allowed[Key.of(entry)] += entry.occurrences
        reasons[Key.of(entry)] = reasons.get(Key.of(entry)) or entry.reason

    members = {Key.of(entry).member for entry in entries} - {""}

    def key_of(finding: Finding) -> Key:
        """The key of the most exact entry that there is for the finding."""
        # An entry for a member holds for that file in a package and in a folder alike.
        path = _unversioned(f"/{finding.member or (finding.program or finding).file}")
        files = sorted((member for member in members if path.endswith(f"/{member}")), key=len, reverse=True)
        # A baseline that was written without the objects has the rule that the finished code alone gives.
        rules = (finding.rule, finding.observed_rule)
        keys = [Key(rule, stable(finding.symbol), finding.arch, file) for file in (*files, "") for rule in rules]
        return next((key for key in keys if key in allowed or key.for_any_arch() in allowed), keys[0])

    counts = Counter(map(key_of, report.findings))
    error_counts = Counter(key_of(finding) for finding in report.findings if finding.severity == "error")
    matched: dict[Key, int] = {}
    remaining, accepted = [], []
    for finding in report.findings:
        key = key_of(finding)
        listed = key if key in allowed else key.for_any_arch()
        matched[listed] = max(matched.get(listed, 0), counts[key])
        # Names that differ only in a line number share an entry. If there are more of them than it allows,
        # nothing says which is new, so none is accepted.
        fits = counts[key] <= allowed[listed] and finding.fat_binaries <= widest[listed]
        if fits and (finding.severity != "error" or error_counts[key] <= errors[listed]):
            accepted.append(Accepted(finding, reasons[listed]))
        else:
            remaining.append(finding)
    stale = [
        entry
        for entry in entries
        if matched.get(Key.of(entry), 0) < allowed[Key.of(entry)]
        and (entry.arch == ANY or selects(CodeTarget.of(entry.arch)))
        and not report.problems
    ]
    return replace(
        report, findings=tuple(remaining), accepted=(*report.accepted, *accepted), stale=(*report.stale, *stale)
    )


def write(
    path: PathLike, findings: Sequence[Finding], earlier: Sequence[BaselineEntry], selects: Callable[[CodeTarget], bool]
) -> list[BaselineEntry]:
    """Accepts every finding. Reasons, and entries for targets that were not checked, carry over."""
    exists = os.path.isfile(path) and os.path.getsize(path) and stream_of(path) is None
    earlier = [*earlier, *(read(path) if exists else ())]
    reasons = {Key.of(entry): entry.reason for entry in earlier if entry.reason}
    entries = {entry for entry in earlier if entry.arch != ANY and not selects(CodeTarget.of(entry.arch))}
    found: dict[tuple[Key, Severity], list[int]] = {}
    for f in findings:
        found.setdefault((Key(f.rule, stable(f.symbol), f.arch, _unversioned(f.member)), f.severity), []).append(
            f.fat_binaries
        )
    for (key, severity), widths in found.items():
        wider = (k for exact in (key, key._replace(member="")) for k in (exact, exact.for_any_arch()))
        reason = next((reasons[k] for k in wider if k in reasons), "")
        entries.add(
            BaselineEntry(key.rule, key.symbol, key.arch, len(widths), reason, severity, key.member, max(widths))
        )
    accepted = [entry.as_json() for entry in sorted(entries)]
    text = json.dumps({"internalize-baseline": VERSION, "accepted": accepted}, indent=2, ensure_ascii=False)
    write_atomically(path, (text + "\n").encode("utf-8", "backslashreplace"))
    return sorted(entries)
