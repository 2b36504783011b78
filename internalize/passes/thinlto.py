"""ThinLTO up to each module's own pipeline (llvm/lib/LTO/LTO.cpp and LTOBackend.cpp).

Each module drops its dead symbols, internalizes what no other module names, and imports from the others.
The modules stay separate.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..facts.releases import DEFAULT, RELEASES
from ..model import Decision, Module, Summary, Symbol
from .internalize import internalize
from .ir_mover import Mover
from .lto import ODR, STEP, aliased_objects, promoted, resolution_decisions
from .symbol_resolution import can_be_omitted, hidden_elsewhere
from .thin_index import Imports, SummaryIndex


def thin_link(
    modules: Sequence[Module],
    summarize: Callable[[Symbol], Summary],
    zero_initialized: Callable[[Symbol], Symbol],
    *,
    imports_all: bool = False,
) -> tuple[list[Module], list[Decision]]:
    index = SummaryIndex(modules, summarize, imports_all)
    imports = [index.imports_of(at) for at in range(len(modules))]
    backend = _Backend(index, set().union(*imports), zero_initialized)
    result = [backend.run(at, wanted) for at, wanted in enumerate(imports)]
    decisions = hidden_elsewhere(modules, Module("", {}), STEP)
    decisions += resolution_decisions(index.resolution)
    dead = (name for name in index.copies if name not in index.live)
    return result, decisions + [Decision(name, STEP, "removed", "nothing live refers to it") for name in dead]


class _Backend:
    def __init__(self, index: SummaryIndex, imports: Imports, zero_initialized: Callable[[Symbol], Symbol]) -> None:
        self._index = index
        self._resolution = index.resolution
        self._zero_initialized = zero_initialized
        self._exports = index.exports(imports)
        self._mentions = Counter(n for m in index.modules for n, s in m.symbols.items() if s.in_symbol_table)

    def run(self, at: int, imports: Imports) -> Module:
        index = self._index
        mover = Mover(index.modules[at].name, self._resolved(at))
        copied = {name for name, symbol in index.modules[at].symbols.items() if self._is_copied(at, symbol)}
        for home in sorted({home for home, _ in imports}):
            donor = index.modules[home]
            chosen = [name for name in donor.symbols if (home, name) in imports]
            source = {name: _promoted_local(symbol) for name, symbol in donor.symbols.items()}
            for name in chosen:
                body = self._without_unread_refs(home, donor.base_object(donor.symbols[name]))
                visibility = source[name].visibility
                source[name] = body._replace(
                    name=name, linkage="available_externally", visibility=visibility, comdat=None, dll_storage=""
                )
                # -force-import-all comes with -avail-extern-to-local, under which an import stays as a local copy.
                if self._is_copied(home, donor.symbols[name]) or (index.imports_all and body.kind == "function"):
                    copied.add(name)
            mover.move(donor, source, chosen)
        module = mover.finish()
        return module.with_symbols(
            s.internalized() if s.defined and n in copied else s for n, s in module.symbols.items()
        )

    def _is_copied(self, at: int, symbol: Symbol) -> bool:
        # With a single module such a variable becomes internal anyway, so no body has to be read.
        return len(self._index.modules) > 1 and self._index.is_one_way(at, symbol)

    def _without_unread_refs(self, at: int, symbol: Symbol) -> Symbol:
        """A variable that is only written loses its initializer, and so what it pointed to may lose its only use."""
        return self._zero_initialized(symbol) if symbol.refs and self._index.is_write_only(at, symbol) else symbol

    def _is_exported(self, at: int, name: str) -> bool:
        return name in self._exports[at] or self._mentions[name] > 1 or self._resolution.visible_outside(name)

    def _resolved(self, at: int) -> Module:
        module = self._index.modules[at]
        aliased = aliased_objects(module)
        symbols = {}
        for name, symbol in module.symbols.items():
            if name not in self._index.live:
                continue
            symbol = self._without_unread_refs(at, symbol)
            if symbol.is_local and name in self._exports[at]:
                symbol = _promoted_local(symbol)
            elif symbol.in_symbol_table and symbol.defined:
                symbol = self._resolved_definition(at, symbol, aliased)
            symbols[name] = symbol

        def stays(symbol: Symbol) -> str | None:
            private = self._resolution.prevailing.get(symbol.name) == at and not self._is_exported(at, symbol.name)
            return None if private else "another module or the linker needs it"

        # The real step is this pass too, so a comdat with one exported member stays whole.
        module = _without_dangling_aliases(replace(module, symbols=symbols))
        return internalize(module, stays, RELEASES[DEFAULT], STEP, "")[0]

    def _resolved_definition(self, at: int, symbol: Symbol, aliased: set[str]) -> Symbol:
        name = symbol.name
        symbol = symbol.with_visibility(self._resolution.visibility[name])
        if self._resolution.prevailing.get(name) == at:
            if not self._is_exported(at, name):
                return symbol
            omittable = all(can_be_omitted(s) or s.linkage == "common" for _, s in self._index.copies[name])
            hidden = omittable and not self._resolution.visible_outside(name)
            return promoted(symbol.with_visibility("hidden") if hidden else self._resolution.as_linked(symbol))
        if symbol.kind == "alias" or name in aliased:
            return symbol
        if symbol.linkage in ODR:
            return symbol._replace(linkage="available_externally", comdat=None)
        return symbol.declaration()


def _promoted_local(symbol: Symbol) -> Symbol:
    return symbol._replace(linkage="external", visibility="hidden") if symbol.is_local else symbol


def _without_dangling_aliases(module: Module) -> Module:
    return module.with_symbols(
        s.declaration() if s.kind == "alias" and not module.base_object(s).defined else s
        for s in module.symbols.values()
    )
