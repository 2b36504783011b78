"""The `internalize` command as a process: how it starts and ends. None of this is done to a caller of the library."""

from __future__ import annotations

import gc
import os
import sys
from typing import NoReturn

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def console() -> NoReturn:
    """It skips the interpreter's teardown, which only frees memory, slowly."""
    # The model is millions of long-lived tuples, and scanning them for cycles would cost a third of the time.
    gc.disable()
    _reuse_freed_memory()
    # A worker's pipe must not get the number of a closed stream.
    while (spare := os.open(os.devnull, os.O_RDONLY)) < 3:
        pass
    os.close(spare)
    from .main import COULD_NOT_CHECK, main

    try:
        code = main()
    except SystemExit as exit:  # From argparse, after help or a usage error.
        code = int(exit.code or 0)
    try:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
    except BrokenPipeError:
        pass
    except OSError:
        code = COULD_NOT_CHECK
    os._exit(code)


def _reuse_freed_memory() -> None:
    """glibc hands a large block back to the system when it is freed, so every image would fault in new pages."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)
