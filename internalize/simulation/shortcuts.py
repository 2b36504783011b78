"""How to judge a large module from a part of it, and get the answer that the whole would give."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import replace

from ..model import USED_LISTS, Module
from ..passes.global_dce import reachable
from ..passes.symbol_resolution import resolve


def worst_case(outlines: Sequence[Module], needs: Set[str]) -> list[Module]:
    """The modules cut down to the needs and the symbols that decide their fate, with every removable use removed."""

    def lasting(module: Module) -> Module:
        users = (s for s in module.symbols.values() if s.refs and s.kind != "alias" and s.name not in USED_LISTS)
        return replace(module, symbols={**module.symbols, **{s.name: s._replace(refs=(), structors=()) for s in users}})

    modules = list(map(lasting, outlines))
    names = {*needs, *USED_LISTS}
    while True:  # A comdat ties names together in one module, and resolution ties them across modules.
        found = names.union(*(closure(module, names) for module in modules))
        if found == names:
            return [m.with_symbols(s for name, s in m.symbols.items() if name in names) for m in modules]
        names = found


def lto_roots(outlines: Sequence[Module]) -> Iterable[str]:
    resolution = resolve(outlines)
    yield from filter(resolution.visible_outside, resolution.visibility)
    seen: set[str] = set()
    for module in outlines:
        yield from seen.intersection(module.symbols)  # The other file's live code may call it.
        seen.update(module.symbols)


def closure(module: Module, roots: Set[str]) -> set[str]:
    return reachable(module, module.symbols.keys() & roots)


def only(module: Module, roots: Set[str]) -> Module:
    """The part of a module that `roots`, the used lists and the constructor lists lead to."""
    kept = closure(module, {*roots, *(name for name, s in module.symbols.items() if s.linkage == "appending")})
    return module.with_symbols(symbol for name, symbol in module.symbols.items() if name in kept)


def optimize_read_part(
    module: Module, roots: Set[str], used_variables: Set[str], optimize: Callable[[Module], Module]
) -> Module | None:
    """Optimizes the bodies that were read. Returns None if an unread body may hold the only use of a symbol."""
    read = only(module, roots)
    result = optimize(read)
    for name, symbol in result.symbols.items():
        in_doubt = symbol.kind == "alias" or name in used_variables
        if in_doubt and symbol.defined and not symbol.is_local and name not in result.users:
            return None
    unread = {name: symbol for name, symbol in module.symbols.items() if name not in read.symbols}
    return replace(module, symbols={**unread, **result.symbols}, comdats={**module.comdats, **result.comdats})
