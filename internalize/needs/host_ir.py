"""The needs in host IR."""

from __future__ import annotations

from collections.abc import Iterator

from ..errors import InputError
from ..ir import constants
from ..model import Module, Need, Symbol
from ..names import decode
from . import entries
from .entries import ENTRY_SECTION, REGISTRATION, Entry


def has_lookups(module: Module) -> bool:
    return any(
        ENTRY_SECTION.fullmatch(symbol.section) if symbol.section else _registers(symbol)
        for symbol in module.symbols.values()
    )


def _registers(symbol: Symbol) -> bool:
    name = symbol.name
    return (
        name.startswith("__")
        and not symbol.defined
        and bool(REGISTRATION.fullmatch(name) or name in entries.REGISTER_FAT_BINARY)
    )


def host_needs(module: Module) -> Iterator[Need | InputError]:
    """Each need, and an error for each look-up whose name cannot be read."""
    for symbol in module.symbols.values():
        try:
            if symbol.defined and ENTRY_SECTION.fullmatch(symbol.section):
                for fields in constants.structs(symbol):
                    if need := entries.from_entry(_entry(module, symbol, fields), symbol.section, module.name):
                        yield need
        except InputError as error:
            yield error
        for callee in filter(REGISTRATION.fullmatch, symbol.refs):
            for arguments in constants.calls(symbol, callee):
                name = _string(module, "".join(arguments[entries.NAME_ARGUMENT :][:1]))
                if name is None:
                    yield InputError(module.name, f"the name that {symbol.name} gives to {callee} is not a constant")
                else:
                    yield entries.from_call(callee, name, module.name)


def _entry(module: Module, symbol: Symbol, fields: list[str]) -> Entry:
    numbers = [constants.integer(field) for field in fields]
    if len(fields) == 5:
        name, size, flags, kind = _string(module, fields[1]), numbers[2], numbers[3], 0
    elif len(fields) == 9:
        name, size, flags, kind = _string(module, fields[5]), numbers[6], numbers[3], numbers[2] or 0
    else:
        raise InputError(module.name, f"offload entry {symbol.name} has an unknown layout")
    if name is None or size is None or flags is None:
        raise InputError(module.name, f"offload entry {symbol.name} has no constant name, size or flags")
    return Entry(name, size, flags, kind)


def _string(module: Module, operand: str) -> str | None:
    data = constants.pointed_to(module, operand)
    return None if data is None else decode(data.partition(b"\0")[0])
