"""The relative relocations of a linked file. A library can have a million, and a few thousand are asked for."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right

from ...containers.reader import Bytes


class RelativeRelocations:
    """Those at the start of one table, if they are in the order of their addresses, as linkers write them."""

    def __init__(self, table: Bytes, kind: int) -> None:
        words = array("Q", table.head(table.size // 24 * 24))
        infos = words[1::3]
        count = bisect_left(infos, True, key=kind.__ne__)
        self._addresses = words[: 3 * count : 3].tolist()
        self._addends = array("q", words[2 : 3 * count : 3].tobytes())
        if infos[:count] != array("Q", [kind]) * count or sorted(self._addresses) != self._addresses:
            self._addresses = []

    def __len__(self) -> int:
        return len(self._addresses)

    def between(self, first: int, last: int) -> dict[int, int]:
        """What they put at each address in this range."""
        found = slice(bisect_left(self._addresses, first), bisect_right(self._addresses, last))
        return dict(zip(self._addresses[found], self._addends[found], strict=True))
