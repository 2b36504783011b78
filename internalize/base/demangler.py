"""Demangles C++ names within bounds.

Each back-reference in a name can double its demangled length, so 340 characters can stand for gigabytes. LLVM's
demangler has no limit of its own. A name that could be that long goes to a worker, which has one.
"""

from __future__ import annotations

import os
import re
from functools import cache, lru_cache

from ..errors import InputError
from .worker import Server

_REPEATS = re.compile(r"S[0-9A-Z]*_|T[0-9]*_")
_PACK = re.compile(r"Dp|sp")
_LONGEST_NAME, _LONGEST_RESULT, _LONGEST_IN_PROCESS = 8192, 1 << 18, 1 << 22
_MOST_FAILURES = 4  # Each costs up to a second.


@cache
def _server(_pid: int) -> Server:
    """One for each process, since a worker must not share its parent's pipes."""
    return Server(_unbounded)


def _unbounded(name: str) -> str:
    import pycxxfilt

    try:
        result = pycxxfilt.demangle(name) or ""
    except ValueError:
        return ""
    return result if len(result) <= _LONGEST_RESULT else ""


@lru_cache(maxsize=4096)
def demangled(name: str) -> str:
    """Empty if the name is not valid, or is too long to show."""
    if len(name) > _LONGEST_NAME or not (name.isascii() and name.isprintable()):
        return ""
    doublings = len(_REPEATS.findall(name)) + len(name).bit_length() * len(_PACK.findall(name))
    if len(name) << doublings <= _LONGEST_IN_PROCESS:
        return _unbounded(name)
    server = _server(os.getpid())
    try:
        return server.ask(name) if server.failures < _MOST_FAILURES else ""
    except InputError:
        return ""
