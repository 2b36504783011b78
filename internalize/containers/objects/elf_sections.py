"""An ELF file as a container of device code."""

from __future__ import annotations

from collections.abc import Iterator

from ..budget import Budget
from ..format import Container, ContainerContext, Part
from ..reader import Bytes
from . import elf, sections
from .sections import Stored

_TABLES = (".debug_", ".zdebug_", ".eh_frame", ".gcc_except_table")


def stored(file: elf.Elf) -> list[Stored]:
    def is_data(s: elf.Section) -> bool:
        return s.sh_type == elf.SHT_PROGBITS and not s.sh_flags & elf.SHF_EXECINSTR and not s.name.startswith(_TABLES)

    return [
        Stored(
            s.name, s.sh_offset, s.sh_size, bool(s.sh_flags & elf.SHF_ALLOC), is_data(s), s.sh_type != elf.SHT_NOBITS
        )
        for s in file.sections
        if s.sh_size and s.number
    ]


def _parts(data: Bytes, budget: Budget) -> Iterator[Part]:
    if elf.header(data).e_machine in (elf.EM_CUDA, elf.EM_INTELGT):
        return  # These embed nothing, and have thousands of sections.
    file = elf.Elf(data)
    if not file.is_debug_file:
        yield from sections.parts(data, stored(file), is_object=file.e_type == elf.ET_REL)


def _inside(data: Bytes, place: ContainerContext) -> ContainerContext:
    return place.as_scope() if elf.header(data).e_type == elf.ET_REL else place.as_scope().as_linked()


CONTAINER = Container(lambda data: data.starts_with(elf.MAGIC), _parts, _inside, is_code=True)
