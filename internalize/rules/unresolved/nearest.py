"""For a missing name, the device's nearest one and how the two differ."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Literal, NamedTuple

from ...base.names import ABI_TAG, base_name, demangle, stable, untagged, without_unit_suffix

_NEIGHBOURS = 2
_CLOSE_ENOUGH = 0.8
_LONGEST_COMPARED = 200


Difference = Literal["suffix", "one-suffix", "build", "abi-tag", "parameters", "linkage", "spelling"]


class Near(NamedTuple):
    name: str
    kind: Difference
    difference: str


_KEYS: dict[Difference, Callable[[str], str]] = {
    "suffix": without_unit_suffix,
    "build": stable,
    "abi-tag": untagged,
    "parameters": base_name,
}


class NameIndex:
    """Each look-up is a few hash probes and two binary searches, however many names there are."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = sorted(set(names))
        self._tables: dict[str, dict[str, str]] = {}

    @cached_property
    def _reversed(self) -> list[str]:
        return sorted(name[::-1] for name in self._names)

    def nearest(self, wanted: str) -> Near | None:
        for kind, key in _KEYS.items():
            if kind not in self._tables:
                self._tables[kind] = {key(name): name for name in reversed(self._names)}
            found = self._tables[kind].get(key(wanted))
            if found and found != wanted:
                return _describe(wanted, found, kind)
        # A typing mistake leaves the start or the end of a name intact, so the right name sorts close by,
        # either forwards or backwards.
        candidates = {*_around(self._names, wanted), *(name[::-1] for name in _around(self._reversed, wanted[::-1]))}
        score, found = max(((_similarity(wanted, name), name) for name in candidates - {wanted}), default=(0, ""))
        return Near(found, "spelling", "the spelling differs") if score >= _CLOSE_ENOUGH else None


def _around(names: list[str], wanted: str) -> list[str]:
    at = bisect_left(names, wanted)
    return names[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS]


def _shared_start(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(first), len(second)))


def _similarity(first: str, second: str) -> float:
    from difflib import SequenceMatcher

    head = _shared_start(first, second)
    tail = _shared_start(first[head:][::-1], second[head:][::-1])
    a, b = (name[head : len(name) - tail][:_LONGEST_COMPARED] for name in (first, second))
    common = sum(block.size for block in SequenceMatcher(None, a, b).get_matching_blocks())
    return 2 * (head + tail + common) / (len(first) + len(second))


def _describe(wanted: str, found: str, kind: Difference) -> Near:
    host, device = demangle(wanted), demangle(found)
    if kind == "suffix" and without_unit_suffix(wanted) in (wanted, found):
        side = "device" if without_unit_suffix(wanted) == wanted else "host"
        return Near(found, "one-suffix", f"only the {side}'s name has the per-unit suffix of a local symbol")
    if kind == "suffix":
        return Near(found, kind, "only the per-unit suffix differs")
    if kind == "build":
        return Near(found, kind, "only the file id, line number or per-unit hash differs")
    if (host == wanted) != (device == found):
        return Near(found, "linkage", f"only the {'device' if host == wanted else 'host'}'s name is mangled as C++")
    if re.findall(ABI_TAG, host) != re.findall(ABI_TAG, device):
        return Near(found, "abi-tag", f"an ABI tag differs: the host has {host}, the device {device}")
    if host == device:
        return Near(found, "parameters", f"both mean {host}, but a parameter type's mangling or the linkage differs")
    return Near(found, "parameters", f"a parameter type's mangling differs: the host has {host}, the device {device}")
