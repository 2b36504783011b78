"""The sections of an ELF file that hold device code."""

from __future__ import annotations

from collections.abc import Iterator

from . import bundle, elf
from .budget import Budget
from .format import Container, Part, Place
from .reader import Bytes, part_of

DEVICE_SECTIONS = (".hip_fatbin", ".nv_fatbin", "__nv_relfatbin", ".llvm.offloading")
_IR_SECTIONS = (".llvmbc", ".llvm.lto")
_BUNDLE_SECTION = bundle.MAGIC.decode()


def is_sycl_image_section(section: elf.Section) -> bool:
    """Such a section is named like a bundle entry, but it is loaded, and a SYCL descriptor says what is in it."""
    return section.name.startswith(_BUNDLE_SECTION + "sycl-") and bool(section.sh_flags & elf.SHF_ALLOC)


def sections(data: Bytes, budget: Budget) -> Iterator[Part]:
    file = elf.Elf(data)
    entries = []
    for section in file.sections:
        if section.name.startswith(_BUNDLE_SECTION) and not is_sycl_image_section(section):
            contents = part_of(data, section.sh_offset, section.sh_size, "the image")
            entries.append(bundle.labelled(section.name.removeprefix(_BUNDLE_SECTION), contents))
        elif section.sh_size and section.name in DEVICE_SECTIONS + _IR_SECTIONS:
            if section.sh_type == elf.SHT_NOBITS:
                raise data.error(f"{section.name} has no contents here, as in a file of debug symbols")
            yield Part(section.name, file.contents(section), kind="section")
    # The host's entry is a placeholder: the host code is this object itself.
    yield from (part._replace(driver="bundler") for part in entries if not part.is_host)


def _inside(data: Bytes, place: Place) -> Place:
    return place.as_scope() if elf.header(data).e_type == elf.ET_REL else place.as_scope().as_linked()


CONTAINER = Container(lambda data: data.starts_with(elf.MAGIC), sections, _inside, is_code=True)
