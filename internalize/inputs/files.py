"""The files that the inputs name, with directories searched. Nothing that a search meets goes unrecorded."""

from __future__ import annotations

import errno
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..base.textio import STDIN, PathLike
from ..containers.endings import dangling, empty_program, says_more
from ..containers.file_system import Folder
from ..containers.format import InputFile
from ..containers.packages import image
from ..containers.reader import Bytes, map_file
from ..containers.unpack import Excluded
from ..errors import InputError, attempt
from ..facts.exemptions import Exemption
from ..model import NestedPath
from .file_systems import FileSystems


class File(NamedTuple):
    data: Bytes
    was_named: bool
    """A file that is named has to be in a known format. One that a search found may be anything."""


class Duplicate(NamedTuple):
    path: str
    first: str
    data: Bytes | None = None
    """If this name says more about what it should be."""


class _Path(NamedTuple):
    path: str
    was_named: bool
    may_be_link: bool


class ImageLayout(NamedTuple):
    """A folder that holds container images."""

    path: str


Met = File | Duplicate | ImageLayout | InputFile | InputError
Entries = list[os.DirEntry[str]]
_VIRTUAL = ("proc", "sys", "dev")


def open_inputs(paths: Iterable[PathLike], excluded: Excluded, systems: FileSystems) -> Iterator[Met]:
    """Reads each file once, however often it is named or linked to."""
    seen: dict[tuple[int, int], str] = {}
    named = [os.fspath(path) for path in paths]
    named_files = set(map(os.path.realpath, named)) if len(named) > 1 else set()
    pending = [_Path(path, was_named=True, may_be_link=True) for path in reversed(named)]
    while pending:
        path, was_named, may_be_link = pending.pop()
        was_named = was_named or bool(named_files and os.path.realpath(path) in named_files)
        if reason := excluded(NestedPath(path)) or (not was_named and _why_skipped(path, systems)):
            yield InputFile(NestedPath(path), "excluded", reason)
        elif may_be_link and (real := systems.on_disk(path)) != path:
            yield _link_in_root(path, real, was_named)
            pending += [_Path(real, was_named, may_be_link=False)] if os.path.exists(real) else []
        elif isinstance(met := attempt(path, partial(_open, path, was_named, seen, systems)), list):
            pending += (_Path(entry.path, False, entry.is_symlink()) for entry in met)
        elif not (isinstance(met, Duplicate) and met.first == path):
            yield met


def _link_in_root(path: str, real: str, was_named: bool) -> Met:
    if os.path.exists(real):
        return Duplicate(path, real)
    return _absent(path, FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)), was_named)


def _open(path: str, was_named: bool, seen: dict[tuple[int, int], str], systems: FileSystems) -> Met | Entries:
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
        return _folder(path, systems)
    if not (was_named or stat.S_ISREG(status.st_mode)):
        return InputFile(NestedPath(path), "no-device-code", "it is not a regular file")
    if stat.S_ISREG(status.st_mode) and (cause := empty_program(path, status.st_size, status.st_mode)):
        return InputError(path, cause)
    return File(map_file(path), was_named)


def _why_skipped(path: str, systems: FileSystems) -> str | None:
    folder, name = os.path.split(path)
    is_cache = name == "pkgs" and os.path.isdir(os.path.join(folder, "conda-meta"))
    if is_cache or (name in _VIRTUAL and systems.address_of(NestedPath(path)).path == name):
        return Exemption.NOT_INSTALLED.reason
    return next((e.reason for e in (Exemption.VERSION_CONTROL, Exemption.CMAKE_PROBE) if e.covers(path)), None)


def _absent(path: str, error: OSError | ValueError, was_named: bool) -> Met:
    if not os.path.islink(path):
        return InputError(path, f"cannot read it: {getattr(error, 'strerror', error)}")
    cause = f"it is a link to {os.readlink(path)}, which cannot be found"
    if was_named or dangling(path, os.readlink(path)):
        return InputError(path, cause)
    return InputFile(NestedPath(path), "no-device-code", cause)


def _folder(folder: str, systems: FileSystems) -> ImageLayout | Entries:
    """Its entries in reverse, for a stack. Files come first and links last, so that a file goes by its own name."""
    try:
        with os.scandir(folder) as entries:
            ordered = sorted(entries, key=lambda e: (e.is_symlink(), e.is_dir(follow_symlinks=False), e.name))
    except OSError as error:
        raise InputError(folder, f"cannot search it: {error.strerror}") from None
    names = {entry.name for entry in ordered}
    if not names.isdisjoint(("oci-layout", "manifest.json")) and image.is_store(Folder(folder)):
        return ImageLayout(folder)
    if "etc" in names and Folder(folder).is_system:
        systems.add_root(folder)
    return ordered[::-1]


def as_meant(paths: Sequence[PathLike], notes: list[str]) -> Sequence[PathLike]:
    """A Python interpreter stands for its environment."""

    def environment(path: str) -> str | None:
        if not re.fullmatch(r"python[\d.]*", os.path.basename(path)) or os.path.isdir(path):
            return None
        import shutil

        if not (program := path if os.path.exists(path) else shutil.which(path)):
            return None
        top = os.path.dirname(os.path.dirname(os.path.abspath(program)))
        return top if any(os.path.exists(os.path.join(top, sign)) for sign in ("pyvenv.cfg", "conda-meta")) else None

    is_list = isinstance(paths, list | tuple) and all(isinstance(path, str | os.PathLike) for path in paths)
    found = {path: top for path in paths if (top := environment(os.fspath(path)))} if is_list else {}
    notes += (f"{os.fspath(path)} stands for its environment, {top}" for path, top in found.items())
    return [found.get(path, path) for path in paths] if found else paths
