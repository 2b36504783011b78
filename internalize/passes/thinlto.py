"""ThinLTO up to each module's own pipeline (llvm/lib/LTO/LTO.cpp, Transforms/IPO/FunctionImport.cpp).

The thin link finds the dead symbols, picks what each module imports from the others, and internalizes
what no other module names. The modules stay separate.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from ..model import INTERPOSABLE, USED_LISTS, Decision, Module, Summary, Symbol
from ..versions import LATEST, RELEASES
from .internalize import internalize
from .lto import ODR, STEP, aliased_objects, live_by_summary, promoted, resolution_decisions
from .mover import Mover
from .resolution import can_be_omitted, hidden_elsewhere, resolve

_IMPORT_INSTR_LIMIT = 100.0
_IMPORT_INSTR_FACTOR = 0.7


def thin_link(modules: Sequence[Module], summarize: Callable[[Symbol], Summary]) -> tuple[list[Module], list[Decision]]:
    link = _ThinLink(modules, summarize)
    imports = [link.imports_of(index) for index in range(len(modules))]
    exported = link.exported(imports)
    resolved = [link.resolved(index, exported) for index in range(len(modules))]
    result = [link.with_imports(module, names, resolved) for module, names in zip(resolved, imports, strict=True)]
    decisions = hidden_elsewhere(modules, Module("", {}), STEP)
    decisions += resolution_decisions(link.resolution)
    dead = (name for name in link.home if name not in link.live)
    return result, decisions + [Decision(name, STEP, "removed", "nothing live refers to it") for name in dead]


class _ThinLink:
    def __init__(self, modules: Sequence[Module], summarize: Callable[[Symbol], Summary]) -> None:
        self._modules = modules
        self.resolution = resolve(modules)
        self.live = live_by_summary(modules, self.resolution)
        self.home = dict(self.resolution.prevailing)
        for index, module in enumerate(modules):
            self.home.update((name, index) for name, symbol in module.symbols.items() if symbol.is_local)
        # An import takes the first copy that cannot be interposed, whether or not it prevails.
        self._donors = dict(self.home)
        self._significant: set[str] = set()
        for index, module in reversed(list(enumerate(modules))):
            for name, symbol in module.symbols.items():
                if symbol.defined_for_linker and symbol.kind == "function" and symbol.linkage not in INTERPOSABLE:
                    self._donors[name] = index
                if symbol.defined and not can_be_omitted(symbol):
                    self._significant.add(name)
        self._summary = cache(lambda index, name: summarize(modules[index].symbols[name]))
        self._mentions = Counter(n for m in modules for n, s in m.symbols.items() if s.in_symbol_table)
        self._fixed = {name for module in modules for name in _not_renamable(module)}
        self._written: set[str] = set()
        self._read: set[str] = set()
        for index, module in enumerate(modules if len(modules) > 1 else ()):
            for name in self.live.intersection(module.symbols):
                uses = self._summary(index, name)
                self._written |= uses.stores | uses.other
                self._read |= uses.loads | uses.other

    def _definition(self, name: str) -> Symbol:
        return self._modules[self._donors[name]].symbols[name]

    def _has_usable_copy(self, index: int, name: str) -> bool:
        copy = self._modules[index].symbols.get(name)
        if copy is None or not copy.defined:
            return False
        return copy.kind != "variable" or copy.linkage not in INTERPOSABLE or self.home[name] == index

    def _is_eligible(self, symbol: Symbol) -> bool:
        return symbol.linkage not in INTERPOSABLE and self._fixed.isdisjoint((symbol.name, *symbol.refs))

    def _is_one_way(self, symbol: Symbol) -> bool:
        """A variable that is only read or only written, so that each module can have its own copy."""
        name = symbol.name
        return (
            symbol.kind == "variable"
            and self._is_eligible(symbol)
            and not (symbol.in_symbol_table and self.resolution.visible_outside(name))
            and not (name in self._read and name in self._written)
        )

    def imports_of(self, index: int) -> list[str]:
        own = self._modules[index].symbols
        if len(self._modules) == 1:
            return []
        pending = [(index, name, _IMPORT_INSTR_LIMIT) for name in own if name in self.live]
        limits: dict[str, float] = {}
        while pending:
            home, user, limit = pending.pop()
            symbol = self._modules[home].symbols[user]
            if symbol.kind == "alias" or symbol.linkage == "appending":
                continue
            if home != index and symbol.kind == "variable" and self._is_write_only(user):
                continue
            for name in symbol.refs:
                foreign = name in self.home and not self._has_usable_copy(index, name)
                if foreign and limits.get(name, -1) < limit and self._can_import(name, home, user, limit):
                    limits[name] = limit
                    base = self._modules[self._donors[name]].base_object(self._definition(name))
                    pending.append((self._donors[name], base.name, limit * _IMPORT_INSTR_FACTOR))
        return list(limits)

    def _is_write_only(self, name: str) -> bool:
        return name in self.home and self._is_one_way(self._definition(name)) and name not in self._read

    def _can_import(self, name: str, user_home: int, user: str, limit: float) -> bool:
        symbol = self._definition(name)
        if not self._is_eligible(symbol):
            return False
        if symbol.kind == "variable":
            return not symbol.refs or symbol.constant or self._is_one_way(symbol)
        base = self._modules[self._donors[name]].base_object(symbol)
        summary = self._summary(self._donors[name], base.name)
        return (
            base.kind == "function"
            and name in self._summary(user_home, user).calls
            and self._fixed.isdisjoint((base.name, *base.refs))
            and not summary.noinline
            and (base.instructions <= limit or summary.alwaysinline)
        )

    def exported(self, imports: list[list[str]]) -> set[str]:
        """The names that a module other than their own refers to, once the imports are in."""
        names = {name for name, count in self._mentions.items() if count > 1}
        for name in {name for imported in imports for name in imported}:
            names.add(name)
            if not self._is_write_only(name):
                names.update(self._modules[self._donors[name]].base_object(self._definition(name)).refs)
        return names

    def resolved(self, index: int, exported: set[str]) -> Module:
        module = self._modules[index]
        aliased = aliased_objects(module)
        symbols = {}
        for name, symbol in module.symbols.items():
            if name not in self.live:
                continue
            if symbol.is_local:
                if name in exported:
                    symbol = symbol._replace(linkage="external", visibility="hidden")
            elif symbol.in_symbol_table and symbol.defined:
                symbol = self._resolved_definition(symbol, index, exported, aliased)
            symbols[name] = symbol

        def stays(symbol: Symbol) -> str | None:
            private = self.home.get(symbol.name) == index and self._is_private(symbol.name, exported)
            return None if private and symbol.in_symbol_table else "another module or the linker needs it"

        # The real step is this pass too, so a comdat with one exported member stays whole.
        module = _without_dangling_aliases(replace(module, symbols=symbols))
        module, _ = internalize(module, stays, RELEASES[LATEST], STEP, "")
        originals = self._modules[index].symbols
        return module.with_symbols(
            s.internalized() if s.defined and self._is_copied(originals[name]) else s
            for name, s in module.symbols.items()
        )

    def _is_private(self, name: str, exported: set[str]) -> bool:
        return name not in exported and not self.resolution.visible_outside(name)

    def _is_copied(self, symbol: Symbol) -> bool:
        return len(self._modules) > 1 and symbol.name in self.home and self._is_one_way(symbol)

    def _resolved_definition(self, symbol: Symbol, index: int, exported: set[str], aliased: set[str]) -> Symbol:
        name = symbol.name
        symbol = symbol.with_visibility(self.resolution.visibility[name])
        if self.home.get(name) == index:
            if self.resolution.visible_outside(name):
                return promoted(symbol)
            if name not in exported:
                return symbol
            return promoted(symbol) if name in self._significant else promoted(symbol).with_visibility("hidden")
        if symbol.kind == "alias" or name in aliased:
            return symbol
        if symbol.linkage in ODR:
            return symbol._replace(linkage="available_externally", comdat=None)
        return symbol.declaration()

    def with_imports(self, module: Module, names: list[str], resolved: list[Module]) -> Module:
        mover = Mover(module.name, module)
        for home in sorted({self._donors[name] for name in names}):
            donor = resolved[home]
            source = {n: s._replace(linkage="external") if s.is_local else s for n, s in donor.symbols.items()}
            chosen = [name for name in names if self._donors[name] == home]
            for name in chosen:
                base = donor.base_object(donor.symbols[name])
                copy = base._replace(name=name, linkage="available_externally", comdat=None, dll_storage="")
                source[name] = copy.internalized() if self._is_copied(self._definition(name)) else copy
            mover.move(donor, source, chosen)
        return mover.finish()


def _not_renamable(module: Module) -> list[str]:
    """Local symbols that cannot be promoted, so that nothing which refers to them is imported."""
    used = {name for array in USED_LISTS for name in module.members(array)}
    return [name for name, s in module.symbols.items() if s.is_local and (s.section or name in used)]


def _without_dangling_aliases(module: Module) -> Module:
    return module.with_symbols(
        s.declaration() if s.kind == "alias" and not module.base_object(s).defined else s
        for s in module.symbols.values()
    )
