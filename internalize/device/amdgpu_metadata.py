"""The kernels in an AMDGPU code object's metadata note, which is MessagePack since code object version 3."""

from __future__ import annotations

import sys
from itertools import repeat

import msgpack
import stringzilla

from ..base.names import decode
from ..base.recent import Recent
from ..containers.objects.elf import Elf
from ..containers.reader import occurrences

_NOTE = (b"AMDGPU", 32)  # NT_AMDGPU_METADATA
_NAME_KEY, _SYMBOL_KEY = msgpack.packb(".name"), msgpack.packb(".symbol")
_FAULTS = (ValueError, TypeError, KeyError, AttributeError, msgpack.UnpackException)
_RECENT = Recent[tuple[dict[str, str], list[bytes]]]()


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
    keys, find, skip = occurrences(note, _SYMBOL_KEY), stringzilla.find, len(_SYMBOL_KEY)
    symbols = [note[at + skip : find(note, b".kd", at) + 3] for at in keys]
    try:
        kernels, entries = _RECENT.get(symbols, lambda: _named_alike(symbols))
    except _FAULTS:
        return None
    return None if -1 in map(stringzilla.rfind, repeat(note), entries, [0, *keys], keys) else kernels


def _named_alike(symbols: list[bytes]) -> tuple[dict[str, str], list[bytes]]:
    """The kernels, if each has its symbol's name, and the packed `.name` entry that would say so."""
    names = [sys.intern(msgpack.unpackb(symbol).removesuffix(".kd")) for symbol in symbols]
    pack = msgpack.Packer().pack
    return dict(zip(names, names, strict=True)), [_NAME_KEY + pack(name) for name in names]
