"""What ThinLTO decides from the summaries (llvm/lib/IR/ModuleSummaryIndex.cpp, Transforms/IPO/FunctionImport.cpp).

Each copy of a name has a summary of its own, so a copy is a module's index and a symbol.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

from ..model import INTERPOSABLE, USED_LISTS, Module, Summary, Symbol
from .lto import Edges, live_by_summary
from .symbol_resolution import resolve

_IMPORT_INSTR_LIMIT = 100
_IMPORT_INSTR_FACTOR = 0.7

Imports = set[tuple[int, str]]
"""The module that each import comes from, and its name."""


class SummaryIndex:
    def __init__(self, modules: Sequence[Module], summarize: Callable[[Symbol], Summary], imports_all: bool) -> None:
        self.imports_all = imports_all
        self.modules = modules
        self.resolution = resolve(modules)
        self.live = live_by_summary(modules, self.resolution)
        self.copies: dict[str, list[tuple[int, Symbol]]] = {}
        for at, module in enumerate(modules):
            for name, symbol in module.symbols.items():
                if symbol.defined:
                    self.copies.setdefault(name, []).append((at, symbol))
        self._summary = cache(lambda at, name: summarize(modules[at].symbols[name]))
        self._edges = Edges(modules, self.resolution)
        self._listed = [_listed_locals(module) for module in modules]
        self._unpromotable = {
            n for m in modules for n, s in m.symbols.items() if s.is_local and m.base_object(s).section
        }
        self._unpromotable.update(*self._listed)

    def is_one_way(self, at: int, symbol: Symbol) -> bool:
        """A variable that is only read or only written, so that each module can have its own."""
        return (
            symbol.kind == "variable"
            and symbol.defined_for_linker
            and symbol.linkage != "appending"
            and symbol.comdat is None
            and symbol.dll_storage != "dllexport"
            and self._is_contained(at, symbol)
            and (at, symbol.name) not in self._escaped_aliasees
            and (self._is_unread(at, symbol) or (at, symbol.name) not in self._accesses[1])
        )

    def is_write_only(self, at: int, symbol: Symbol) -> bool:
        return self.is_one_way(at, symbol) and self._is_unread(at, symbol)

    def _is_unread(self, at: int, symbol: Symbol) -> bool:
        return not symbol.constant and (at, symbol.name) not in self._accesses[0]

    def _is_contained(self, at: int, symbol: Symbol) -> bool:
        """Whether the summaries show every access to it."""
        return self._is_eligible(at, symbol) and not (
            symbol.in_symbol_table and self.resolution.visible_outside(symbol.name)
        )

    def _is_eligible(self, at: int, symbol: Symbol) -> bool:
        refs = () if symbol.kind == "alias" else symbol.refs
        return (
            symbol.linkage not in INTERPOSABLE
            and self._unpromotable.isdisjoint((symbol.name, *refs))
            # Inline assembly may name a local symbol that only a used list keeps.
            and not (self._listed[at] and self._summary(at, symbol.name).inline_asm)
        )

    @cached_property
    def _escaped_aliasees(self) -> set[tuple[int, str]]:
        return {
            (at, self.modules[at].base_object(symbol).name)
            for name in self.live
            for at, symbol in self.copies.get(name, ())
            if symbol.kind == "alias" and not self._is_contained(at, symbol)
        }

    @cached_property
    def _accesses(self) -> tuple[set[tuple[int, str]], set[tuple[int, str]]]:
        """The copies that live code may read, and those that it may write."""
        read: set[str] = set()
        written: set[str] = set()
        for name in self.live:
            for at, symbol in self.copies.get(name, ()):
                if symbol.kind != "alias":
                    uses = self._summary(at, name)
                    read |= uses.loads | uses.other
                    written |= uses.stores | uses.other

        def objects(names: set[str]) -> set[tuple[int, str]]:
            return {(at, self.modules[at].base_object(s).name) for name in names for at, s in self.copies.get(name, ())}

        return objects(read), objects(written)

    def imports_of(self, into: int) -> Imports:
        present = self.modules[into].symbols
        imports: Imports = set()
        tried: set[str] = set()  # Breadth first, so each name meets its highest limit first.
        functions = (s for name, s in present.items() if s.kind == "function" and s.defined and name in self.live)
        pending = deque((into, function, _IMPORT_INSTR_LIMIT) for function in functions if len(self.modules) > 1)
        while pending:
            at, function, limit = pending.popleft()
            self._import_variables(into, function, imports)
            for name in self._edges.targets(function, self._summary(at, function.name).calls):
                if (name in present and present[name].defined) or name in tried:
                    continue
                tried.add(name)
                if callee := next(self._callees(name, limit), None):
                    imports.add((callee[0], name))
                    pending.append((*callee, int(limit * _IMPORT_INSTR_FACTOR)))
        return imports

    def _callees(self, name: str, limit: int) -> Iterator[tuple[int, Symbol]]:
        """The copies that are worth importing, whether or not they prevail."""
        for at, symbol in self.copies.get(name, ()):
            body = self.modules[at].base_object(symbol)
            eligible = symbol.linkage not in INTERPOSABLE and self._is_eligible(at, body._replace(linkage="external"))
            if eligible and body.kind == "function":
                summary = self._summary(at, body.name)
                is_small = body.instructions <= limit or summary.alwaysinline
                if self.imports_all or (is_small and not summary.noinline):
                    yield at, body

    def _import_variables(self, into: int, user: Symbol, imports: Imports) -> None:
        pending = list(user.refs)
        while pending:
            name = pending.pop()
            present = self.modules[into].symbols.get(name)
            # An interposable copy that loses the link is dropped, so the prevailing copy has to be imported.
            if (
                present
                and present.defined
                and (present.linkage not in INTERPOSABLE or self.resolution.prevailing[name] == into)
            ):
                continue
            for at, symbol in self.copies.get(name, ()):
                if symbol.kind != "variable" or not self._is_eligible(at, symbol):
                    continue
                if not symbol.refs or symbol.constant or self.is_one_way(at, symbol):
                    if (at, name) not in imports and not self.is_write_only(at, symbol):
                        pending += symbol.refs
                    imports.add((at, name))
                    break

    def exports(self, imports: Imports) -> list[set[str]]:
        """For each module, the names that others refer to once the imports are in."""
        exported: list[set[str]] = [set() for _ in self.modules]
        for at, name in imports:
            body = self.modules[at].base_object(self.modules[at].symbols[name])
            exported[at].update((name,), () if self.is_write_only(at, body) else body.refs)
        return exported


def _listed_locals(module: Module) -> set[str]:
    return {name for array in USED_LISTS for name in module.members(array) if module.symbols[name].is_local}
