"""One line of progress on a terminal, once the work has taken long enough to wonder about."""

from __future__ import annotations

import os
import signal
import sys
import time
from types import FrameType

from ..base.names import printable

_DELAY, _INTERVAL = 1.0, 0.25


class Progress:
    """A timer redraws the line, so it moves even while one worker takes minutes. Threads would not survive fork."""

    def __init__(self, *, is_wanted: bool = True) -> None:
        self._enabled = is_wanted and bool(sys.stderr) and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._message = "starting"
        self._start = time.monotonic()
        self._drawn = False

    def __call__(self, message: str) -> None:
        self._message = message

    def __enter__(self) -> Progress:
        if self._enabled:
            signal.signal(signal.SIGALRM, self._draw)
            signal.setitimer(signal.ITIMER_REAL, _DELAY, _INTERVAL)
        return self

    def __exit__(self, *_: object) -> None:
        if self._enabled:
            signal.setitimer(signal.ITIMER_REAL, 0)
        if self._drawn:
            os.write(2, b"\r\x1b[K")

    def _draw(self, _number: int, _frame: FrameType | None) -> None:
        line = printable(f"[{time.monotonic() - self._start:.0f} s] {self._message}")
        width = os.get_terminal_size(2).columns or 80
        self._drawn = True
        os.write(2, f"\r{line[: width - 1]}\x1b[K".encode())
