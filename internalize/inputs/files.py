"""The files that the inputs name, with directories searched. Nothing that a search meets goes unrecorded."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ..base.textio import PathLike
from ..containers.endings import dangling, says_more
from ..containers.format import InputFile
from ..containers.reader import Bytes, map_file
from ..containers.unpack import Excluded
from ..errors import InputError, attempt
from ..facts.exemptions import Exemption
from ..model import NestedPath


class File(NamedTuple):
    data: Bytes
    modified: float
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
                continue
            status = attempt(path, partial(_status, path))
            if isinstance(status, InputError):
                is_harmless = not was_named and os.path.islink(path) and not dangling(path, os.readlink(path))
                yield InputFile(NestedPath(path), "no-device-code", status.cause) if is_harmless else status
                continue
            if status and (first := seen.get((status.st_dev, status.st_ino))):
                is_telling = stat.S_ISREG(status.st_mode) and says_more(path, first)
                again = attempt(path, partial(map_file, path)) if is_telling else None
                yield again if isinstance(again, InputError) else Duplicate(path, first, again)
                continue
            if status:
                seen[status.st_dev, status.st_ino] = path
            if status and stat.S_ISDIR(status.st_mode):
                try:
                    pending += _entries(path)
                except OSError as error:
                    yield InputError(path, f"cannot search it: {error.strerror}")
            elif status and not was_named and not stat.S_ISREG(status.st_mode):
                yield InputFile(NestedPath(path), "no-device-code", "it is not a regular file")
            else:
                data = attempt(path, partial(map_file, path))
                yield data if isinstance(data, InputError) else File(data, status.st_mtime if status else 0, was_named)


def _why_skipped(path: str) -> str | None:
    return next((e.reason for e in (Exemption.VERSION_CONTROL, Exemption.CMAKE_PROBE) if e.covers(path)), None)


def _status(path: str) -> os.stat_result | None:
    """None for standard input."""
    try:
        return None if path == "-" else os.stat(path)
    except (OSError, ValueError) as error:
        if os.path.islink(path):
            raise InputError(path, f"it is a link to {os.readlink(path)}, which cannot be found") from None
        raise InputError(path, f"cannot read it: {getattr(error, 'strerror', error)}") from None


def _entries(folder: str) -> list[str]:
    """In reverse, for a stack. Files come before folders, and links last, so that a file goes by its own name."""
    with os.scandir(folder) as entries:
        ordered = sorted(entries, key=lambda e: (e.is_symlink(), e.is_dir(follow_symlinks=False), e.name))
    return [entry.path for entry in reversed(ordered)]
