"""A Windows program, library or object as a container of device code."""

from __future__ import annotations

from collections.abc import Iterator

from ..budget import Budget
from ..format import Container, ContainerContext, Part
from ..reader import Bytes
from . import coff, sections
from .sections import Stored

_TABLES = (".pdata", ".xdata", ".reloc", ".debug")


def stored(file: coff.Coff) -> list[Stored]:
    return [
        Stored(s.name, s.offset, s.size, s.is_loaded, not s.is_code and not s.name.startswith(_TABLES))
        for s in file.sections
        if s.size
    ]


def recognise(data: Bytes) -> bool:
    return coff.is_image(data) or coff.is_object(data) or coff.is_import(data)


def _parts(data: Bytes, budget: Budget) -> Iterator[Part]:
    if not coff.is_import(data):
        file = coff.Coff(data)
        yield from sections.parts(data, stored(file), is_object=file.is_object)


def _inside(data: Bytes, place: ContainerContext) -> ContainerContext:
    return place.as_scope().as_linked() if coff.is_image(data) else place.as_scope()


CONTAINER = Container(recognise, _parts, _inside, is_code=True)
