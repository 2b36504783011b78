"""The sections of a host file that hold device code, by the names that they have in ELF."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..format import Driver, Part, Region
from ..offload import bundle
from ..reader import Bytes, part_of

DEVICE_SECTIONS = (".hip_fatbin", ".nv_fatbin", "__nv_relfatbin", ".llvm.offloading")
WRAPPER_SECTIONS = (".nvFatBinSegment", ".hipFatBinSegment")
KPACK_SECTION, KPACK_WRAPPER = ".rocm_kpack_ref", b"HIPK"
BUNDLE_SECTION = bundle.MAGIC.decode()
_RELOCATABLE = ".llvm.offloading.relocatable"
_NAMES = frozenset({*DEVICE_SECTIONS, _RELOCATABLE, ".llvmbc", ".llvm.lto"})


class Stored(NamedTuple):
    """A section of either format that is not empty."""

    name: str
    offset: int
    size: int
    is_loaded: bool
    is_data: bool
    """It is neither code nor one of the linker's or debugger's tables."""
    has_contents: bool = True

    @property
    def is_sycl_image(self) -> bool:
        """Such a section is named like a bundle entry, but it is loaded, and a SYCL descriptor says what is in it."""
        return self.name.startswith(BUNDLE_SECTION + "sycl-") and self.is_loaded

    @property
    def holds_device_code(self) -> bool:
        return self.name in _NAMES or self.name.startswith(BUNDLE_SECTION)


def parts(data: Bytes, sections: Iterable[Stored], *, is_object: bool) -> Iterator[Part]:
    sections = list(sections)
    regions: dict[str, Region] = {_RELOCATABLE: "relocatable", "__nv_relfatbin": "" if is_object else "prelink"}
    wrappers = (section for section in sections if section.name in WRAPPER_SECTIONS)
    is_split = any(data.read(s.offset, 4, "a fat binary's wrapper") == KPACK_WRAPPER for s in wrappers)
    entries = []
    for section in sections:
        if not section.holds_device_code or section.is_sycl_image or (is_split and section.name == ".hip_fatbin"):
            continue
        if section.name.startswith(BUNDLE_SECTION):
            contents = part_of(data, section.offset, section.size, "the image")
            entries.append(bundle.labelled(section.name.removeprefix(BUNDLE_SECTION), contents))
        elif not section.has_contents:
            raise data.error(f"{section.name} has no contents here, as in a file of debug symbols")
        else:
            whole = data.slice(section.offset, section.size, f"section {section.name}")
            driver: Driver = "nvlink" if section.name == "__nv_relfatbin" else ""
            yield Part(section.name, whole, kind="section", region=regions.get(section.name, ""), driver=driver)
    # The host's entry is a placeholder: the host code is this object itself.
    yield from (part._replace(driver="bundler") for part in entries if not part.is_host)
