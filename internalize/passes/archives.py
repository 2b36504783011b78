"""Which archive members a link takes, by ld.lld's rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..model import Module
from .symbol_resolution import table_order


class LinkInput(NamedTuple):
    """A file's symbol table. Weak references are left out: they extract nothing."""

    defined: Sequence[str]
    undefined: Sequence[str]
    lazy: bool
    volunteers: Sequence[str] = ()
    """Names that get the member taken if nothing defines them yet, even with no reference."""


def link_input(module: Module, *, lazy: bool, volunteers: bool = False) -> LinkInput:
    table = [symbol for symbol in module.symbols.values() if symbol.in_symbol_table]
    table.sort(key=table_order)
    return LinkInput(
        [s.name for s in table if s.defined_for_linker],
        [s.name for s in table if not s.defined_for_linker and s.linkage != "extern_weak"],
        lazy,
        [s.name for s in table if volunteers and s.defined_for_linker and s.visibility != "hidden"],
    )


def select(inputs: Sequence[LinkInput]) -> list[int]:
    """The indices of the files in the link, in the order that it takes them."""
    taken: dict[int, None] = {}
    defined: set[str] = set()
    wanted: set[str] = set()
    offered: dict[str, int] = {}

    def take(index: int) -> None:
        stack: list[Iterator[str]] = []
        following: int | None = index
        while following is not None or stack:
            if following is not None:
                taken[following] = None
                defined.update(inputs[following].defined)
                stack.append(iter(inputs[following].undefined))
                following = None
            elif (name := next(stack[-1], None)) is None:
                stack.pop()
            elif name not in defined:
                wanted.add(name)
                following = offered.get(name)

    for index, file in enumerate(inputs):
        if not file.lazy or any(name in wanted and name not in defined for name in file.defined):
            take(index)
        else:
            # Unlike GNU ld, lld lets a later file extract from an earlier archive.
            for name in file.defined:
                offered.setdefault(name, index)
    for index, file in enumerate(inputs):
        if index not in taken and not defined.issuperset(file.volunteers):
            take(index)
    return list(taken)
