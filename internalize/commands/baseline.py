"""Baselines: accepted findings, under names that survive a rebuild."""

from __future__ import annotations

import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence, Set
from typing import TYPE_CHECKING, NamedTuple

from ..base.names import did_you_mean, stable
from ..base.textio import PathLike, label, read_json, refuse_to_overwrite, stream_of, write_atomically
from ..errors import InputError
from ..facts.rules import rule_texts
from ..gpus.targets import CodeTarget
from ..inputs.machines import Deployment
from ..results import ANY, Accepted, BaselineEntry, Severity
from ..rules.faults import Fault
from .acceptance import Acceptance
from .rows import finding_of

if TYPE_CHECKING:
    from .report_builder import ReportBuilder

VERSION = 1
_FIELDS = dict.fromkeys(("rule", "symbol", "arch", "reason", "severity", "member"), str) | {
    "count": int,
    "fat_binaries": int,
}

Selects = Callable[[CodeTarget], bool]
"""Says which targets were checked."""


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


def _member(fault: Fault, paths: Sequence[PathLike]) -> str:
    """What tells a fault's program from the others of the run, without the name of their folder or package."""
    if fault.file.member or fault.program is None:
        return fault.file.member
    folders = (os.path.join(path, "") for path in paths)
    inside = next((fault.program.file.removeprefix(f) for f in folders if fault.program.file.startswith(f)), None)
    return inside or os.path.basename(fault.program.file)


def by_baseline(report: ReportBuilder, deployment: Deployment, paths: Sequence[PathLike]) -> Acceptance:
    """Reads --baseline and writes --write-baseline, then accepts what they list."""
    old, new = report.options.baseline, report.options.write_baseline
    is_first = old == new and not os.path.exists(old or "")
    entries = read(old) if old is not None and not is_first else []
    if new is not None and report.unchecked:
        report.notes.append("the baseline was not written, because the check is incomplete")
    elif new is not None:
        refuse_to_overwrite(new, report.files)
        is_alone = len({image.program for image in report.images}) < 2
        faults = [(fault, fault.file.member if is_alone else _member(fault, paths)) for fault in report.faults]
        entries = _write(new, faults, entries, deployment.selects)
        report.written.append(os.fspath(new))
    report.files += (os.fspath(path) for path in (old, new) if path is not None)
    return _accept(report.faults, entries, deployment.selects)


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
    if item["rule"] not in rule_texts():
        raise InputError(where, f"unknown rule '{item['rule']}'{did_you_mean(item['rule'], list(rule_texts()))}")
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


class _Allowance(NamedTuple):
    """What all the entries with one key accept."""

    faults: int = 0
    errors: int = 0
    fat_binaries: float = 0
    reason: str = ""

    def plus(self, entry: BaselineEntry) -> _Allowance:
        errors = self.errors + (entry.occurrences if entry.severity == "error" else 0)
        widest = max(self.fat_binaries, entry.fat_binaries or math.inf)
        return _Allowance(self.faults + entry.occurrences, errors, widest, self.reason or entry.reason)


def _accept(faults: Sequence[Fault], entries: Sequence[BaselineEntry], selects: Selects) -> Acceptance:
    allowed: dict[Key, _Allowance] = {}
    for entry in entries:
        allowed[Key.of(entry)] = allowed.get(Key.of(entry), _Allowance()).plus(entry)
    members = sorted({key.member for key in allowed} - {""}, key=len, reverse=True)
    keys = [_key_of(fault, allowed.keys(), members) for fault in faults]
    counts, errors = Counter(keys), Counter(key for key, fault in zip(keys, faults, strict=True) if fault.is_error)
    matched: Counter[Key] = Counter()
    remaining, accepted = [], []
    for key, fault in zip(keys, faults, strict=True):
        listed = key if key in allowed else key.for_any_arch()
        matched[listed], most = max(matched[listed], counts[key]), allowed.get(listed, _Allowance())
        # Names that differ only in a line number share an entry. If there are more of them than it allows,
        # nothing says which is new, so none is accepted.
        fits = counts[key] <= most.faults and len(fault.fat_binaries) <= most.fat_binaries
        if fits and (not fault.is_error or errors[key] <= most.errors):
            accepted.append(Accepted(finding_of(fault), most.reason))
        else:
            remaining.append(fault)
    checked = (entry for entry in entries if _was_checked(entry, selects))
    return Acceptance(remaining, accepted, [e for e in checked if matched[Key.of(e)] < allowed[Key.of(e)].faults])


def _was_checked(entry: BaselineEntry, selects: Selects) -> bool:
    return entry.arch == ANY or selects(CodeTarget.of(entry.arch))


def _key_of(fault: Fault, listed: Set[Key], members: Sequence[str]) -> Key:
    """The key of the most exact entry that there is. An entry for a member holds in a package and a folder alike."""
    path = _unversioned(f"/{fault.file.member or (fault.program or fault.file).file}")
    files = (*(member for member in members if path.endswith(f"/{member}")), "")
    # A baseline that was written without the objects has the rule that the compiled code alone gives.
    rules = [kind.rule for kind in (fault.kind, fault.observed_as) if kind]
    keys = [Key(rule, stable(fault.symbol), fault.arch, file) for file in files for rule in rules]
    return next((key for key in keys if key in listed or key.for_any_arch() in listed), keys[0])


def _write(
    path: PathLike, faults: Sequence[tuple[Fault, str]], earlier: Sequence[BaselineEntry], selects: Selects
) -> list[BaselineEntry]:
    """Accepts each fault, in its member. Reasons, and entries for targets that were not checked, carry over."""
    exists = os.path.isfile(path) and os.path.getsize(path) and stream_of(path) is None
    earlier = [*earlier, *(read(path) if exists else ())]
    reasons = {Key.of(entry): entry.reason for entry in earlier if entry.reason}
    entries = {entry for entry in earlier if not _was_checked(entry, selects)}
    found: dict[tuple[Key, Severity], list[int]] = {}
    for fault, member in faults:
        key = Key(fault.kind.rule, stable(fault.symbol), fault.arch, _unversioned(member))
        # Such a fault is an error once the link is known to have the flag, and stays accepted then.
        found.setdefault((key, "error" if fault.only_with_flag else fault.severity), []).append(len(fault.fat_binaries))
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
