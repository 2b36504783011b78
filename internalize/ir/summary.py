"""The facts in a ThinLTO summary that the model lacks, read from a symbol's body."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from ..model import Source, Summary, Symbol
from .syntax import NAME, STRING, end_of_group, end_of_operand, globals_in, parse_name

_GROUP = re.compile(r"^attributes (#\d+) = \{(.*)\}$", re.M)
_GROUP_USE = re.compile(r"[^#]*?(#\d+)")
_CALLEE = re.compile(rf'(?:%\S+ = )?(?:\w*tail )?(?:call|invoke) [^@"]*@({NAME})\(')
_INLINE_ASM = re.compile(r'^  (?:%\S+ = )?(?:\w*tail )?call [^@"\n]* asm ', re.M)
_VALUE = re.compile(rf"%{NAME}")
_LOAD = re.compile(r"%\S+ = load (?!volatile)")
_STORE = re.compile(r"store (?!volatile)")


@lru_cache(maxsize=64)
def _attribute_groups(source: Source) -> dict[str, list[str]]:
    return {name: re.sub(STRING, "", text).split() for name, text in _GROUP.findall(source.preamble)}


def summarize(symbol: Symbol) -> Summary:
    if symbol.kind != "function" or not symbol.defined:
        return Summary(other=frozenset(symbol.refs))
    [code] = symbol.code
    header, *lines = code.text.split("\n")
    group = _GROUP_USE.match(header, end_of_group(header, 0))
    attributes = _attribute_groups(code.source).get(group[1], []) if group else []
    calls: set[str] = set()
    loads: set[str] = set()
    stores: set[str] = set()
    other = set(globals_in(header))
    for line in (line.strip() for line in lines if "@" in line and "#dbg_" not in line):
        if callee := _CALLEE.match(line):
            calls.add(parse_name(callee[1]))
            other.update(globals_in(line[callee.end() :]))
        elif _STORE.match(line):
            value_end = end_of_operand(line, 0)
            other.update(globals_in(line[:value_end]))
            stores.update(globals_in(line[value_end:]))
        else:
            (loads if _LOAD.match(line) else other).update(globals_in(line))
    if loads:
        stores.update(_loaded_for_stores(lines))
    renames = code.renames or {}
    uses = (frozenset(renames.get(name, name) for name in names) for names in (calls, loads, stores, other))
    return Summary("noinline" in attributes, "alwaysinline" in attributes, bool(_INLINE_ASM.search(code.text)), *uses)


def _loaded_for_stores(lines: list[str]) -> Iterator[str]:
    """LLVM walks back through all of a store's operands, so a variable whose value gets there counts as stored to."""
    pending = [line for line in map(str.strip, lines) if _STORE.match(line)]
    definitions = {value[0]: line for line in map(str.strip, lines) if (value := _VALUE.match(line))}
    while pending:
        line = pending.pop()
        if " = load " in line:
            yield from globals_in(line)
        pending += (definitions.pop(value) for value in _VALUE.findall(line) if value in definitions)
