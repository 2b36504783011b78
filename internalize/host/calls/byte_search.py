"""Searches machine code for the bytes of instructions that refer to given addresses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Set

from ...containers.reader import Bytes, occurrences

_WINDOW = 1 << 22
OVERLAP = 8
"""Of two windows on code, so that what is searched for is whole in one of them."""


def pc_relative(
    code: Bytes, base: int, targets: Set[int], shift: int, endings: Callable[[int], Iterable[bytes]]
) -> Iterator[tuple[int, memoryview, list[int]]]:
    """Finds each 32-bit word that may hold the distance to one of `targets`. Some come twice.

    Yields the address of a piece of the code, the piece, and where the last two bytes of such words are in it.

    The distance without its low `shift` bits stays the same over a long stretch of code. `endings` turns that
    into what the word's last two bytes can be, so a plain search finds every candidate in the stretch.
    """
    ranges = _clusters(targets, 1 << shift)
    for start, piece in code.windows(_WINDOW, OVERLAP) if ranges else ():
        here = base + start
        for low, high in ranges:
            for steps in range(low - here - len(piece) >> shift, (high - here >> shift) + 1):
                at, stop = max(low - here - (steps + 1 << shift) - 4, 2), high - here - (steps << shift) + 4
                for ending in endings(steps) if at < stop else ():
                    yield here, piece, occurrences(piece, ending, at, stop)


def _clusters(addresses: Iterable[int], width: int) -> list[tuple[int, int]]:
    """Ranges that cover the addresses. Those that are close together, as in a PLT, then share one search."""
    ranges: list[tuple[int, int]] = []
    for address in sorted(addresses):
        if ranges and address - ranges[-1][1] <= width:
            ranges[-1] = (ranges[-1][0], address)
        else:
            ranges.append((address, address))
    return ranges
