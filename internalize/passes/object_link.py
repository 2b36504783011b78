"""llc on each module and then `ld.lld -shared`: symbol resolution, and nothing is internalized."""

from __future__ import annotations

from collections.abc import Sequence

from ..model import Decision, Module
from .ir_mover import Mover
from .rename import separate_locals
from .symbol_resolution import hidden_elsewhere, resolve

STEP = "ld.lld"
LOST_COMDAT = "the link takes its comdat from another file, which lacks it"


def object_link(modules: Sequence[Module], name: str) -> tuple[Module, list[Decision]]:
    if len(modules) == 1:
        return modules[0], []
    modules = separate_locals([_as_emitted(module) for module in modules])
    resolution = resolve(modules)
    mover = Mover(name)
    decisions = []
    for index, module in enumerate(modules):
        source = dict(module.symbols)
        chosen = []
        for key, symbol in module.symbols.items():
            discarded = module.comdat_of(symbol) in resolution.discarded_comdats[index]
            if symbol.in_symbol_table:
                source[key] = resolution.with_visibility(symbol)
            if not symbol.defined or (symbol.in_symbol_table and resolution.prevailing.get(key) != index):
                continue
            if discarded:
                decisions.append(Decision(key, STEP, "removed", LOST_COMDAT))
            else:
                chosen.append(key)
        mover.move(module, source, chosen)
    linked = mover.finish()
    return linked, decisions + hidden_elsewhere(modules, linked, STEP)


def _as_emitted(module: Module) -> Module:
    """An available_externally variable leaves no trace of its visibility in an object file."""
    return module.with_symbols(
        s.declaration().with_visibility("default")
        if s.linkage == "available_externally" and s.kind == "variable"
        else s
        for s in module.symbols.values()
    )
