"""`check` and `symbols`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..names import demangle, listing
from ..policy.glob import GlobList
from ..results import Image, Problem, Report, SymbolResult
from . import locations
from .links import Link
from .project import Project
from .verdicts import Verdict, judge

_NOTHING_NEEDED = (
    "nothing to check: no host look-up was found. Pass the host's IR, object or executable too, "
    "or name the symbols with --need or --need-file"
)


def check(project: Project, *, symbols: bool = False) -> Report:
    verdicts = list(project.each(partial(judge, project, symbols=symbols)))
    require_needs(project, [verdict.image for verdict in verdicts])
    return summarize(project, "check", verdicts)


def snapshot(project: Project) -> Report:
    """One side of a diff. An image with no host code is described by its exports."""
    verdicts = list(project.each(lambda subject: judge(project, subject, symbols=not subject.has_host)))
    project.problems += project.lookup_problems
    if not any(row.exported for verdict in verdicts for row in verdict.image.symbols or ()):
        require_needs(project, [verdict.image for verdict in verdicts])
    return summarize(project, "check", verdicts)


def require_needs(project: Project, images: Sequence[Image]) -> None:
    """An image that nothing was looked up in has not been checked, and must not pass as clean."""
    project.problems += project.lookup_problems
    if project.problems:
        return
    checked = {image.origin for image in images if any(need.source != "runtime" for need in image.needs or ())}
    # Among checked images, a fat binary with no kernels, or a target's second image, may need nothing.
    requested = project.options.need or project.options.need_file
    bare = [
        subject.origin
        for subject in project.subjects
        if not checked or not (subject.origin in checked or subject.scopes or subject.has_host or requested)
    ]
    if bare:
        project.problems.append(Problem(listing(bare), _NOTHING_NEEDED))


def summarize(project: Project, command: str, verdicts: Sequence[Verdict]) -> Report:
    findings = [finding for verdict in verdicts for finding in verdict.findings]
    findings = locations.from_hosts(findings, project.inputs.hosts, project.options.limits)
    notes = [note for verdict in verdicts for note in verdict.notes]
    if project.options.policy and project.subjects and not any(isinstance(s.code, Link) for s in project.subjects):
        notes.append("finished code is observed as it is, so --policy changes nothing here")
    return project.report(command, (verdict.image for verdict in verdicts), (*findings, *project.missing_archs), notes)


def symbols(project: Project, names: Sequence[str] = (), fates: Sequence[str] = ()) -> Report:
    patterns = GlobList(names)

    def is_wanted(row: SymbolResult) -> bool:
        named = not names or row.name in names or patterns.match(row.name) or patterns.match(demangle(row.name))
        return bool(named) and (not fates or row.fate in fates)

    verdicts = list(project.each(partial(judge, project, symbols=True)))
    images = (replace(v.image, needs=None, symbols=tuple(filter(is_wanted, v.image.symbols or ()))) for v in verdicts)
    return project.report("symbols", images, project.missing_archs, (note for v in verdicts for note in v.notes))
