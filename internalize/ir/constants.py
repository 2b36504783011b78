"""Reads constants and call arguments out of a symbol's IR."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..model import Module, Symbol
from .syntax import end_of_operand, end_of_type, globals_in, initializer, operands, quote, unescape

_INTEGER = re.compile(r"i\d+ (?:\w+ )*?(-?\d+)")
_BYTE_OFFSET = re.compile(r"getelementptr [a-z ]*\(i8, .*, i\d+ (\d+)\)")
_BYTE_ARRAY = re.compile(r"(?:global|constant) (?:\{ )?\[\d+ x i8\]")
_EMPTY_ARRAY = re.compile(r"[^\[{%]*(?:global|constant) (?:\[\d+ x )*\[0 x ")


def is_empty_array(symbol: Symbol) -> bool:
    return bool(symbol.code and _EMPTY_ARRAY.match(symbol.code[0].text))


def integer(operand: str) -> int | None:
    match = _INTEGER.fullmatch(operand)
    return int(match[1]) if match else None


def byte_array(symbol: Symbol) -> bytes | None:
    """The bytes that a variable starts with. AddressSanitizer puts a string in a struct, before its red zone."""
    if symbol.kind != "variable" or not symbol.defined or not _BYTE_ARRAY.search(symbol.code[0].text[:200]):
        return None
    value = initializer(symbol.code[0].text)
    if value.startswith("{"):
        value = value[end_of_type(value, 2) + 1 : end_of_operand(value, 1)].strip()
    return unescape(value[1:]) if value.startswith('c"') else b"" if value == "zeroinitializer" else None


def pointed_to(module: Module, operand: str) -> bytes | None:
    """The bytes from where a constant pointer into a byte array points."""
    names = globals_in(operand)
    data = byte_array(module.symbols[names[0]]) if len(names) == 1 else None
    if data is None or "getelementptr" not in operand:
        return data
    offset = _BYTE_OFFSET.search(operand)
    return data[int(offset[1]) :] if offset else None


def structs(symbol: Symbol) -> list[list[str]]:
    """The fields of a variable that is a struct, or of each struct in an array."""
    value = initializer(symbol.code[0].text)
    if value == "zeroinitializer":
        return []
    values = [item[end_of_type(item, 0) + 1 :] for item in operands(value, 0)] if value[:1] == "[" else [value]
    return [operands(item, item.find("{")) if "{" in item else [] for item in values if item != "zeroinitializer"]


def calls(symbol: Symbol, callee: str) -> Iterator[list[str]]:
    """The arguments of each call to `callee`; none where it is named but not called."""
    text = symbol.code[0].text
    for match in re.finditer(rf"@{re.escape(quote(callee))}(?![-\w$.])", text):
        yield operands(text, match.end()) if text.startswith("(", match.end()) else []
