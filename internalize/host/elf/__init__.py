"""Host code in ELF: an object, a shared library or an executable, stripped or not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...containers import elf, embedded
from ...containers.budget import Budget
from ...containers.elf_sections import holds_device_code, is_sycl_image_section
from ...containers.format import Part, Place
from ...containers.reader import Bytes
from ...errors import InputError, attempt
from ...passes.archives import LinkInput
from ..format import HostCode, HostFormat
from . import dynamic
from .lookups import with_lookups


def read(data: Bytes, place: Place) -> HostCode:
    file = elf.Elf(data)
    if file.e_machine not in elf.CPU_MACHINES:
        raise data.error(f"it is for ELF machine {file.e_machine}, which is neither a known CPU nor a known GPU")
    is_linked = file.e_type != elf.ET_REL
    layout = hash(tuple((s.name, s.sh_addr, s.sh_size) for s in file.sections if s.sh_flags & elf.SHF_ALLOC))
    if file.is_debug_file:
        return HostCode(place, is_debug_file=any(map(holds_device_code, file.sections)), layout=layout)
    host = HostCode(
        place,
        table=None if is_linked else _symbol_table(file, lazy=bool(place.member)),
        has_debug_info=any(section.name == ".debug_info" for section in file.sections),
        is_linked=is_linked,
        layout=layout,
        dynamic=dynamic.read(file) if is_linked else None,
    )
    found = attempt(data.origin, lambda: with_lookups(host, file))
    if isinstance(found, InputError):
        return replace(host, problems=(found,))
    if not found.descriptors and any(map(is_sycl_image_section, file.sections)):
        error = data.error("it holds SYCL images, but their descriptor cannot be found")
        return replace(found, problems=(*found.problems, error))
    return found


def _symbol_table(file: elf.Elf, *, lazy: bool) -> LinkInput:
    symbols = [s for table in file.of_type(elf.SHT_SYMTAB) for s in file.symbols(table) if s.binding != elf.STB_LOCAL]
    return LinkInput(
        [s.name for s in symbols if s.st_shndx != elf.SHN_UNDEF],
        [s.name for s in symbols if s.st_shndx == elf.SHN_UNDEF and s.binding != elf.STB_WEAK],
        lazy,
    )


def _images(data: Bytes, host: HostCode, budget: Budget) -> Iterator[Part]:
    file = elf.Elf(data)
    skipped = []
    if host.descriptors:
        from .. import sycl

        for part in sycl.images(file, host.descriptors, budget):
            yield part
            if isinstance(part.data, Bytes):
                skipped.append((part.data.start - data.start, part.data.start - data.start + part.data.size))
    stored = [section for section in file.sections if section.sh_type != elf.SHT_NOBITS and section.sh_size]
    # An empty range at the start of a data section ends the search before it, so that each find has its name.
    skipped += ((s.sh_offset, s.sh_offset + (0 if _is_data(s) else s.sh_size)) for s in stored)

    def name_at(offset: int) -> tuple[str, int]:
        inside = (s for s in stored if s.sh_offset <= offset < s.sh_offset + s.sh_size)
        return next(((section.name, section.sh_offset) for section in inside), ("", 0))

    yield from embedded.around(data, skipped, name_at)


def _is_data(section: elf.Section) -> bool:
    is_table = section.name.startswith((".debug_", ".zdebug_", ".eh_frame", ".gcc_except_table"))
    is_plain = section.sh_type == elf.SHT_PROGBITS and not section.sh_flags & elf.SHF_EXECINSTR
    return is_plain and not is_table and not holds_device_code(section)


HOST = HostFormat(lambda data, _: data.starts_with(elf.MAGIC), read, _images)
