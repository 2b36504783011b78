"""`apply`: writes the module that a policy leaves, or the public API list that serves the host."""

from __future__ import annotations

import os

from ..errors import InputError, UsageError
from ..ir.optimizer import serialize
from ..names import encode, listing
from ..options import PathLike
from ..results import Report
from ..rules.judge import LinkJudge
from ..textio import STDIN, refuse_to_overwrite, write_atomically
from .keep_list import smallest_keep_list
from .run import Run


def apply(run: Run, output: PathLike | None, keep_file: PathLike | None) -> Report:
    targets = [os.fspath(path) for path in (output, keep_file) if path is not None]
    if not targets or len({os.path.realpath(path) for path in targets}) < len(targets):
        raise UsageError("apply needs -o OUT, --emit-keep-file FILE, or both with different names")
    if STDIN in targets:
        raise UsageError("apply prints its report on standard output, so it needs a file to write to")
    for path in targets:
        refuse_to_overwrite(path, run.files)
    links = run.only_links()
    if len(links) > 1:
        found = listing([image.target for image in links], most=8)
        raise UsageError(f"apply writes one module, but the inputs form links for {found}; choose one with --arch")
    if run.gaps:
        return run.report()  # A module made from part of the inputs would look whole.
    [image] = links
    judge = LinkJudge(image, run.pipelines, depth="bodies")
    simulation = judge.simulator.run(judge.pipelines[0])
    result = judge.judge(simulation)
    for finding in result.findings:
        if finding.rule == "duplicate-definition":
            raise InputError(image.origin, f"cannot link: {finding.symbol}: {finding.cause}")
    files: dict[PathLike, bytes] = {}
    if output is not None:
        files[output] = serialize(simulation.result, run.options.limits, bitcode=not os.fspath(output).endswith(".ll"))
    if keep_file is not None:
        run.account_for([result.image], "required")
        patterns, beyond = smallest_keep_list(judge, run.pipelines.pipeline(judge.link, "generic"))
        files[keep_file] = encode("".join(pattern + "\n" for pattern in patterns))
        if beyond:
            run.notes.append(f"no list can save {listing(sorted(beyond))}; check --policy host-aware says why")
    if run.gaps:
        return run.report()
    for file, contents in files.items():
        write_atomically(file, contents)
    # Without a module to write, what the chosen policy would lose is beside the point.
    result = result if output is not None else result._replace(findings=())
    return run.conclude([result.image], run.findings([result]), needs="unused", written=tuple(targets))
