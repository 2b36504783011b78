"""The JSON that Triton writes beside each kernel that it compiles, in its cache or ahead of time."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from glob import escape
from io import BufferedReader

from ..base.textio import as_text, text_of
from .format import Index, Lookup

_CODE = {"hip": "hsaco", "cuda": "cubin"}


def _recognise(path: str, head: bytes) -> bool:
    text = text_of(head) if path.endswith(".json") else ""
    is_tritons = '"num_warps"' in text or '"triton_version"' in text or '"warp_size"' in text
    return (
        is_tritons and '"target"' in text and any(f'"{backend}"' in text for backend in _CODE) and '"backend"' in text
    )


def _read(path: str, file: BufferedReader) -> Iterator[Lookup]:
    match json.load(as_text(file)):
        case {"name": str(name), "target": {"backend": "hip" | "cuda" as backend, "arch": arch}}:
            stem, gpu = os.path.basename(path).removesuffix(".json"), f"sm_{arch}" if backend == "cuda" else str(arch)
            yield Lookup(
                names=[name],
                files=[f"{escape(stem)}.{_CODE[backend]}"],
                gpu=gpu,
                unused=[f"{stem}.llir", f"{stem}.ptx"],
            )


INDEX = Index(recognise=_recognise, read=_read, depth=1)
