"""Picks the reader for a piece of finished code."""

from __future__ import annotations

from ..containers import elf
from ..containers.unpack import Payload
from . import amdgpu, cpu, nvidia
from .image import NativeImage

_READERS = {elf.EM_AMDGPU: amdgpu.read, elf.EM_CUDA: nvidia.read_cubin}


def read_native(payload: Payload) -> NativeImage:
    if payload.format == "ptx":
        image = nvidia.read_ptx(payload.data)
    else:
        file = elf.Elf(payload.data)
        image = _READERS.get(file.e_machine, cpu.read)(file)
    # The runtime picks an image by its container's label.
    image.triple = payload.place.triple or image.triple
    image.arch = payload.place.arch or image.arch
    return image
