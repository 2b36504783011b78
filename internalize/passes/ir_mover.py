"""IRMover (llvm/lib/Linker/IRMover.cpp): copies chosen symbols, and what they refer to, into a link."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ..model import Module, Symbol
from .rename import Namer, redirect

Lazy = Callable[[Symbol], Iterable[str]]
"""Given a definition that was referred to but not chosen, the symbols to link after all."""


class Mover:
    """The destination of a link. Local names must already be unique."""

    def __init__(self, name: str, start: Module | None = None) -> None:
        self._module = replace(start, name=name) if start else Module(name, {})
        self.symbols = dict(self._module.symbols)
        self.comdats = dict(self._module.comdats)
        self._appended: dict[str, list[Symbol]] = {}
        self._namer = Namer(self.symbols)

    def move(
        self, module: Module, source: Mapping[str, Symbol], chosen: Iterable[str], lazy: Lazy = lambda _: ()
    ) -> None:
        """`source` is the module's symbols, with any changes that resolution made to them."""
        self._merge_attributes(module)
        self._source, self._lazy = source, lazy
        self._roots = list(dict.fromkeys(chosen))[::-1]
        self._chosen = set(self._roots)
        self._met: set[str] = set()
        self._bodies: list[str] = []
        self._aliasee_copies: dict[str, str] = {}
        # What GlobalOpt and the inliner do depends on the order of a module's symbols, so it is LLVM's.
        while self._roots:
            self._meet(self._roots.pop())
            while self._bodies:
                symbol = source[self._bodies.pop()]
                if symbol.linkage == "appending":
                    self._append(symbol)
                else:
                    self._place(symbol, module)
        for name, symbol in source.items():
            if symbol.kind == "variable" and symbol.linkage != "appending" and name in self.symbols:
                self.symbols[name] = self.symbols.pop(name)

    def finish(self) -> Module:
        for name, parts in self._appended.items():
            self.symbols[name] = parts[0]._replace(
                refs=tuple(dict.fromkeys(ref for part in parts for ref in part.refs)),
                structors=tuple(entry for part in parts for entry in part.structors),
                code=tuple(code for part in parts for code in part.code),
            )
        return replace(self._module, symbols=self.symbols, comdats=self.comdats)

    def _merge_attributes(self, module: Module) -> None:
        into = self._module
        self._module = replace(
            into,
            triple=into.triple or module.triple,
            flags={**module.flags, **into.flags},
            partial=into.partial or module.partial,
        )

    def _should_link(self, name: str) -> bool:
        if name in self._chosen:
            return True
        symbol, existing = self._source[name], self.symbols.get(name)
        if symbol.is_local:
            wanted: Iterable[str] = (name,)
        elif symbol.defined and not (existing and existing.defined_for_linker):
            wanted = self._lazy(symbol)
        else:
            return False
        for other in wanted:
            if other not in self._chosen:
                self._chosen.add(other)
                self._roots.append(other)
        return name in self._chosen

    def _meet(self, name: str) -> None:
        """A symbol's position in the module is that of its first mention, even if it is defined later."""
        if name in self._met:
            return
        if self._should_link(name):
            self._met.add(name)
            self.symbols[name] = self.symbols.pop(name) if name in self.symbols else self._source[name].declaration()
            self._bodies.append(name)
        elif name not in self.symbols:
            self.symbols[name] = self._source[name].declaration()

    def _refer(self, symbol: Symbol) -> None:
        for name in symbol.refs:
            self._meet(name)

    def _place(self, symbol: Symbol, module: Module) -> None:
        while True:
            if symbol.comdat is not None:
                self.comdats.setdefault(symbol.comdat, module.comdats[symbol.comdat])
            self.symbols[symbol.name] = symbol
            target = symbol.refs[0] if symbol.kind in ("alias", "ifunc") and symbol.refs else None
            if target is None or self._should_link(target):
                self._refer(symbol)
                return
            # An alias must have a definition, so a module's aliases share a copy of an aliasee that lost the link.
            is_copied = target in self._aliasee_copies
            copy = self._aliasee_copies[target] if is_copied else self._namer.fresh(target)
            self.symbols[symbol.name] = redirect(symbol, {target: copy}, {})
            if is_copied:
                return
            self._aliasee_copies[target] = copy
            symbol = self._source[target].internalized()._replace(name=copy, source_name=copy)

    def _append(self, array: Symbol) -> None:
        if array.structors:
            # A constructor goes with the variable that it initializes.
            array = array.with_structors(e for e in array.structors if not e.key or self._should_link(e.key))
        existing = self.symbols.get(array.name)
        self._appended.setdefault(array.name, [existing] if existing and existing.defined else []).append(array)
        self.symbols[array.name] = array
        self._refer(array)
