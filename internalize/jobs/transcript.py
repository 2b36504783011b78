"""What a job prints, in bounded memory: its start, its end, and the lines between that may be a runtime's messages."""

from __future__ import annotations

from bisect import bisect_right
from collections import deque

import stringzilla

_HEAD, _TAIL, _SMALL = 2 << 20, 8 << 20, 1 << 14
_MOST_LINES, _MOST_HITS, _LONGEST_LINE = 10_000, 16, 2000
_WORDS = (
    b"mptarget", b"HSA_STATUS", b"hip_", b"HIP error", b"hipError", b"CUDA error", b"cudaError", b"CUDA_ERROR",
    b"kernel image", b"invalid device", b"not found", b"Cannot ", b"rror",
)  # fmt: skip
"""A search for a few exact words keeps up with any job. Each has a quota, so that a common one hides no rare one."""


class Transcript:
    def __init__(self) -> None:
        self._kept: list[tuple[int, bytes]] = []
        """Runs of whole lines, each with the number of its first."""
        self._tail: deque[bytes] = deque()
        self._head_size = self._tail_size = 0
        self._line = 1
        """The number of the tail's first line."""
        self._seen: set[bytes] = set()

    def add(self, lines: bytes) -> None:
        if self._tail and len(self._tail[-1]) < _SMALL:  # A job that prints a line at a time would fill the queue.
            self._tail[-1] += lines
        else:
            self._tail.append(lines)
        self._tail_size += len(lines)
        while self._tail_size > _TAIL:
            oldest = self._tail.popleft()
            self._tail_size -= len(oldest)
            if self._head_size < _HEAD:
                self._head_size += len(oldest)
                self._kept.append((self._line, oldest))
            else:
                self._keep_messages(oldest)
            self._line += stringzilla.count(oldest, b"\n")

    def _keep_messages(self, lines: bytes) -> None:
        starts = set()
        for word in _WORDS if len(self._seen) < _MOST_LINES else _WORDS[:-1]:
            at = -1
            for _ in range(_MOST_HITS):
                if (at := stringzilla.find(lines, word, at + 1)) < 0:
                    break
                starts.add(lines.rfind(b"\n", 0, at) + 1)
        for start in sorted(starts):
            line = lines[start : min(lines.index(b"\n", start), start + _LONGEST_LINE)]
            if (key := line.translate(None, b"0123456789")) not in self._seen and len(self._seen) < 2 * _MOST_LINES:
                self._seen.add(key)
                self._kept.append((self._line + lines.count(b"\n", 0, start), line + b"\n"))

    def text(self) -> bytes:
        return b"".join((*(lines for _, lines in self._kept), *self._tail))

    def real_line(self, number: int) -> int:
        """The number in the whole output of a line of `text`."""
        firsts, reals = [1], [*(real for real, _ in self._kept), self._line]
        for _, lines in self._kept:
            firsts.append(firsts[-1] + lines.count(b"\n"))
        at = bisect_right(firsts, number) - 1
        return reals[at] + number - firsts[at]
