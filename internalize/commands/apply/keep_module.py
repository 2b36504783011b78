"""A small module that keeps the host's names when it is added to the device link.

The AMDGPU flag reads no list of names, but it keeps what llvm.used refers to, and a declaration there is enough.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...containers.format import ContainerContext
from ...errors import InputError
from ...inputs.contents import DeviceIR
from ...ir.reader import Unit, read_all
from ...ir.writer import keep_module
from ...model import Module, NestedPath, Symbol
from ...programs.images import SimulatedImage
from ...rules.inspection import Inspection
from ...rules.link_inspection import LinkInspector
from ...simulation.pipeline import Pipelines

_NAME = "the keep module"


def confirmed_keep_module(image: SimulatedImage, pipelines: Pipelines, before: Inspection) -> tuple[Module, Inspection]:
    """The module, and the result of simulating the link with it. It names only what it can save."""
    link = image.link
    defined = {
        s.linker_name: s for m in link.outlines for s in m.symbols.values() if s.defined_for_linker and not s.is_local
    }
    # Without the device runtime, the kernels' environments seem to survive, but a real link loses them.
    at_risk = [
        n
        for n in before.needs
        if n.symbol in before.lost or (link.lacks_openmp_runtime and n.role == "kernel-environment")
    ]

    def link_with(symbols: Iterable[Symbol]) -> tuple[Module, Inspection]:
        [unit] = read_all([(_NAME, keep_module(link.outlines, symbols))], pipelines.options.limits, 1)
        if isinstance(unit, InputError):
            raise unit
        inspector = LinkInspector(
            replace(image, link=replace(link, taken=[*link.taken, _as_input(unit)])), pipelines, depth="bodies"
        )
        return unit.whole(), inspector.of_simulation(inspector.simulator.run(inspector.pipelines[0]))

    candidates = [defined[need.symbol] for need in at_risk if need.symbol in defined]
    module, after = link_with(candidates)
    saved = [symbol for symbol in candidates if symbol.linker_name not in after.lost]
    return (module, after) if saved == candidates else link_with(saved)


def _as_input(unit: Unit) -> DeviceIR:
    return DeviceIR(unit, ContainerContext.of(NestedPath(_NAME)), "ir", None)
