"""GlobalDCE (llvm/lib/Transforms/IPO/GlobalDCE.cpp).

Drop the empty constructors, mark what the roots lead to, and delete the rest.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..model import DISCARDABLE, Decision, Module, Symbol

STEP = "GlobalDCE"


def global_dce(module: Module) -> tuple[Module, list[Decision]]:
    module = _without_empty_constructors(module)
    live = reachable(module, roots(module))
    result = module.with_symbols(symbol for name, symbol in module.symbols.items() if name in live)
    return result, removals(module, result, STEP, "nothing live refers to it")


def removals(before: Module, after: Module, step: str, reason: str) -> list[Decision]:
    """A decision for each definition that a step deleted."""
    return [
        Decision(name, step, "removed", reason)
        for name, old in before.symbols.items()
        if old.defined and not ((new := after.symbols.get(name)) and new.defined)
    ]


def is_root(symbol: Symbol) -> bool:
    # A kernel convention, a section or externally_initialized does not make a root.
    return symbol.defined and symbol.linkage not in DISCARDABLE


def roots(module: Module) -> list[str]:
    return [name for name, symbol in module.symbols.items() if is_root(symbol)]


def reachable(module: Module, start: Iterable[str]) -> set[str]:
    """One live member of a comdat makes all of them live."""
    live = set(start)
    pending = list(live)
    groups = dict(module.comdat_members)
    while pending:
        symbol = module.symbols[pending.pop()]
        comdat = module.comdat_of(symbol)
        for name in symbol.refs if comdat is None else (*symbol.refs, *groups.pop(comdat, ())):
            if name not in live:
                live.add(name)
                pending.append(name)
    return live


def follow(refs: Mapping[str, Iterable[str]], start: Iterable[str]) -> set[str]:
    """Plain reachability, for references that span modules."""
    live = set(start)
    pending = list(live)
    while pending:
        fresh = set(refs.get(pending.pop(), ())) - live
        live |= fresh
        pending += fresh
    return live


def _without_empty_constructors(module: Module) -> Module:
    array = module.symbols.get("llvm.global_ctors")
    if array is None:
        return module
    functions = [module.symbols[entry.function] for entry in array.structors]
    if any(function.kind != "function" for function in functions):
        return module  # LLVM leaves a list that holds an alias alone.
    kept = [entry for entry, f in zip(array.structors, functions, strict=True) if not f.returns_at_once]
    return replace(module, symbols={**module.symbols, array.name: array.with_structors(kept)})
