"""`apply`: writes the module that a policy leaves, or a list or module that keeps what the host needs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence

from ...base.fork_lock import turn
from ...base.names import encode, listing, plural
from ...base.textio import STDIN, PathLike, refuse_to_overwrite, write_atomically
from ...errors import InputError, UsageError
from ...facts.releases import DEFAULT
from ...ir.optimizer import serialize
from ...model import Module
from ...options import Options
from ...results import Report
from ...rules.faults import FaultKind
from ...rules.inspection import Inspection
from ...rules.link_inspection import LinkInspector
from ..analysis import Analysis
from ..command import DEFAULTS, INPUTS, Argument, Command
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
    analysis = Analysis.of(COMMAND, inputs, options)
    report = analysis.report
    _check_outputs([os.fspath(path) for path in (output, keep_file, keep_module) if path is not None], report.files)
    if len(links := analysis.only_links()) > 1:
        found = listing([image.target for image in links], most=8)
        raise UsageError(f"apply writes one module, but the inputs form links for {found}; choose one with --arch")
    if report.unchecked:
        return report.build()  # A module made from part of the inputs would look whole.
    [image] = links
    inspector = LinkInspector(image, analysis.pipelines, depth="bodies")
    simulation = inspector.simulator.run(inspector.pipelines[0])
    inspection = inspector.of_simulation(simulation)
    if clash := next((fault for fault in inspection.faults if fault.kind is FaultKind.DUPLICATE_DEFINITION), None):
        raise InputError(image.origin, f"cannot link: {clash.symbol}: {clash.cause}")
    files: dict[PathLike, bytes] = {}
    if output is not None:
        files[output] = _serialized(simulation.result, output, options)
    if keep_file is not None or keep_module is not None:
        analysis.account_for({image: Inspection(inspection.needs)}, "required")
    if keep_file is not None:
        files[keep_file] = _keep_file(inspector, analysis)
    if keep_module is not None:
        module, with_module = confirmed_keep_module(image, analysis.pipelines, inspection)
        files[keep_module] = _serialized(module, keep_module, options)
        report.add(_advice(os.fspath(keep_module), module, with_module))
        inspection = with_module if output is None else inspection
    if not report.unchecked:
        _write(files, analysis)
        analysis.list_images({image: inspection})
        report.add(inspection.notes)
        # With only a list to write, what the chosen policy would lose is beside the point.
        report.faults += inspection.faults if files.keys() != {keep_file} else ()
    return report.build()


def _check_outputs(paths: Sequence[str], inputs: Sequence[str]) -> None:
    if not paths or len({os.path.realpath(path) for path in paths}) < len(paths):
        raise UsageError("apply needs -o OUT, --emit-keep-file FILE or --emit-keep-module FILE, each with its own name")
    if STDIN in paths:
        raise UsageError("apply prints its report on standard output, so it needs a file to write to")
    for path in paths:
        refuse_to_overwrite(path, inputs)


def _serialized(module: Module, path: PathLike, options: Options) -> bytes:
    return serialize(module, options.limits, bitcode=not os.fspath(path).endswith(".ll"))


def _keep_file(inspector: LinkInspector, analysis: Analysis) -> bytes:
    patterns, beyond = smallest_keep_list(inspector, analysis.pipelines.pipeline(inspector.link, "generic"))
    if beyond:
        analysis.report.notes.append(f"no list can save {listing(sorted(beyond))}; check --policy host-aware says why")
    return encode("".join(pattern + "\n" for pattern in patterns))


def _write(files: Mapping[PathLike, bytes], analysis: Analysis) -> None:
    for path, contents in files.items():
        write_atomically(path, contents)
        analysis.report.written.append(os.fspath(path))
    analysis.require_gpus()


def _advice(path: str, module: Module, with_module: Inspection) -> Iterator[str]:
    count = plural(len(module.members("llvm.used")), "name")
    yield f"{path} keeps {count}; link with -Xoffload-linker {path}, and write it again after each compile"
    if with_module.lost:
        yield f"no keep module can save {listing(sorted(with_module.lost), most=8)}"
    if (link := with_module.simulated) and link.llvm < DEFAULT and not path.endswith(".ll"):
        yield f"LLVM {link.llvm} cannot read this bitcode; write a .ll file, and give that to its llvm-as"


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
