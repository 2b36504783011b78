"""Host code as IR: its needs, and the device code that it embeds."""

from __future__ import annotations

from collections.abc import Iterator

from ..base.names import decode
from ..containers.format import ContainerContext
from ..containers.objects.sections import DEVICE_SECTIONS
from ..containers.reader import Bytes
from ..errors import InputError
from ..ir import constants
from ..model import Module, Need, Symbol
from ..passes.archives import link_input
from . import entries
from .entries import ENTRY_SECTION, REGISTRATION, OffloadEntry
from .format import HostCode


def read(module: Module, place: ContainerContext) -> HostCode:
    found = list(_needs(module))
    return HostCode(
        place,
        offloads=bool(found),
        needs=tuple(need._replace(scope=HostCode(place).scope) for need in found if isinstance(need, Need)),
        problems=tuple(error for error in found if isinstance(error, InputError)),
        table=link_input(module, lazy=bool(place.member)),
        module=module,
        by_string=tuple(n for n in entries.BY_STRING if n in module.symbols and not module.symbols[n].defined),
    )


def embedded(module: Module, place: ContainerContext) -> Iterator[tuple[Bytes, ContainerContext]]:
    """The fat binaries in its byte arrays."""
    for symbol in filter(_is_fat_binary, module.symbols.values()):
        inner = place._replace(role="", triple="", arch="").scoped(HostCode(place).scope).enter("@" + symbol.name)
        yield Bytes(constants.byte_array(symbol) or b"", inner.origin), inner


def _is_fat_binary(symbol: Symbol) -> bool:
    return symbol.section in DEVICE_SECTIONS and symbol.defined


def offloads(module: Module) -> bool:
    return any(
        ENTRY_SECTION.fullmatch(symbol.section) or _is_fat_binary(symbol) if symbol.section else _registers(symbol)
        for symbol in module.symbols.values()
    )


def _registers(symbol: Symbol) -> bool:
    name = symbol.name
    return (
        name.startswith("__")
        and not symbol.defined
        and bool(REGISTRATION.fullmatch(name) or name in entries.REGISTER_FAT_BINARY)
    )


def _needs(module: Module) -> Iterator[Need | InputError]:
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
                    size = constants.integer("".join(arguments[entries.SIZE_ARGUMENT :][:1]))
                    yield entries.from_call(callee, name, module.name, size=size)


def _entry(module: Module, symbol: Symbol, fields: list[str]) -> OffloadEntry:
    numbers = [constants.integer(field) for field in fields]
    if len(fields) == 5:
        name, size, flags, kind = _string(module, fields[1]), numbers[2], numbers[3], 0
    elif len(fields) == 9:
        name, size, flags, kind = _string(module, fields[5]), numbers[6], numbers[3], numbers[2] or 0
    else:
        raise InputError(module.name, f"offload entry {symbol.name} has an unknown layout")
    if name is None or size is None or flags is None:
        raise InputError(module.name, f"offload entry {symbol.name} has no constant name, size or flags")
    return OffloadEntry(name, size, flags, kind)


def _string(module: Module, operand: str) -> str | None:
    data = constants.pointed_to(module, operand)
    return None if data is None else decode(data.partition(b"\0")[0])
