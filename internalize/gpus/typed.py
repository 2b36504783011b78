"""Targets as people and build tools write them."""

from __future__ import annotations

import re

from .processors import BY_ID, is_intel

_TYPED_SM = re.compile(r"(?:sm_?|(compute)_?)?(\d{1,2})\.?(\d[af]?)(?:\+ptx|-real|-virtual)?")
_TRIPLE_PREFIX = re.compile(r".*?(?:amdhsa|nvidia-cuda)-(?:unknown)?-?|\A(?:amd|nvidia|intel)_gpu_")
_SUBARCHITECTURE = re.compile(r"amdgpu(\d+)\.(\w+)")


def as_typed(text: str) -> list[str]:
    """The targets in a list as CMake, PyTorch or a log spells them: `GFX90A;gfx1100`, `80-real`, `8.0 9.0+PTX`."""
    targets = []
    for word in re.split(r"[,;\s]+", text.lower()):
        word = _TRIPLE_PREFIX.sub("", word, count=1)
        if sm := _TYPED_SM.fullmatch(word):
            word = f"{sm[1] or 'sm'}_{sm[2]}{sm[3]}"
        if is_intel(intel := re.sub(r"(?<=\d)_(?=\d)", ".", word.replace("-", "_"))):
            word = BY_ID.get(intel, intel)
        if word:
            targets.append(_SUBARCHITECTURE.sub(r"gfx\1\2", word))
    return targets
