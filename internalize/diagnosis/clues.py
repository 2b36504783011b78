"""What a log shows of the code that was running: traceback frames, source files and the paths of libraries."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..facts.exemptions import Exemption
from ..programs.fat_binaries import Program

_BEFORE, _AFTER = 40_000, 8_000
_TRACEBACK = "Traceback (most recent call"
_FRAME = r'File "([^"\n]{1,1024}\.py)", line \d'
_SOURCE = r"(?<![-\w.])([-\w.]{1,200}\.(?:cu|hip|cpp|cc|cxx|c|[fF]90))\b"
_LIBRARY = r"(?<![-\w.~$])(/[-\w./+~]{1,1024}\.(?:so(?:\.\d+)*|hsaco|cubin))(?![-\w/])"
_PASSES_ON = re.compile(
    r"/(?:torch/(?:_ops|_library/\w+|nn/modules/module|autograd/function|utils/_contextlib|_dynamo/eval_frame)"
    r"|ctypes/__init__|contextlib|functools)\.py\Z"
)
"""These frames only hand a call on to the code of whoever made it."""
_IN_PACKAGES = re.compile(r"(.*/(?:site|dist)-packages)/([^/]+)/")


class Clues(NamedTuple):
    frame: str = ""
    """The Python file that made the failing call."""
    sources: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()

    def __or__(self, other: Clues) -> Clues:
        sources, libraries = (tuple(dict.fromkeys(a + b)) for a, b in zip(self[1:], other[1:], strict=True))
        return Clues(self.frame or other.frame, sources, libraries)

    @property
    def package_folder(self) -> str:
        inside = _IN_PACKAGES.match(self.frame)
        return inside[0][:-1] if inside else os.path.dirname(self.frame)

    def implicate(self, program: Program) -> str | None:
        """How the log points at a program, if it does."""
        sources = (os.path.basename(fat.source) for fat in program.fat_binaries if self.sources)
        if source := next(filter(self.sources.__contains__, sources), None):
            return f"the log names its source file {source}"
        name, folders = os.path.basename(self.package_folder), program.file.path.split("/")[:-1]
        # A script's own folder may hold a whole environment, so there only the nearest folders count.
        if name and name in (folders if _IN_PACKAGES.match(self.frame) else folders[-2:]):
            return f"the traceback ends in {name}"
        return None

    def show_loaded(self, program: Program) -> bool:
        ends = (path.split("/")[-2:] for path in self.libraries)
        return any(end[-len(mine) :] == mine for end in ends for mine in [program.file.path.split("/")[-2:]])

    def on_disk(self, named: Iterable[str]) -> Iterator[list[str]]:
        """What to read when no input is given: first the least, and then the whole environment."""
        paths = (path for path in (*named, *self.libraries) if os.path.isfile(path))
        files = [path for path in dict.fromkeys(paths) if not Exemption.RUNTIME_LIBRARY.covers(os.path.basename(path))]
        is_package = os.path.isabs(self.frame) and os.path.isfile(f"{self.package_folder}/__init__.py")
        if least := [*files, *([self.package_folder] if is_package else [])]:
            yield least
        if (inside := _IN_PACKAGES.match(self.frame)) and os.path.isdir(inside[1]):
            yield [*files, inside[1]]


def clues_around(text: str, start: int, stop: int) -> Clues:
    """For the message on the line from `start` to `stop`."""
    before, after = text[max(start - _BEFORE, 0) : start], text[stop : stop + _AFTER]
    # A Python exception's message comes straight after its frames. Native code prints before the traceback does.
    own, following = before.rpartition(_TRACEBACK)[2], after.partition(_TRACEBACK)[2].partition(_TRACEBACK)[0]
    is_exception = re.search(_FRAME, "\n".join(own.split("\n")[-8:]))
    frames = (path.replace("\\", "/") for path in reversed(re.findall(_FRAME, own if is_exception else following)))
    nearby = "\n".join((text[start:stop], *after.split("\n")[1:3]))
    return Clues(
        next((path for path in frames if not _PASSES_ON.search(path)), ""),
        tuple(re.findall(_SOURCE, nearby[:4000])),
        tuple(re.findall(_LIBRARY, before[-_AFTER:] + text[start:stop][:_AFTER] + after)),
    )
