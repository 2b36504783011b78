"""AOTriton's packs, aotriton.images/FAMILY/GROUP/KERNEL/*.aks2: one kernel's code objects, for many tunings."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator

from ...gpus.triples import AMDGPU
from ...model import LookupScope, NestedPath
from ..budget import Budget
from ..format import Container, ContainerContext, Part
from ..reader import Bytes, Stream, part_of

_HEADER, _ENTRY = 16, 20
_TOP, _TUNED_FOR = "aotriton.images", "--Arch_"


def _layout(pack: NestedPath) -> tuple[str, str]:
    """The folder of all the packs, and this one's kernel. Both are empty if it has been moved out of that folder."""
    for path in [pack.path] if pack.parts else [pack.path, os.path.abspath(pack.path)]:
        if (names := path.split("/"))[-5:-4] == [_TOP]:
            return "/".join(names[:-4]), names[-2]
    return "", ""


def _entries(data: Bytes, budget: Budget) -> Iterator[Part]:
    from ..packages.stream import opened

    size, count, start = data.unpack("III", 4, "the pack's header")
    budget.count(data, count)
    with opened(io.BufferedReader(Stream(data.rest(_HEADER))), data.origin) as stream:
        contents = budget.extract(data, stream, size)
    at, kernel = 0, _layout(data.origin)[1]
    for _ in range(count):
        offset, length, name_size = contents.unpack("8xIII", at, "an entry of the directory")
        name = contents.slice(at + _ENTRY, name_size, "an entry's name").string(0, "an entry's name")
        at += _ENTRY + name_size
        _, is_tritons, arch = name.rpartition(_TUNED_FOR)
        if length:  # The library takes an empty entry to mean that there is no such tuning (packed_kernel.cc).
            image = part_of(contents, start + offset, length, "a code object")
            kernels = (kernel,) if kernel and is_tritons else ()
            yield Part(name, image, AMDGPU, arch if is_tritons else "", "hip", kernels=kernels)


def _inside(data: Bytes, place: ContainerContext) -> ContainerContext:
    top = _layout(data.origin)[0]
    return (place.scoped(LookupScope(data.origin.with_path(top), "index")) if top else place).as_linked()


CONTAINER = Container(lambda data: data.starts_with(b"AKS2"), _entries, _inside)
