"""Patterns for files, as --exclude takes them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..base.glob import GlobList
from ..base.textio import PathLike
from ..model import NestedPath
from .outcomes import PatternUse


class _Path(NamedTuple):
    above: list[str]
    below: list[str]
    starts_at_input: bool
    """The first name below is the input's own. An input such as `.` has none."""
    is_file: bool


def _names_in(pattern: str) -> list[str]:
    path = os.path.normpath(pattern.strip().replace(" > ", "/"))
    return (os.path.abspath(path) if path.startswith("../") else path).split("/")


class FilePatterns:
    """With no slash, a pattern matches one name. With one, it matches a run of names, and a * may cross folders.

    The folders above an input are the machine's business, so there a pattern has to spell a name out.
    """

    def __init__(self, patterns: Sequence[str], inputs: Iterable[PathLike]) -> None:
        self._names = {pattern: _names_in(pattern) for pattern in patterns}
        self._globs = {
            pattern: [GlobList(["/".join(names[at:])]) for at in range(len(names))]
            for pattern, names in self._names.items()
        }
        self._roots = {os.path.abspath(path): os.path.basename(os.path.normpath(path)) for path in inputs if patterns}
        self._used: set[str] = set()

    @property
    def uses(self) -> list[PatternUse]:
        return [PatternUse(pattern, pattern in self._used) for pattern in self._names]

    def _split(self, file: NestedPath) -> _Path:
        path = os.path.abspath(file.file)
        names = path.split("/")
        folders = ("/".join(names[:end]) or "/" for end in range(1, len(names) + 1))
        root = next((folder for folder in folders if folder in self._roots), None)
        if root is None:  # A link command or the dynamic linker led to it.
            root = os.getcwd() if path.startswith(os.path.join(os.getcwd(), "")) else path
        is_named = self._roots.get(root, "" if root == path else ".") not in (".", "..")
        start = root.rstrip("/").count("/") + (0 if is_named else 1)
        inside = (name for part in file.parts for name in os.path.normpath(part).split("/"))
        return _Path(names[:start], [*names[start:], *inside], is_named, root == path and not os.path.isdir(path))

    def matching(self, file: NestedPath) -> str | None:
        path = self._split(file) if self._names else None
        found = [pattern for pattern in self._names if path and self._matches(pattern, path)]
        self._used.update(found)
        return next(iter(found), None)

    def _matches(self, pattern: str, path: _Path) -> bool:
        names, globs, below = self._names[pattern], self._globs[pattern], path.below
        if len(names) == 1:
            return any(map(globs[0].match, below))
        runs = [["/".join(below[start:end]) for end in range(start + 1, len(below) + 1)] for start in range(len(below))]
        if any(globs[0].match(run) for from_one_name in runs for run in from_one_name):
            return True
        for at in range(1, len(names) if runs else 0):
            if names[:at] in (["*"], ["**"]) and any(map(globs[at].match, runs[0])):  # It may stand for no folder.
                return True
            # `lib/*` does not mean all of an input that happens to be in a folder named lib.
            is_open = path.starts_at_input and names[at].startswith("*")
            candidates = runs[0] if not is_open else runs[0][:1] if path.is_file else []
            if names[:at] == path.above[-at:] and any(map(globs[at].match, candidates)):
                return True
        return False

    def excludes(self, file: NestedPath) -> str | None:
        """The reason, if it does."""
        return f"--exclude {pattern}" if (pattern := self.matching(file)) else None
