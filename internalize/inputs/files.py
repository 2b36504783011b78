"""The files that the inputs name, with directories searched. Nothing that a search meets goes unrecorded."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ..base.textio import STDIN, PathLike
from ..containers.endings import dangling, empty_program, says_more
from ..containers.format import InputFile
from ..containers.reader import Bytes, map_file
from ..containers.unpack import Excluded
from ..errors import InputError, attempt
from ..facts.exemptions import Exemption
from ..model import NestedPath


class File(NamedTuple):
    data: Bytes
    was_named: bool
    """A file that is named has to be in a known format. One that a search found may be anything."""


class Duplicate(NamedTuple):
    path: str
    first: str
    data: Bytes | None = None
    """If this name says more about what it should be."""


Met = File | Duplicate | InputFile | InputError


def open_inputs(paths: Iterable[PathLike], excluded: Excluded) -> Iterator[Met]:
    """Reads each file once, however often it is named or linked to."""
    seen: dict[tuple[int, int], str] = {}
    named = [os.fspath(path) for path in paths]
    named_files = set(map(os.path.realpath, named))
    for top in named:
        pending = [top]
        while pending:
            path = pending.pop()
            was_named = path == top or (len(named) > 1 and os.path.realpath(path) in named_files)
            if reason := excluded(NestedPath(path)) or (not was_named and _why_skipped(path)):
                yield InputFile(NestedPath(path), "excluded", reason)
            elif isinstance(met := attempt(path, partial(_open, path, was_named, seen)), list):
                pending += met
            else:
                yield met


def _open(path: str, was_named: bool, seen: dict[tuple[int, int], str]) -> Met | list[str]:
    """What is at a path. For a folder, that is its entries."""
    if path == STDIN:
        return File(map_file(path), was_named)
    try:
        status = os.stat(path)
    except (OSError, ValueError) as error:
        return _absent(path, error, was_named)
    if first := seen.get((status.st_dev, status.st_ino)):
        is_telling = stat.S_ISREG(status.st_mode) and says_more(path, first)
        return Duplicate(path, first, map_file(path) if is_telling else None)
    seen[status.st_dev, status.st_ino] = path
    if stat.S_ISDIR(status.st_mode):
        return _entries(path)
    if not (was_named or stat.S_ISREG(status.st_mode)):
        return InputFile(NestedPath(path), "no-device-code", "it is not a regular file")
    if stat.S_ISREG(status.st_mode) and (cause := empty_program(path, status.st_size, status.st_mode)):
        return InputError(path, cause)
    return File(map_file(path), was_named)


def _why_skipped(path: str) -> str | None:
    return next((e.reason for e in (Exemption.VERSION_CONTROL, Exemption.CMAKE_PROBE) if e.covers(path)), None)


def _absent(path: str, error: OSError | ValueError, was_named: bool) -> Met:
    if not os.path.islink(path):
        return InputError(path, f"cannot read it: {getattr(error, 'strerror', error)}")
    cause = f"it is a link to {os.readlink(path)}, which cannot be found"
    if was_named or dangling(path, os.readlink(path)):
        return InputError(path, cause)
    return InputFile(NestedPath(path), "no-device-code", cause)


def _entries(folder: str) -> list[str]:
    """In reverse, for a stack. Files come before folders, and links last, so that a file goes by its own name."""
    try:
        with os.scandir(folder) as entries:
            ordered = sorted(entries, key=lambda e: (e.is_symlink(), e.is_dir(follow_symlinks=False), e.name))
    except OSError as error:
        raise InputError(folder, f"cannot search it: {error.strerror}") from None
    return [entry.path for entry in reversed(ordered)]
