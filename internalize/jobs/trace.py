"""The libraries that a job really loaded, from what ld.so writes under LD_DEBUG."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

_LINE = re.compile(r"\s*\d+:\s+(?:(calling init|initialize program): (.+)|search path=(.*?)\s+\(LD_LIBRARY_PATH\))")


@dataclass
class Trace:
    programs: dict[str, None] = field(default_factory=dict)
    libraries: dict[str, None] = field(default_factory=dict)
    """Both have their real paths."""
    lost: dict[str, None] = field(default_factory=dict)
    """Relative paths that cannot be found again, because the job had changed its folder."""
    library_path: str = ""
    """The longest LD_LIBRARY_PATH that one of its processes searched."""
    has_gaps: bool = False
    """Some of its processes could not be followed."""


class Tracer:
    def __init__(self, environment: Mapping[str, str]) -> None:
        # Where ld.so cannot make its file, as on another node, it writes to the job's output. Every node has /tmp.
        folder = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
        self._prefix = f"{folder}/internalize-{os.urandom(8).hex()}"
        is_taken = "LD_DEBUG" in environment or "LD_DEBUG_OUTPUT" in environment
        self.variables = {} if is_taken else {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": self._prefix}

    def collect(self) -> Trace:
        """Deletes the files that it reads."""
        trace, paths = Trace(), glob.glob(f"{glob.escape(self._prefix)}.*")
        named: dict[tuple[str, str], None] = {}
        for path in paths:
            program = ""
            for kind, name, folders in _lines(path):
                program = name if kind == "initialize program" else program
                named[kind, name] = None
                trace.library_path = max(trace.library_path, folders, key=len)
            trace.has_gaps |= os.path.basename(program) == "env"  # What it started has not written to the file.
        for kind, name in (entry for entry in named if entry[1]):
            is_library = kind == "calling init"
            if found := _located(name if is_library or "/" in name else shutil.which(name) or name):
                (trace.libraries if is_library else trace.programs)[found] = None
            elif is_library or "/" in name:
                trace.lost[name] = None
        trace.library_path = ":".join(os.path.realpath(f) for f in trace.library_path.split(":") if os.path.isdir(f))
        trace.has_gaps |= not paths
        return trace


def _lines(path: str) -> Iterator[tuple[str, ...]]:
    with contextlib.suppress(OSError):
        with open(path, errors="surrogateescape") as file:
            yield from (match.groups("") for match in map(_LINE.match, file) if match)
        os.unlink(path)


def _located(path: str) -> str | None:
    """A relative path is from this folder, unless the job has moved to one nearby. Then it has to be unambiguous."""
    if os.path.exists(path):
        return os.path.realpath(path)
    starts = () if not path or os.path.isabs(path) else ("*/", "*/*/")
    found = {os.path.realpath(each) for start in starts for each in glob.glob(start + glob.escape(path))}
    return found.pop() if len(found) == 1 else None
