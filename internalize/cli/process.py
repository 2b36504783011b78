"""The `internalize` command as a process: how it starts and ends. None of this is done to a caller of the library."""

from __future__ import annotations

import gc
import os
import sys
from typing import NoReturn

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4
_MADV_HUGEPAGE = 14
_HUGE, _KEPT = 64 << 20, 256 << 20


def console() -> NoReturn:
    """It skips the interpreter's teardown, which only frees memory, slowly."""
    # The model is millions of long-lived tuples, and scanning them for cycles would cost a third of the time.
    gc.disable()
    _avoid_page_faults()
    # A worker's pipe must not get the number of a closed stream.
    while (spare := os.open(os.devnull, os.O_RDONLY)) < 3:
        pass
    os.close(spare)
    if sys.stdout:  # Under PYTHONUNBUFFERED, a write that is cut short would be no error.
        sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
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


def _avoid_page_faults() -> None:
    """Keeps large blocks in the heap, so that each image reuses the last one's pages, and asks for huge pages there."""
    import ctypes

    libc = ctypes.CDLL(None)
    if hasattr(libc, "gnu_get_libc_version"):
        for option, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, _KEPT), (_M_TOP_PAD, _HUGE)):
            libc.mallopt(option, value)
        libc.malloc.restype = ctypes.c_void_p
        start = libc.malloc(1 << 20) or 0  # This makes the heap grow by its padding, which takes no memory yet.
        libc.mallopt(_M_TOP_PAD, 1 << 20)
        libc.madvise(ctypes.c_void_p(start & -(1 << 16)), _HUGE, _MADV_HUGEPAGE)
