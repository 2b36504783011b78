"""The pass as a library: `parse_ir` and `simulate` work on IR in memory."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ..base.fork_lock import turn
from ..base.names import did_you_mean, listing
from ..base.textio import PathLike, decode_text, open_binary
from ..containers.objects import bitcode, bitcode_wrapper
from ..errors import UsageError
from ..host.lists import requested_needs
from ..inputs.outcomes import Unchecked
from ..ir import llvm
from ..ir.optimizer import serialize
from ..ir.reader import read_whole
from ..model import Module
from ..options import Limits, Options
from ..policy.policies import Policy, default_name
from ..policy.predicates import PredicateLike
from ..programs.images import SimulatedImage
from ..programs.links import DeviceLink
from ..programs.requests import with_raw_names
from ..results import Fate, SymbolResult
from ..rules.inspection import Inspection
from ..rules.link_inspection import LinkInspector
from ..simulation.pipeline import Pipelines
from ..simulation.simulator import SimulatedLink
from .command import DEFAULTS
from .rows import finding_of

IR = Any
"""Text, bitcode, a `Module`, or a `ModuleRef` of llvmlite, which has no type annotations."""


@turn()
def parse_ir(ir: IR, name: str = "the IR", options: Options = DEFAULTS) -> Module:
    """Reads textual IR, bitcode, or a `ModuleRef` of llvmlite. `name` is what messages call it."""
    if isinstance(ir, Module):
        return ir
    llvm.choose(options.llvm_library, options.limits)
    if isinstance(ir, bytes | bytearray | memoryview):
        is_bitcode = bytes(ir[:4]) in (bitcode.MAGIC, bitcode_wrapper.CONTAINER.magic)
        ir = bytes(ir) if is_bitcode else decode_text(bytes(ir), name)
    elif not isinstance(ir, str):
        hint = "; read the file first, with read_bytes()" if isinstance(ir, os.PathLike) else ""
        wrong = UsageError(
            f"IR is text, bitcode bytes, a Module or llvmlite's ModuleRef, not {type(ir).__name__}{hint}"
        )
        if (ir := llvm.bitcode_of(ir)) is None:
            raise wrong
    return read_whole(ir, name, options.limits)


class Simulation:
    """What one policy makes of some IR."""

    def __init__(self, link: SimulatedLink, inspection: Inspection, limits: Limits) -> None:
        self._limits = limits
        self.policy = link.pipeline.policy.name
        self.module = link.result
        """The module that the policy leaves."""
        self.symbols = {row.name: row for row in inspection.symbols or ()}
        self.exported = {row.name for row in self.symbols.values() if row.exported}
        self.needs = {need.symbol for need in inspection.needs}
        """The names that the host looks up: those given as `need`, and those that the IR shows."""
        self.lost = set(inspection.lost)
        """The needs that do not resolve."""
        self.findings = tuple(map(finding_of, inspection.faults))
        self.notes = (
            *inspection.notes,
            *(item.message for item in inspection.diagnostics if isinstance(item, Unchecked)),
        )

    def __repr__(self) -> str:
        exported, lost = (listing(sorted(names), most=6) or "nothing" for names in (self.exported, self.lost))
        return f"<Simulation under {self.policy}: exports {exported}; loses {lost}>"

    def fate(self, name: str) -> Fate:
        return self._row(name).fate

    def reason(self, name: str) -> str:
        return self._row(name).reason

    def _row(self, name: str) -> SymbolResult:
        if name not in self.symbols:
            raise UsageError(f"the IR has no symbol {name!r}{did_you_mean(str(name), list(self.symbols))}")
        return self.symbols[name]

    @turn()
    def to_ir(self) -> str:
        return serialize(self.module, self._limits, bitcode=False).decode()


@turn()
def simulate(
    ir: IR,
    policy: str | Policy | None = None,
    preserve: PredicateLike | Iterable[PredicateLike] = (),
    need: str | Iterable[str] = (),
    *,
    options: Options = DEFAULTS,
) -> Simulation:
    """Runs a policy on one module, or on the link of a list of them. For AMDGPU, the default is amdgpu-lto."""
    if not (given := ir if isinstance(ir, list | tuple) else [ir]):
        raise UsageError("simulate takes one module or more")
    names = ["the IR"] if len(given) == 1 else [f"module {number}" for number in range(1, len(given) + 1)]
    modules = [parse_ir(each, name, options) for each, name in zip(given, names, strict=True)]
    if len({module.name for module in modules}) < len(modules):
        modules = [replace(module, name=name) for module, name in zip(modules, names, strict=True)]
    link = DeviceLink.of(
        modules, [parse_ir(_read(path), os.fspath(path), options) for path in options.builtin], options.limits
    )
    options = replace(
        options,
        policy=next((each for each in (policy, options.policy) if each is not None), default_name(link.triple)),
        preserve=[*options.preserve, *_as_list(preserve)],
        need=[*options.need, *_as_list(need)],
    )
    llvm.choose(options.llvm_library, options.limits)
    image = replace(SimulatedImage.of(link, None), needs=tuple(with_raw_names(requested_needs(options), link.defined)))
    inspector = LinkInspector(image, Pipelines(options), depth="bodies")
    simulated = inspector.simulator.run(inspector.pipelines[0])
    return Simulation(simulated, inspector.of_simulation(simulated, symbols=True), options.limits)


def _read(path: PathLike) -> bytes:
    with open_binary(path) as file:
        return file.read()


def _as_list(given: Any) -> Sequence[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
