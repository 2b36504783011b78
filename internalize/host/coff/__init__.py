"""Host code for Windows on x86-64: a program, a DLL or an object."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...containers.budget import Budget
from ...containers.format import ContainerContext, Part
from ...containers.objects import coff
from ...containers.objects.coff_sections import recognise, stored
from ...containers.reader import Bytes
from ...errors import InputError, attempt
from ...passes.archives import LinkInput
from .. import images
from ..entries import BY_STRING, ENTRY_SECTION
from ..format import HostCode, HostFormat, Launch
from ..tables import is_table, with_tables


def read(data: Bytes, place: ContainerContext) -> HostCode:
    if coff.is_import(data):
        return HostCode(place)
    file = coff.Coff(data)
    table = None
    if file.is_object:
        symbols = [symbol for symbol in file.symbols.values() if symbol.is_external]
        defined, undefined = [s.name for s in symbols if s.section], [s.name for s in symbols if not s.section]
        table = LinkInput(defined, undefined, bool(place.member))
    host, sections = HostCode(place, table=table, is_linked=not file.is_object), stored(file)
    names = table.undefined if table else file.imports.values()
    host = replace(host, by_string=tuple(sorted({n.removeprefix("__imp_") for n in names}.intersection(BY_STRING))))
    if not any(is_table(section.name) or section.holds_device_code for section in sections):
        return host
    found = attempt(data.origin, lambda: _with_lookups(host, file))
    if isinstance(found, InputError):
        return replace(host, problems=(found,))
    return images.with_sycl_accounted_for(found, sections)


def _with_lookups(host: HostCode, file: coff.Coff) -> HostCode:
    from ..calls.launches import unregistered_launches
    from ..calls.registrations import is_runtime_function, with_registrations
    from ..calls.search import search
    from .memory import CoffMemory
    from .space import CoffSpace

    memory = CoffMemory(file)
    space = CoffSpace(memory)
    has_table = any(ENTRY_SECTION.fullmatch(section.name) for section in file.sections)
    host = with_tables(host, memory, memory.tables)
    mentions = search(space, space.functions)
    host = with_registrations(host, space, mentions.only(is_runtime_function), space.imported, has_table=has_table)
    found = {} if host.problems else unregistered_launches(host, space, mentions)
    launches = (Launch(f"the function at {start:#x}", by_nvcc=not kernel) for start, kernel in sorted(found.items()))
    return replace(host, unregistered=tuple(launches))


def _images(data: Bytes, host: HostCode, budget: Budget) -> Iterator[Part]:
    from .memory import CoffMemory

    if not coff.is_import(data):
        file = coff.Coff(data)
        yield from images.find(data, stored(file), host, lambda: CoffMemory(file), budget)


HOST = HostFormat(lambda data, _: recognise(data), read, _images)
