"""intel/llvm's SYCL descriptors, which tell the runtime where the images in a host binary are.

Layout: sycl/source/detail/compiler.hpp.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..containers.budget import Budget
from ..containers.format import Part
from ..containers.offload import offload_binary
from ..containers.offload.sycl_table import BYTE_ARRAY, Properties, byte_array, image_part
from .memory import HostMemory

_TRIPLES = {"amdgcn": "amdgcn-amd-amdhsa", "nvptx64": "nvptx64-nvidia-cuda"}
# By version: the size of an image's record, and the offset of its image pointer.
_IMAGE_LAYOUTS = {1: (96, 48), 2: (96, 48), 3: (80, 32)}
_NEW_ENTRY = (0, 1, 8, 0)


def images(memory: HostMemory, descriptors: Iterable[int], budget: Budget) -> Iterator[Part]:
    for descriptor in descriptors:
        # Upstream LLVM passes an OffloadBinary in .llvm.offloading, which is read with that section.
        if not memory.at(descriptor, "the SYCL descriptor").starts_with(offload_binary.MAGIC):
            yield from _registered(memory, descriptor, budget)


def _registered(memory: HostMemory, descriptor: int, budget: Budget) -> Iterator[Part]:
    """The images that one call to __sycl_register_lib registers."""
    data = memory.data
    version, count = memory.at(descriptor, "the SYCL descriptor").unpack("HH", 0, "the SYCL descriptor")
    if version != 1:
        raise data.error(f"SYCL descriptor of unknown version {version}")
    record = memory.pointer(descriptor + 8, "the SYCL descriptor")
    for _ in range(count):
        budget.count(data)
        [version] = memory.at(record, "a SYCL image").unpack("H", 0, "a SYCL image")
        if version not in _IMAGE_LAYOUTS:
            raise data.error(f"SYCL image of unknown version {version}")
        size, first = _IMAGE_LAYOUTS[version]
        target = memory.string(memory.pointer(record + 8, "a SYCL image"), "a SYCL target")
        begin, end, *tables = (memory.pointer(record + at, "a SYCL image") for at in range(first, size, 8))
        kernels = list(_entries(memory, tables[0], tables[1], budget))
        properties = _property_sets(memory, tables[2], tables[3], budget)
        triple = _TRIPLES.get(target.removeprefix("llvm_"), "")
        yield image_part(f"sycl-{target}", memory.span(begin, end, "a SYCL image"), triple, kernels, properties)
        record += size


def _entries(memory: HostMemory, at: int, end: int, budget: Budget) -> Iterator[str]:
    while at < end:
        budget.count(memory.data)
        is_new = memory.at(at, "a SYCL entry").unpack("QHHI", 0, "a SYCL entry") == _NEW_ENTRY
        yield memory.string(memory.pointer(at + (24 if is_new else 8), "a SYCL entry"), "a kernel's name")
        at += 56 if is_new else 32


def _property_sets(memory: HostMemory, begin: int, end: int, budget: Budget) -> Properties:
    sets: Properties = {}
    for record in range(begin, end, 24):
        budget.count(memory.data)
        name, first, last = (memory.pointer(record + at, "a property set") for at in (0, 8, 16))
        properties = sets.setdefault(memory.string(name, "a property set's name"), {})
        for at in range(first, last, 32):
            budget.count(memory.data)
            kind, size = memory.at(at, "a property").unpack("I4xQ", 16, "a property")
            value = b""
            if kind == BYTE_ARRAY:
                address = memory.pointer(at + 8, "a property")
                value = byte_array(memory.span(address, address + size, "a property's value"))
            properties[memory.string(memory.pointer(at, "a property"), "a property's name")] = value
    return sets
