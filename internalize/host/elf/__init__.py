"""Host code in ELF: an object, a shared library or an executable, stripped or not."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ...containers import elf
from ...containers.budget import Budget
from ...containers.elf_sections import is_sycl_image_section
from ...containers.format import Part, Place
from ...containers.reader import Bytes
from ...errors import InputError, attempt
from ...passes.archives import LinkInput
from ..format import HostCode, HostFormat
from .lookups import host_lookups


def read(data: Bytes, place: Place) -> HostCode:
    file = elf.Elf(data)
    host = HostCode(
        place,
        table=_symbol_table(file, lazy=bool(place.member)) if file.e_type == elf.ET_REL else None,
        has_debug_info=any(section.name == ".debug_info" for section in file.sections),
    )
    found = attempt(data.origin, lambda: host_lookups(file))
    if isinstance(found, InputError):
        return replace(host, problems=(found,))
    if found:
        host = replace(
            host,
            offloads=True,
            needs=tuple(found.needs),
            problems=tuple(found.problems),
            unpaired=found.unpaired,
            descriptors=tuple(found.sycl_descriptors),
        )
    if not host.descriptors and any(map(is_sycl_image_section, file.sections)):
        error = data.error("it holds SYCL images, but their descriptor cannot be found")
        return replace(host, problems=(*host.problems, error))
    return host


def _symbol_table(file: elf.Elf, *, lazy: bool) -> LinkInput:
    symbols = [s for table in file.of_type(elf.SHT_SYMTAB) for s in file.symbols(table) if s.binding != elf.STB_LOCAL]
    return LinkInput(
        [s.name for s in symbols if s.st_shndx != elf.SHN_UNDEF],
        [s.name for s in symbols if s.st_shndx == elf.SHN_UNDEF and s.binding != elf.STB_WEAK],
        lazy,
    )


def _images(data: Bytes, host: HostCode, budget: Budget) -> Iterable[Part]:
    if not host.descriptors:
        return ()
    from .. import sycl

    return sycl.images(elf.Elf(data), host.descriptors, budget)


HOST = HostFormat(lambda data, _: data.starts_with(elf.MAGIC), read, _images)
