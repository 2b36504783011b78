"""The sections of an ELF file that hold device code."""

from __future__ import annotations

from collections.abc import Iterator

from . import bundle, elf
from .budget import Budget
from .format import Container, Part, Place, Region
from .reader import Bytes, part_of

DEVICE_SECTIONS = (".hip_fatbin", ".nv_fatbin", "__nv_relfatbin", ".llvm.offloading")
_RELOCATABLE = ".llvm.offloading.relocatable"
_IR_SECTIONS = (".llvmbc", ".llvm.lto")
_BUNDLE_SECTION = bundle.MAGIC.decode()


def is_sycl_image_section(section: elf.Section) -> bool:
    """Such a section is named like a bundle entry, but it is loaded, and a SYCL descriptor says what is in it."""
    return section.name.startswith(_BUNDLE_SECTION + "sycl-") and bool(section.sh_flags & elf.SHF_ALLOC)


def holds_device_code(section: elf.Section) -> bool:
    named = section.name in (*DEVICE_SECTIONS, _RELOCATABLE, *_IR_SECTIONS) or section.name.startswith(_BUNDLE_SECTION)
    return named and section.sh_size > 0


def sections(data: Bytes, budget: Budget) -> Iterator[Part]:
    if elf.header(data).e_machine == elf.EM_CUDA:
        return  # A cubin embeds nothing, and has thousands of sections.
    file = elf.Elf(data)
    if file.is_debug_file:
        return
    regions: dict[str, Region] = {_RELOCATABLE: "relocatable"}
    if file.e_type != elf.ET_REL:
        regions["__nv_relfatbin"] = "prelink"
    entries = []
    for section in file.sections:
        if section.name.startswith(_BUNDLE_SECTION) and not is_sycl_image_section(section):
            contents = part_of(data, section.sh_offset, section.sh_size, "the image")
            entries.append(bundle.labelled(section.name.removeprefix(_BUNDLE_SECTION), contents))
        elif holds_device_code(section) and not is_sycl_image_section(section):
            if section.sh_type == elf.SHT_NOBITS:
                raise data.error(f"{section.name} has no contents here, as in a file of debug symbols")
            yield Part(section.name, file.contents(section), kind="section", region=regions.get(section.name, ""))
    # The host's entry is a placeholder: the host code is this object itself.
    yield from (part._replace(driver="bundler") for part in entries if not part.is_host)


def _inside(data: Bytes, place: Place) -> Place:
    return place.as_scope() if elf.header(data).e_type == elf.ET_REL else place.as_scope().as_linked()


CONTAINER = Container(lambda data: data.starts_with(elf.MAGIC), sections, _inside, is_code=True)
