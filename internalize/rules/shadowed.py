"""Device code uses a local twin of the variable that the host writes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..model import Module, Need, Symbol
from ..simulation.uses import used_by_code
from .faults import Fault, FaultKind
from .rule import CompiledCase, LinkCase, Rule, SimulatedCase

_RENAMED = re.compile(r"\.\d+\Z")


def _fault(need: Need, cause: str) -> Fault:
    effect = "no message; that code never sees what the host writes, and the host never sees what it writes"
    fix = "replace the local definition with an extern declaration, or rename it if the two are meant to differ"
    return Fault(FaultKind.SHADOWED, cause, (fix,), need.symbol, need.evidence, effect, "warning")


def _twins(modules: Sequence[Module], needs: Sequence[Need]) -> list[tuple[Need, Symbol]]:
    """Local variables that have the name of one that the host looks up."""
    variables = {need.symbol: need for need in needs if need.kind != "kernel"}
    return [
        (variables[name], symbol)
        for module in modules
        for symbol in module.symbols.values()
        # llvm-link has already renamed a twin to name.N in a module that it linked.
        if symbol.kind == "variable" and symbol.is_local and (name := _RENAMED.sub("", symbol.source_name)) in variables
    ]


def _in_simulation(case: SimulatedCase) -> Iterator[Fault]:
    simulation = case.simulation
    found = _twins(simulation.inputs, case.needs)
    live = used_by_code(simulation.inputs) if found else set()
    for need, twin in {need.symbol: (need, twin) for need, twin in found if twin.name in live}.values():
        if need.symbol in simulation.exports.variables:
            cause = f"{twin.unit} has its own {twin.linkage} variable of this name, and its code uses that one"
            yield _fault(need, cause)


def _in_compiled(case: CompiledCase) -> Iterator[Fault]:
    image = case.image.exports
    needs = [need for need in case.needs if need.symbol in image.variables] if image.variables else []
    if not needs:
        return
    local = {_RENAMED.sub("", name): name for name, kind in image.local.items() if kind == "variable"}
    for need in needs:
        if need.symbol in local:
            cause = f"the image also has a local variable {local[need.symbol]}"
            yield _fault(need, cause)


def _has_no_twins(case: LinkCase) -> bool:
    return not _twins(case.link.outlines, case.needs)


RULE = Rule(
    in_compiled=_in_compiled,
    in_simulation=_in_simulation,
    surely_silent=_has_no_twins,
    ignores_dead_code=_has_no_twins,
)
