"""Lets threads take turns in this package, so that a fork never happens in the middle of another thread's work.

A forked worker has one thread. If another had been importing a module or calling llvmlite, its lock would stay held
in the worker for good. A thread gives up its turn while it waits for its workers, so those still run side by side.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_thread = threading.local()


@contextmanager
def turn() -> Iterator[None]:
    if getattr(_thread, "has_turn", False):  # A plugin or a progress callback has called back in.
        yield
        return
    with _lock:
        _thread.has_turn = True
        try:
            yield
        finally:
            _thread.has_turn = False


@contextmanager
def waiting() -> Iterator[None]:
    if not getattr(_thread, "has_turn", False):
        yield
        return
    _lock.release()
    try:
        yield
    finally:
        _lock.acquire()
