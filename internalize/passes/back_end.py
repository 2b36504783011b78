"""What the code generator deletes from a module (AMDGPUAlwaysInlinePass.cpp, then AlwaysInliner.cpp)."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from ..model import DISCARDABLE, Decision, Module, Summary, Symbol


def always_inline(module: Module, summarize: Callable[[Symbol], Summary]) -> tuple[Module, list[Decision]]:
    """The back end inlines alwaysinline functions at any -O, then deletes the discardable ones that are only called."""

    @cache  # One kernel can call thousands of these.
    def held_by(user: str) -> frozenset[str]:
        uses = summarize(module.symbols[user])
        return uses.other | uses.stores

    def only_called(names: set[str], function: str) -> bool:
        users = {user for name in names for user in module.users.get(name, ())} - (names - {function})
        return all(held_by(user).isdisjoint(names) for user in users)

    dead: set[str] = set()
    for name, symbol in module.symbols.items():
        # A local function is never exported, so it matters only if it keeps a comdat alive.
        matters = symbol.linkage in DISCARDABLE and (symbol.comdat is not None or not symbol.is_local)
        if symbol.kind == "function" and matters and summarize(symbol).alwaysinline:
            names = _with_internal_aliases(module, name)
            dead.update(names if only_called(names, name) else ())
    gone = {
        symbol.name
        for symbol in map(module.symbols.__getitem__, dead)
        if symbol.kind == "function"
        and (symbol.comdat is None or dead.issuperset(module.comdat_members[symbol.comdat]))
    }
    if gone:
        symbols = (s.internalized()._replace(comdat=None) if n in gone else s for n, s in module.symbols.items())
        module = module.with_symbols(symbols)
    return module, [Decision(name, "the back end", "discarded", "it is always inlined") for name in sorted(gone)]


def _with_internal_aliases(module: Module, function: str) -> set[str]:
    """An internal alias is replaced first, so its uses become the function's."""
    names = [function]
    for name in names:
        users = (module.symbols[user] for user in module.users.get(name, ()))
        names += (user.name for user in users if user.kind == "alias" and user.linkage == "internal")
    return set(names)
