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
        self._pending = list(dict.fromkeys(chosen))
        self._chosen = set(self._pending)
        self._aliasee_copies: dict[str, str] = {}
        for name in self._pending:  # grows as references are followed
            symbol = source[name]
            if symbol.linkage == "appending":
                self._append(symbol)
            else:
                self._place(symbol, module)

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
                self._pending.append(other)
        return name in self._chosen

    def _refer(self, symbol: Symbol) -> None:
        for name in symbol.refs:
            self._should_link(name)
            # A definition replaces this later, in place. The order matters to GlobalOpt, so it is LLVM's.
            if name not in self.symbols:
                self.symbols[name] = self._source[name].declaration()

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
