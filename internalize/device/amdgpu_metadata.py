"""The kernels in an AMDGPU code object's metadata note, which is MessagePack since code object version 3."""

from __future__ import annotations

import sys

import msgpack

from ..base.names import decode
from ..containers.objects.elf import Elf

_NOTE = (b"AMDGPU", 32)  # NT_AMDGPU_METADATA
_NAME_KEY, _SYMBOL_KEY = msgpack.packb(".name"), msgpack.packb(".symbol")
_FAULTS = (ValueError, TypeError, KeyError, AttributeError, msgpack.UnpackException)


def listed_kernels(file: Elf) -> dict[str, str] | None:
    """For each kernel's name, its descriptor's name without `.kd`. None if there is no note."""
    notes = [contents for owner, kind, contents in file.notes() if (owner, kind) == _NOTE]
    kernels: dict[str, str] = {}
    for note in notes:
        try:
            kernels |= as_llvm_writes_them(note) or parsed(note)
        except _FAULTS as error:
            raise file.data.error(f"damaged: its metadata note cannot be read: {error}") from None
    return kernels if notes else None


def parsed(note: bytes) -> dict[str, str]:
    kernels = msgpack.unpackb(note, raw=True, strict_map_key=False).get(b"amdhsa.kernels", ())
    return {decode(kernel[b".name"]): decode(kernel[b".symbol"]).removesuffix(".kd") for kernel in kernels}


def as_llvm_writes_them(note: bytes) -> dict[str, str] | None:
    """Unpacks the names alone, since the arguments take ten times as long. None if the note is at all unusual.

    LLVM sorts the keys, so each kernel's `.name: K` comes somewhere before its `.symbol: K.kd`.
    """
    pieces = note.split(_SYMBOL_KEY)
    unpacker = msgpack.Unpacker(max_buffer_size=0)
    unpacker.feed(b"".join([piece[: piece.find(b".kd") + 3] for piece in pieces[1:]]))
    pack = msgpack.Packer().pack
    try:
        names = [sys.intern(symbol.removesuffix(".kd")) for symbol in unpacker]
        if -1 in [piece.rfind(_NAME_KEY + pack(name)) for name, piece in zip(names, pieces[:-1], strict=True)]:
            return None
    except _FAULTS:
        return None
    return dict(zip(names, names, strict=True))
