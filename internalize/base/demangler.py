"""Demangles C++ names within bounds.

Each back-reference in a name can double its demangled length, so 340 characters can stand for gigabytes. LLVM's
demangler has no limit of its own. A name that could be that long goes to a helper process, which has one.
"""

from __future__ import annotations

import os
import re
import sys
import threading
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen

_REPEATS = re.compile(r"S[0-9A-Z]*_|T[0-9]*_")
_PACK = re.compile(r"Dp|sp")
_LONGEST_NAME, _LONGEST_RESULT, _LONGEST_IN_PROCESS = 8192, 1 << 18, 1 << 22
_MOST_FAILURES = 4
_HELPER = f"""
import contextlib, resource, signal, sys
sys.path[:] = sys.argv[1:]
import pycxxfilt
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
with contextlib.suppress(ValueError, OSError):
    resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
signal.signal(signal.SIGALRM, signal.SIG_DFL)
for name in sys.stdin:
    signal.alarm(1)
    try:
        result = pycxxfilt.demangle(name[:-1]) or ""
    except ValueError:
        result = ""
    signal.alarm(0)
    print(result if len(result) <= {_LONGEST_RESULT} else "", flush=True)
"""


class _Helper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: Popen[str] | None = None
        self._failures = 0

    def ask(self, name: str) -> str:
        from subprocess import DEVNULL, PIPE, Popen

        with self._lock:
            if self._failures >= _MOST_FAILURES:  # Each costs up to a second.
                return ""
            try:
                command = [sys.executable, "-I", "-S", "-c", _HELPER, *filter(None, sys.path)]
                self._process = self._process or Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True)
                assert self._process.stdin and self._process.stdout
                os.write(self._process.stdin.fileno(), f"{name}\n".encode())
                if answer := self._process.stdout.readline():
                    return answer[:-1]
                self._process.communicate()
            except OSError:
                pass
            self._failures, self._process = self._failures + 1, None
            return ""


_helpers: dict[int, _Helper] = {}
"""By process, since a forked worker must not share its parent's pipes."""


@lru_cache(maxsize=4096)
def demangled(name: str) -> str:
    """Empty if the name is not valid, or is too long to show."""
    if len(name) > _LONGEST_NAME or not (name.isascii() and name.isprintable()):
        return ""
    doublings = len(_REPEATS.findall(name)) + len(name).bit_length() * len(_PACK.findall(name))
    if len(name) << doublings > _LONGEST_IN_PROCESS:
        return _helpers.setdefault(os.getpid(), _Helper()).ask(name)
    import pycxxfilt

    try:
        result = pycxxfilt.demangle(name) or ""
    except ValueError:
        return ""
    return result if len(result) <= _LONGEST_RESULT else ""
