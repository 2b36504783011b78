"""`apply`: writes the module that a policy leaves, or a list or module that keeps what the host needs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ...base.fork_lock import turn
from ...base.names import encode, listing, plural
from ...base.textio import STDIN, PathLike, refuse_to_overwrite, write_atomically
from ...errors import InputError, UsageError
from ...facts.releases import DEFAULT
from ...ir.optimizer import serialize
from ...model import Module
from ...options import Options
from ...results import Report
from ...rules.judge import ImageResult
from ...rules.link_judge import LinkJudge
from ..command import DEFAULTS, INPUTS, Argument, Command
from ..run import Run
from .keep_list import smallest_keep_list
from .keep_module import confirmed_keep_module

_MODULE = "the module to write: text if it ends in .ll, else bitcode"
_KEEP_MODULE = "write bitcode that keeps the host's names in the device link"


@turn()
def apply(
    inputs: Sequence[PathLike],
    options: Options = DEFAULTS,
    *,
    output: PathLike | None = None,
    keep_file: PathLike | None = None,
    keep_module: PathLike | None = None,
) -> Report:
    """Writes any of the resulting module, the smallest public API list and a keep module. A name in .ll gets text."""
    run = Run(COMMAND, inputs, options)
    targets = [os.fspath(path) for path in (output, keep_file, keep_module) if path is not None]
    if not targets or len({os.path.realpath(path) for path in targets}) < len(targets):
        raise UsageError("apply needs -o OUT, --emit-keep-file FILE or --emit-keep-module FILE, each with its own name")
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
    if keep_module is not None:
        run.account_for([result.image], "required")
        module, kept = confirmed_keep_module(image, run.pipelines, result)
        files[keep_module] = serialize(module, run.options.limits, bitcode=not os.fspath(keep_module).endswith(".ll"))
        run.add(_advice(os.fspath(keep_module), module, kept))
        result = kept._replace(gaps=()) if output is None else result
    if run.gaps:
        return run.report()
    for file, contents in files.items():
        write_atomically(file, contents)
    # Without a module to write, what the chosen policy would lose is beside the point.
    result = result if (output, keep_module) != (None, None) else result._replace(findings=())
    return run.conclude([result.image], run.findings([result]), needs="unused", written=tuple(targets))


def _advice(path: str, module: Module, kept: ImageResult) -> Iterator[str]:
    count = plural(len(module.members("llvm.used")), "name")
    yield f"{path} keeps {count}; link with -Xoffload-linker {path}, and write it again after each compile"
    if beyond := [need.symbol for need in kept.image.needs or () if not need.resolvable]:
        yield f"no keep module can save {listing(beyond, most=8)}"
    if (kept.image.llvm or DEFAULT) < DEFAULT and not path.endswith(".ll"):
        yield f"LLVM {kept.image.llvm} cannot read this bitcode; write a .ll file, and give that to its llvm-as"


COMMAND = Command(
    "apply",
    lambda given, options: apply(
        given.inputs, options, output=given.module, keep_file=given.emit_keep_file, keep_module=given.emit_keep_module
    ),
    ("grid.o --policy host-aware -o out.bc", "grid.o --emit-keep-file keep.txt"),
    (
        INPUTS,
        Argument("-o", "--output", dest="module", metavar="OUT", help=_MODULE),
        Argument(
            "--emit-keep-file", metavar="FILE", help="write the smallest list for opt -internalize-public-api-file"
        ),
        Argument("--emit-keep-module", metavar="FILE", help=_KEEP_MODULE),
    ),
    view="written",
)  # fmt: skip
