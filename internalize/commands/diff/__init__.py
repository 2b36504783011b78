"""`diff`: what the host can resolve in one build and not in the next."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...base.names import listing, stable
from ...base.textio import PathLike
from ...base.turns import turn
from ...gpus.targets import CodeTarget, Gpu
from ...host.conventions import KERNEL_ENVIRONMENT
from ...options import Options
from ...results import Change, Finding, Report
from ...rules import by_id
from ...rules.toolchain import to_build_for
from ..command import DEFAULTS, GATE_FORMATS, Argument, Command
from ..record import Record, in_order
from . import saved
from .side import Side, checked_side, refuse_what_cannot_apply, saved_side

_VANISHED = {
    "missing": (
        "it resolves in {old}, and {new} does not export it",
        'a host that looks it up gets "symbol not found"',
        "restore its definition or its export; `internalize why {name}` on the new build shows what is left of it",
    ),
    "missing-arch": (
        "{old} has an image for {name}, and {new} has none",
        "the runtime finds no code for that GPU",
        "{build}",
    ),
}


@dataclass
class _Target:
    arch: str
    resolvable: set[str] = field(default_factory=set)
    failing: set[str] = field(default_factory=set)
    exports: set[str] | None = None
    has_host: bool = False


def _targets(side: Side) -> dict[str, _Target]:
    targets: dict[str, _Target] = {}
    for image in side.images:
        target = targets.setdefault(image.arch or image.triple.partition("-")[0], _Target(image.arch))
        for need in image.needs or ():
            (target.resolvable if need.resolvable else target.failing).add(need.symbol)
            target.has_host |= need.source == "host"
        if image.symbols is not None:
            target.exports = (target.exports or set()) | {row.name for row in image.symbols if row.exported}
    for target in targets.values():
        target.resolvable -= target.failing
    return targets


@turn()
def diff(old: PathLike, new: PathLike, options: Options = DEFAULTS) -> Report:
    """What the host can no longer resolve. Each side is a file, a directory or a saved JSON report."""
    is_saved = [saved.is_saved_report(path) for path in (old, new)]
    before, after = (
        saved_side(COMMAND, path, options, is_new=bool(at)) if is_saved[at] else checked_side(COMMAND, path, options)
        for at, path in enumerate((old, new))
    )
    if all(is_saved):
        refuse_what_cannot_apply([before, after], options)
    record = Record(COMMAND, options)
    record.include(before.record)
    record.include(after.record)
    findings, changes = _compare(before, after, record.notes)
    images = (replace(image, symbols=None) for image in after.images)
    report = record.report(images, in_order(dict.fromkeys(findings)), changes=tuple(sorted(changes)))
    # A baseline is written for check, so here an entry that matches nothing is not stale.
    return replace(report, stale=())


def _compare(old: Side, new: Side, notes: list[str]) -> tuple[list[Finding], list[Change]]:
    before, after = _targets(old), _targets(new)
    lookups = {(f.symbol, f.arch): f for f in reversed(new.findings) if _is_failed_lookup(f)}
    changes: list[Change] = []
    findings: list[Finding] = []
    vanished: list[Finding] = []
    earlier: dict[str, set[str]] = {}  # For each new target, the old ones that it stands for.
    for key, was in before.items():
        fitting = (t for t in after.values() if t.arch and CodeTarget.of(t.arch).runs_on(Gpu.of(was.arch)))
        now = after.get(key) or next(fitting, None)
        if now is None:
            vanished.append(_vanished("missing-arch", key, was.arch, old.name, new.name))
            continue
        earlier.setdefault(now.arch, set()).add(was.arch)
        found = list(_changes(was, now))
        changes += found
        lost = {change.symbol for change in found if change.change == "lost"}
        findings += (lookups[name, now.arch] for name in lost if (name, now.arch) in lookups)
        vanished += (
            _vanished("missing", n, now.arch, old.name, new.name) for n in lost if (n, now.arch) not in lookups
        )
    if not new.record.gaps:  # Otherwise they may only be in the part that could not be read.
        findings += vanished
    # Whatever else is wrong with the new build fails too, unless the old one had the same fault, and as badly.
    had = Counter((_fault(f), f.arch, severity) for f in _faults(old) for severity in {f.severity, "warning"})
    reported = {(f.symbol, f.arch) for f in (*findings, *vanished)}
    old_news = set()
    for finding in _faults(new):
        keys = [(_fault(finding), arch, finding.severity) for arch in earlier.get(finding.arch, {finding.arch})]
        same = next((key for key in keys if had[key] > 0), None)
        if _is_failed_lookup(finding) and (finding.symbol, finding.arch) in reported:
            continue
        if same is None or finding.rule == "missing-arch":
            findings.append(finding)
        else:
            had[same] -= 1
            old_news.add(finding.symbol)
    if old_news:
        notes.append(f"{new.name} also cannot resolve {listing(sorted(old_news))}, which did not resolve before either")
    return findings, changes


def _is_failed_lookup(finding: Finding) -> bool:
    return finding.rule in by_id() and by_id()[finding.rule].is_failed_lookup


def _fault(finding: Finding) -> tuple[str, str]:
    """A name that was `missing` and is now `internalized` has not got any worse."""
    return "" if _is_failed_lookup(finding) else finding.rule, stable(finding.symbol)


def _faults(side: Side) -> Iterator[Finding]:
    """Its findings, and one for each failing need that a saved report has no finding for."""
    yield from side.findings
    explained = {(finding.symbol, finding.arch) for finding in side.findings}
    for image in side.images:
        for need in image.needs or ():
            if not need.resolvable and (need.symbol, image.arch) not in explained:
                finding = _vanished("missing", need.symbol, image.arch, need.needed_by, side.name)
                yield finding._replace(cause=f"{side.name} does not export it")


def _vanished(rule: str, name: str, arch: str, old: str, new: str) -> Finding:
    """For an export or a target that the new build lacks, though nothing in that build asks for it."""
    build = to_build_for(name, "nvcc")
    cause, effect, fix = (text.format(name=name, old=old, new=new, build=build) for text in _VANISHED[rule])
    return Finding(rule, "error", name, arch, old, cause, effect, fix, origin=new, file=new)


def _names(target: _Target, other: _Target) -> set[str]:
    """With no host code to go by, a library's exports are its interface."""
    if target.has_host or target.exports is None:
        return target.resolvable
    if other.exports is None:  # A saved `symbols` report has no needs, so the other side's say what matters.
        return target.resolvable | (target.exports & (other.resolvable | other.failing)) - target.failing
    return (target.resolvable | target.exports) - target.failing


def _changes(was: _Target, now: _Target) -> Iterator[Change]:
    old, new = _names(was, now), _names(now, was)
    # A rebuild renames symbols, so the names that are new are paired by their stable form.
    arrivals: dict[str, list[str]] = {}
    for name in [*sorted(now.failing - old - was.failing), *sorted(new - old - was.failing)]:
        arrivals.setdefault(stable(name), []).append(name)
    paired = set()
    kernels = {stable(name) for name in new if name.startswith("__omp_offloading_")}
    for name in sorted(old - new):
        if name not in now.failing and arrivals.get(stable(name)):
            paired.add(name := arrivals[stable(name)].pop())
        if name not in new:
            is_lost = name in now.failing or not (now.has_host or name in (now.exports or ()))
            # The runtime still reads the environment of a kernel that is still there.
            is_lost |= name.endswith(KERNEL_ENVIRONMENT) and stable(name.removesuffix(KERNEL_ENVIRONMENT)) in kernels
            yield Change(name, now.arch, "lost" if is_lost else "dropped")
    yield from (Change(name, now.arch, "gained") for name in sorted(new - old - paired))


COMMAND = Command(
    "diff", lambda given, options: diff(given.old, given.new, options),
    ("old/libfoo.so new/libfoo.so", "saved-report.json ./app"),
    (
        Argument("old", is_read=True, metavar="OLD", help="a file, a directory, or a report saved with --format json"),
        Argument("new", is_read=True, metavar="NEW", help="the same"),
    ),
    "OLD NEW", ("read", "model", "gate", "accept"), GATE_FORMATS, "changes",
)  # fmt: skip
