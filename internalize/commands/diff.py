"""`diff`: what the host can resolve in one build and not in the next."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..names import listing, stable
from ..options import Options, PathLike
from ..results import Change, Finding, Report
from ..targets import runs_on
from ..textio import label
from . import saved
from .record import Record, in_order
from .run import Run

_UNLOADABLE = ("undefined-reference", "duplicate-definition")
_VANISHED = {
    "missing": (
        "it resolves in {old}, and {new} does not export it",
        'a host that looks it up gets "symbol not found"',
        "run `internalize why {name}` on the new build's bitcode",
    ),
    "missing-arch": (
        "{old} has an image for {name}, and {new} has none",
        "the runtime finds no code for that GPU",
        "build with --offload-arch={name}",
    ),
}


@dataclass
class _Target:
    arch: str
    resolvable: set[str] = field(default_factory=set)
    failing: set[str] = field(default_factory=set)
    exports: set[str] | None = None
    has_host: bool = False


def _targets(report: Report) -> dict[str, _Target]:
    targets: dict[str, _Target] = {}
    for image in report.images:
        target = targets.setdefault(image.arch or image.triple.partition("-")[0], _Target(image.arch))
        for need in image.needs or ():
            (target.resolvable if need.resolvable else target.failing).add(need.symbol)
            target.has_host |= need.source == "host"
        if image.symbols is not None:
            target.exports = (target.exports or set()) | {row.name for row in image.symbols if row.exported}
    for target in targets.values():
        target.resolvable -= target.failing
    return targets


def diff(old: PathLike, new: PathLike, options: Options) -> Report:
    record = Record("diff", options)
    # A baseline is written for check, so here an entry that matches nothing is not stale.
    return replace(_compare(record, _side(old, options), _side(new, options), label(old), label(new)), stale=())


def _side(path: PathLike, options: Options) -> Report:
    if saved.is_saved_report(path):
        report = saved.read(path)
        return replace(report, images=tuple(image for image in report.images if options.selects(image.arch)))
    run = Run("snapshot", [path], options)
    # An image with no host code is described by its exports.
    results = run.judge_all(symbols=lambda image: not image.has_host)
    images = [result.image for result in results]
    has_exports = any(row.exported for image in images for row in image.symbols or ())
    return run.conclude(images, run.findings(results), needs="optional" if has_exports else "required")


def _compare(record: Record, old: Report, new: Report, old_name: str, new_name: str) -> Report:
    before, after = _targets(old), _targets(new)
    known = {(f.symbol, f.arch): f for f in reversed(new.findings)}
    changes: list[Change] = []
    findings: list[Finding] = []
    vanished: list[Finding] = []
    record.notes += old.notes + new.notes
    record.problems += old.problems + new.problems
    record.files += old.files + new.files
    for key, was in before.items():
        now = after.get(key) or next((t for t in after.values() if t.arch and runs_on(t.arch, was.arch)), None)
        if now is None:
            vanished.append(_vanished("missing-arch", key, was.arch, old_name, new_name))
            continue
        found = list(_changes(was, now))
        changes += found
        for name in (change.symbol for change in found if change.change == "lost"):
            if finding := known.get((name, now.arch)):
                findings.append(finding)
            else:
                vanished.append(_vanished("missing", name, now.arch, old_name, new_name))
        if others := sorted(now.failing - {change.symbol for change in found}):
            record.notes.append(
                f"{new_name} also cannot resolve {listing(others)}, which did not resolve before either"
            )
    if not new.problems:  # Otherwise they may only be in the part that could not be read.
        findings += vanished
    earlier = {(f.rule, stable(f.symbol)) for f in old.findings}
    findings += (f for f in new.findings if f.rule in _UNLOADABLE and (f.rule, stable(f.symbol)) not in earlier)
    findings += (f for f in new.findings if f.rule == "missing-arch")
    images = (replace(image, symbols=None) for image in new.images)
    return record.report(images, in_order(dict.fromkeys(findings)), changes=tuple(sorted(changes)))


def _vanished(rule: str, name: str, arch: str, old: str, new: str) -> Finding:
    """For an export or a target that the new build lacks, though nothing in that build asks for it."""
    cause, effect, fix = (text.format(name=name, old=old, new=new) for text in _VANISHED[rule])
    return Finding(rule, "error", name, arch, old, cause, effect, fix, origin=new, file=new)


def _names(target: _Target, other: _Target) -> set[str]:
    """With no host code to go by, a library's exports are its interface."""
    if target.has_host or target.exports is None or other.exports is None:
        return target.resolvable
    return (target.resolvable | target.exports) - target.failing


def _changes(was: _Target, now: _Target) -> Iterator[Change]:
    old, new = _names(was, now), _names(now, was)
    # A rebuild renames symbols, so the names that are new are paired by their stable form.
    arrivals: dict[str, list[str]] = {}
    for name in [*sorted(now.failing - old - was.failing), *sorted(new - old - was.failing)]:
        arrivals.setdefault(stable(name), []).append(name)
    paired = set()
    for name in sorted(old - new):
        if name not in now.failing and arrivals.get(stable(name)):
            paired.add(name := arrivals[stable(name)].pop())
        if name not in new:
            is_lost = name in now.failing or not (now.has_host or name in (now.exports or ()))
            yield Change(name, now.arch, "lost" if is_lost else "dropped")
    yield from (Change(name, now.arch, "gained") for name in sorted(new - old - paired))
