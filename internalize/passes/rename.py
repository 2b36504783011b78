"""Gives local symbols names that are unique across a link, as LLVM's linker does."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from ..model import Module, Structor, Symbol


class Namer:
    """Hands out `name.1`, `name.2` and so on, skipping those in use."""

    def __init__(self, taken: Container[str]) -> None:
        self._taken = taken
        self._last = 0

    def fresh(self, name: str) -> str:
        while True:
            self._last += 1
            if (candidate := f"{name}.{self._last}") not in self._taken:
                return candidate


def separate_locals(modules: Sequence[Module]) -> list[Module]:
    if len(modules) < 2:
        return list(modules)
    claimed = {name for module in modules for name, s in module.symbols.items() if not s.is_local}
    namer = Namer({name for module in modules for name in module.symbols})
    separated = []
    for module in modules:
        local = [name for name, symbol in module.symbols.items() if symbol.is_local]
        renames = {name: namer.fresh(name) for name in local if name in claimed}
        claimed.update(local)
        separated.append(_rename(module, renames) if renames else module)
    return separated


def _rename(module: Module, renames: Mapping[str, str]) -> Module:
    composed: dict[int, Mapping[str, str]] = {}
    symbols = (
        redirect(symbol, renames, composed)._replace(name=renames.get(name, name))
        for name, symbol in module.symbols.items()
    )
    return replace(module, symbols={symbol.name: symbol for symbol in symbols})


def redirect(symbol: Symbol, renames: Mapping[str, str], composed: dict[int, Mapping[str, str]]) -> Symbol:
    """Points a symbol's references at new names. `composed` lets one module's symbols share the table."""
    code = []
    for part in symbol.code:
        if id(part.renames) not in composed:
            earlier = {old: renames.get(new, new) for old, new in (part.renames or {}).items()}
            composed[id(part.renames)] = {**renames, **earlier}
        code.append(part._replace(renames=composed[id(part.renames)]))
    return symbol._replace(
        refs=tuple(renames.get(name, name) for name in symbol.refs),
        structors=tuple(
            Structor(renames.get(function, function), key and renames.get(key, key))
            for function, key in symbol.structors
        ),
        code=tuple(code),
    )
