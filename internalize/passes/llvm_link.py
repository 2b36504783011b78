"""ModuleLinker (llvm/lib/Linker/LinkModules.cpp), as llvm-link and -mlink-builtin-bitcode use it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..facts.releases import LlvmRelease
from ..model import DISCARDABLE, LINKONCE, WEAK, WEAK_FOR_LINKER, Decision, Module, Symbol
from .internalize import Preserve, internalize
from .ir_mover import Mover
from .symbol_resolution import hidden_elsewhere, least_visible

BUILTIN = "-mlink-builtin-bitcode"
_KINDS = ("variable", "function", "alias", "ifunc")
_UNNAMED_ADDR = ("", "local_unnamed_addr", "unnamed_addr")


def llvm_link(modules: Sequence[Module], name: str) -> tuple[Module, list[Decision]]:
    if len(modules) == 1:
        return modules[0], []
    mover = Mover(name)
    for module in modules:
        _ModuleLinker(mover, module, only_needed=False).run()
    linked = mover.finish()
    reason = "llvm-link takes it only if something refers to it by the time its file is linked"
    dropped = [
        Decision(name, "llvm-link", "removed", reason)
        for module in modules
        for name, symbol in module.symbols.items()
        if symbol.defined and not (name in linked.symbols and linked.symbols[name].defined)
    ]
    return linked, dropped + hidden_elsewhere(modules, linked, "llvm-link")


def link_builtin(
    unit: Module, library: Module, release: LlvmRelease, patch: Callable[[Module], Preserve]
) -> tuple[Module, list[Decision]]:
    """Links only what the unit needs, then internalizes what that brought in, unless `patch` preserves it."""
    mover = Mover(unit.name, unit)
    brought = _ModuleLinker(mover, library, only_needed=True).run()
    refusal = f"it was linked in from the builtin library {library.name}"

    linked = mover.finish()
    patched = patch(linked)

    def preserve(symbol: Symbol) -> str | None:
        return patched(symbol) if symbol.name in brought else "it did not come from a builtin library"

    return internalize(linked, preserve, release, BUILTIN, refusal, only=brought)


def _overrides(source: Symbol, existing: Symbol | None) -> bool:
    """shouldLinkFromSource. Of two strong definitions the first stays; they are reported elsewhere."""
    if existing is None or "appending" in (source.linkage, existing.linkage):
        return True
    if not source.defined_for_linker:
        return existing.linkage == "extern_weak" or (source.defined and not existing.defined)
    if not existing.defined_for_linker:
        return True
    if source.linkage == "common":
        return existing.linkage in LINKONCE | WEAK
    if source.linkage in WEAK_FOR_LINKER:
        return existing.linkage in LINKONCE and source.linkage in WEAK
    return existing.linkage in WEAK_FOR_LINKER


class _ModuleLinker:
    def __init__(self, mover: Mover, module: Module, *, only_needed: bool) -> None:
        self._mover = mover
        self._module = module
        self._only_needed = only_needed
        self._source = dict(module.symbols)
        self._lost_comdats = {
            name for name, kind in module.comdats.items() if name in mover.comdats and kind != "nodeduplicate"
        }
        self._brought: set[str] = set()

    def run(self) -> set[str]:
        """Links the module, and returns the names that it chose."""
        symbols = sorted(self._module.symbols.values(), key=lambda symbol: _KINDS.index(symbol.kind))
        chosen = [symbol.name for symbol in symbols if self._is_needed(symbol.name)]
        for name in list(chosen):
            chosen += self._lazy_members(self._source[name])
        self._brought.update(chosen)
        self._mover.move(self._module, self._source, chosen, self._add_lazily)
        return self._brought

    def _is_needed(self, name: str) -> bool:
        symbol, existing = self._source[name], self._mover.symbols.get(name)
        if symbol.linkage == "appending":
            return True
        if self._only_needed and (existing is None or existing.defined):
            return False
        if existing:
            visibility = least_visible(existing.visibility, symbol.visibility)
            unnamed_addr = min(existing.unnamed_addr, symbol.unnamed_addr, key=_UNNAMED_ADDR.index)
            for table in self._source, self._mover.symbols:
                table[name] = table[name].with_visibility(visibility)._replace(unnamed_addr=unnamed_addr)
        elif symbol.linkage in DISCARDABLE:
            return False
        return (
            symbol.defined and self._module.comdat_of(symbol) not in self._lost_comdats and _overrides(symbol, existing)
        )

    def _lazy_members(self, symbol: Symbol) -> list[str]:
        comdat = self._module.comdat_of(symbol)
        return [
            name
            for name in (() if comdat is None else self._module.comdat_members[comdat])
            if self._source[name].linkage in LINKONCE and _overrides(self._source[name], self._mover.symbols.get(name))
        ]

    def _add_lazily(self, symbol: Symbol) -> list[str]:
        if not self._only_needed and symbol.linkage not in DISCARDABLE:
            return []
        names = [symbol.name, *self._lazy_members(symbol)]
        self._brought.update(names)
        return names
