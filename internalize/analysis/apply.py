"""`apply`: writes the module that a policy leaves, or the public API list that serves the host."""

from __future__ import annotations

import os
from dataclasses import replace

from ..errors import InputError, UsageError
from ..ir.optimizer import serialize
from ..names import encode, listing
from ..options import PathLike
from ..policy import glob, predicates
from ..results import Report
from ..textio import STDIN, refuse_to_overwrite, write_atomically
from .check import require_needs, summarize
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
    judge = LinkJudge(project, subject, whole=True)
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
        files[keep_file] = _keep_file(project, judge)
    if project.problems:
        return project.report("apply")
    for file, contents in files.items():
        write_atomically(file, contents)
    # Without a module to write, what the chosen policy would lose is beside the point.
    verdict = verdict if output is not None else replace(verdict, findings=())
    return replace(summarize(project, "apply", [verdict]), written=tuple(targets))


def _keep_file(project: Project, judge: LinkJudge) -> bytes:
    """The fewest names that let `opt -passes=internalize,globaldce` lose no need that it can keep."""

    def run(names: list[str]) -> tuple[set[str], dict[str, str | None]]:
        build = replace(
            project.builds.build(judge.link, "generic"),
            predicates={"api-list": predicates.api_list},
            api_list=glob.GlobList(names, globs=False),
        )
        simulation = judge.simulator.run(build)
        [module] = simulation.at_pass
        verdict = judge.judge(simulation)
        lost = {need.symbol for need in verdict.image.needs or () if not need.resolvable}
        return lost, {
            s.name: module.comdat_of(s)
            for s in module.symbols.values()
            if s.linker_name in lost and s.defined and not s.is_local
        }

    _, candidates = run([])
    # Naming one member keeps its whole comdat.
    chosen = sorted(
        {
            ("comdat", comdat) if comdat else ("name", name): name
            for name, comdat in sorted(candidates.items(), reverse=True)
        }.values()
    )
    beyond, _ = run(chosen)
    if beyond:
        project.notes.append(
            f"no public API list can save {listing(sorted(beyond))}; check --policy host-aware says why"
        )
    helped = {name for name in candidates if name.removeprefix("\x01") not in beyond}
    groups = {candidates[name] for name in helped} - {None}
    return b"".join(
        encode(glob.escape(name)) + b"\n" for name in chosen if name in helped or candidates[name] in groups
    )
