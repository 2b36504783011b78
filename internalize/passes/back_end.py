"""What the code generator deletes from a module (AMDGPUAlwaysInlinePass.cpp, then AlwaysInliner.cpp)."""

from __future__ import annotations

from collections.abc import Callable

from ..model import LINKONCE, Decision, Module, Summary, Symbol


def always_inline(module: Module, summarize: Callable[[Symbol], Summary]) -> tuple[Module, list[Decision]]:
    """The back end inlines alwaysinline functions at any -O, then deletes the discardable ones that are only called."""
    gone = set()
    for name, symbol in module.symbols.items():
        if (
            symbol.kind == "function"
            and symbol.linkage in (*LINKONCE, "available_externally")
            and summarize(symbol).alwaysinline
        ):
            names = _with_internal_aliases(module, name)
            alone = symbol.comdat is None or names.issuperset(module.comdat_members[symbol.comdat])
            users = {user for n in names for user in module.users.get(n, ())} - (names - {name})
            summaries = (summarize(module.symbols[user]) for user in users)
            if alone and all(names.isdisjoint(uses.other | uses.stores) for uses in summaries):
                gone.add(name)
    if gone:
        module = module.with_symbols(s.internalized() if n in gone else s for n, s in module.symbols.items())
    return module, [Decision(name, "the back end", "discarded", "it is always inlined") for name in sorted(gone)]


def _with_internal_aliases(module: Module, function: str) -> set[str]:
    """An internal alias is replaced first, so its uses become the function's."""
    names = [function]
    for name in names:
        users = (module.symbols[user] for user in module.users.get(name, ()))
        names += (user.name for user in users if user.kind == "alias" and user.linkage == "internal")
    return set(names)
