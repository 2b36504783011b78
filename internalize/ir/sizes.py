"""How many bytes a variable takes, which is for LLVM's data layout to say."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..base.worker import isolated
from ..model import Symbol
from ..options import Limits
from . import llvm
from .syntax import end_of_type

_LAYOUT_AND_TYPES = re.compile(r"^(?:target (?:datalayout|triple) = |%.* = type ).*", re.M)
_KEYWORD = re.compile(r"(?:global|constant) ")
_PLAIN = re.compile(r"(?:\[(\d+) x )?(i8|i16|i32|i64|float|double|ptr)(?(1)\])")
_BYTES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "double": 8, "ptr": 8}
# A layout that gives the default address space no pointer size, or the default one.
_WIDE_POINTERS = re.compile(r'^target datalayout = "(?:(?:p0?:64:64|(?!p0*:)[^-"\n]+)[-"])+$', re.M)


def sizes(variables: Sequence[Symbol], limits: Limits) -> list[int]:
    types = [_type(variable) for variable in variables]
    plain = [_PLAIN.fullmatch(text) for text in types]  # Except for ptr, these are the same in every layout.
    with_pointers = {variable.code[0].source for variable, text in zip(variables, types, strict=True) if "ptr" in text}
    if all(plain) and all(_WIDE_POINTERS.search(source.preamble) for source in with_pointers):
        return [int(match[1] or 1) * _BYTES[match[2]] for match in plain if match]
    llvm.load()
    return isolated(variables[0].unit, lambda: _ask_llvm(variables, types), limits)


def _type(variable: Symbol) -> str:
    text = variable.code[0].text
    start = keyword.end() if (keyword := _KEYWORD.search(text)) else 0
    return text[start : end_of_type(text, start)]


def _ask_llvm(variables: Sequence[Symbol], types: Sequence[str]) -> list[int]:
    found: dict[int, int] = {}
    for source in {variable.code[0].source for variable in variables}:
        positions = [at for at, variable in enumerate(variables) if variable.code[0].source is source]
        lines = (
            *_LAYOUT_AND_TYPES.findall(source.preamble),
            *(f"@v{at} = external global {types[at]}" for at in positions),
        )
        module = llvm.parse_in_llvmlite("\n".join(lines), variables[positions[0]].unit)
        found.update(zip(positions, llvm.variable_sizes(module), strict=True))
    return [found[at] for at in range(len(variables))]
