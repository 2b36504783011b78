"""`apply`: writes the module that a policy leaves, or the public API list that serves the host."""

from __future__ import annotations

import os
from dataclasses import replace

from ..errors import InputError, UsageError
from ..ir.optimizer import serialize
from ..names import encode, listing
from ..options import PathLike
from ..results import Report
from ..textio import STDIN, refuse_to_overwrite, write_atomically
from .check import require_needs, summarize
from .keep_list import smallest_keep_list
from .project import Project
from .verdicts import LinkJudge


def apply(project: Project, output: PathLike | None, keep_file: PathLike | None) -> Report:
    targets = [os.fspath(path) for path in (output, keep_file) if path is not None]
    if not targets or len({os.path.realpath(path) for path in targets}) < len(targets):
        raise UsageError("apply needs -o OUT, --emit-keep-file FILE, or both with different names")
    if STDIN in targets:
        raise UsageError("apply prints its report on standard output, so it needs a file to write to")
    for path in targets:
        refuse_to_overwrite(path, project.files)
    project.keep_only_links("apply")
    if len(project.subjects) > 1:
        found = listing([subject.target for subject in project.subjects], most=8)
        raise UsageError(f"apply writes one module, but the inputs form links for {found}; choose one with --arch")
    if project.problems:
        return project.report("apply")  # A module made from part of the inputs would look whole.
    [subject] = project.subjects
    judge = LinkJudge(project, subject, depth="bodies")
    simulation = judge.simulator.run(judge.builds[0])
    verdict = judge.judge(simulation)
    for finding in verdict.findings:
        if finding.rule == "duplicate-definition":
            raise InputError(subject.origin, f"cannot link: {finding.symbol}: {finding.cause}")
    files: dict[PathLike, bytes] = {}
    if output is not None:
        files[output] = serialize(
            simulation.result, project.options.limits, bitcode=not os.fspath(output).endswith(".ll")
        )
    if keep_file is not None:
        require_needs(project, [verdict.image])
        patterns, beyond = smallest_keep_list(judge, project.builds.build(judge.link, "generic"))
        files[keep_file] = encode("".join(pattern + "\n" for pattern in patterns))
        if beyond:
            project.notes.append(f"no list can save {listing(sorted(beyond))}; check --policy host-aware says why")
    if project.problems:
        return project.report("apply")
    for file, contents in files.items():
        write_atomically(file, contents)
    # Without a module to write, what the chosen policy would lose is beside the point.
    verdict = verdict if output is not None else verdict._replace(findings=())
    return replace(summarize(project, "apply", [verdict]), written=tuple(targets))
