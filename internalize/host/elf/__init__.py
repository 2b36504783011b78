"""Host code in ELF: an object, a shared library or an executable, stripped or not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...containers.budget import Budget
from ...containers.format import ContainerContext, Part
from ...containers.objects import elf
from ...containers.objects.elf_sections import stored
from ...containers.objects.elf_symbols import symbol_tables, symbols_in
from ...containers.reader import Bytes
from ...errors import InputError, attempt
from ...passes.archives import LinkInput
from .. import images
from ..entries import BY_STRING
from ..format import HostCode, HostFormat


def read(data: Bytes, place: ContainerContext) -> HostCode:
    from . import dynamic  # Every file meets this module, and a check of IR needs no more of it.
    from .lookups import with_lookups

    file = elf.Elf(data)
    if file.e_machine not in elf.CPU_MACHINES:
        raise data.error(f"it is for ELF machine {file.e_machine}, which is neither a known CPU nor a known GPU")
    is_linked = file.e_type != elf.ET_REL
    layout = hash(tuple((s.name, s.sh_addr, s.sh_size) for s in file.sections if s.sh_flags & elf.SHF_ALLOC))
    if file.is_debug_file:
        return HostCode(place, is_debug_file=any(s.holds_device_code for s in stored(file)), layout=layout)
    host = HostCode(
        place,
        table=None if is_linked else _symbol_table(file, lazy=bool(place.member)),
        has_debug_info=any(section.name == ".debug_info" for section in file.sections),
        is_linked=is_linked,
        layout=layout,
        dynamic=dynamic.read(file) if is_linked else None,
        by_string=_by_string(file, elf.SHT_DYNSYM if is_linked else elf.SHT_SYMTAB),
    )
    found = attempt(data.origin, lambda: with_lookups(host, file))
    if isinstance(found, InputError):
        return replace(host, problems=(found,))
    if _uses_gcc_offloading(file):
        cause = "it uses GCC's offloading, which pairs host and device by position and not by name, and is not checked"
        return replace(found, problems=(*found.problems, data.error(cause)))
    return images.with_sycl_accounted_for(found, stored(file))


def _uses_gcc_offloading(file: elf.Elf) -> bool:
    """--gc-sections can empty its tables, and the image is still registered."""
    if any(section.name.startswith(".gnu.offload_") and section.sh_size for section in file.sections):
        return True
    symbols = (s for table in symbol_tables(file, elf.SHT_DYNSYM) for s in table.named("GOMP_offload_register"))
    return any(symbol.st_shndx == elf.SHN_UNDEF for symbol in symbols)


def _by_string(file: elf.Elf, kind: int) -> tuple[str, ...]:
    symbols = (symbol for table in symbol_tables(file, kind) for symbol in table.named(*BY_STRING))
    return tuple(sorted({s.name for s in symbols if s.st_shndx == elf.SHN_UNDEF}.intersection(BY_STRING)))


def _symbol_table(file: elf.Elf, *, lazy: bool) -> LinkInput:
    symbols = [s for s in symbols_in(file, elf.SHT_SYMTAB) if s.binding != elf.STB_LOCAL]
    return LinkInput(
        [s.name for s in symbols if s.st_shndx != elf.SHN_UNDEF],
        [s.name for s in symbols if s.st_shndx == elf.SHN_UNDEF and s.binding != elf.STB_WEAK],
        lazy,
    )


def _images(data: Bytes, host: HostCode, budget: Budget) -> Iterator[Part]:
    from .memory import ElfMemory

    file = elf.Elf(data)
    if host.problems and _uses_gcc_offloading(file):  # Its modules make sense only once libgomp has linked them.
        return iter(())
    return images.find(data, stored(file), host, lambda: ElfMemory(file), budget)


HOST = HostFormat(lambda data, _: data.starts_with(elf.MAGIC), read, _images)
