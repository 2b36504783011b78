"""What -v shows. It goes to the logger `internalize`, at the level INFO."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

NAME, _INFO = "internalize", 20


def is_on() -> bool:
    """Importing `logging` would add a twentieth to a small check, and whoever listens has imported it."""
    return "logging" in sys.modules and bool(sys.modules["logging"].getLogger(NAME).isEnabledFor(_INFO))


def info(message: str) -> None:
    if is_on():
        sys.modules["logging"].getLogger(NAME).info("%s", message)


@contextmanager
def step(name: str) -> Iterator[None]:
    start = time.monotonic()
    yield
    info(f"{name} took {time.monotonic() - start:.2f} s")
