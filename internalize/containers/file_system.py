"""A tree of files with a top of its own: a folder on disk, or the members of a package. No link leads out of it."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property

from ..base.textio import text_of
from ..errors import attempt
from ..model import NestedPath
from .format import Part
from .reader import Bytes, map_file

_MOST_LINKS = 40  # As in Linux.


def resolved(path: str, target_of: Callable[[str], str | None]) -> str | None:
    """The path with every link followed, or None for a loop. Paths count from the top, and have no leading slash."""
    done: list[str] = []
    left, links = path.split("/")[::-1], 0
    while left and links <= _MOST_LINKS:
        if (name := left.pop()) == "..":
            del done[-1:]
        elif name in ("", "."):
            continue
        elif (target := target_of("/".join((*done, name)))) is None:
            done.append(name)
        else:
            done, links = [] if target.startswith("/") else done, links + 1
            left += target.split("/")[::-1]
    return "/".join(done) if links <= _MOST_LINKS else None


class FileSystem(ABC):
    library_path = ""
    """The LD_LIBRARY_PATH that a container image sets."""

    def __init__(self) -> None:
        self._listings: dict[str, frozenset[str]] = {}

    @abstractmethod
    def file_at(self, path: str) -> NestedPath:
        """What a report calls it."""

    @abstractmethod
    def _target_of(self, path: str) -> str | None: ...

    @abstractmethod
    def _list(self, folder: str) -> Iterable[str]: ...

    @abstractmethod
    def _read(self, path: str) -> Bytes | None: ...

    def resolved(self, path: str) -> str | None:
        return resolved(path, self._target_of)

    def names_in(self, folder: str) -> frozenset[str]:
        """Empty for anything but a folder."""
        if folder not in self._listings:
            real = self.resolved(folder)
            self._listings[folder] = frozenset(() if real is None else self._list(real))
        return self._listings[folder]

    def read(self, path: str) -> Bytes | None:
        """None for anything but a readable file."""
        data = None if (real := self.resolved(path)) is None else attempt(path, lambda: self._read(real))
        return data if isinstance(data, Bytes) else None

    def text(self, path: str) -> str:
        return text_of(data.all(), "surrogateescape") if (data := self.read(path)) else ""

    @cached_property
    def is_system(self) -> bool:
        """It is the whole file system of a machine or a container."""
        return any("os-release" in self.names_in(folder) for folder in ("etc", "usr/lib"))


class Folder(FileSystem):
    def __init__(self, top: str) -> None:
        super().__init__()
        self.top = top

    def file_at(self, path: str) -> NestedPath:
        return NestedPath(self._on_disk(path))

    def _on_disk(self, path: str) -> str:
        return os.path.join(self.top, path.lstrip("/"))

    def _target_of(self, path: str) -> str | None:
        try:
            return os.readlink(self._on_disk(path))
        except (OSError, ValueError):
            return None

    def _list(self, folder: str) -> Iterable[str]:
        try:
            return os.listdir(self._on_disk(folder))
        except (OSError, ValueError):
            return ()

    def _read(self, path: str) -> Bytes | None:
        return map_file(self._on_disk(path)) if os.path.isfile(self._on_disk(path)) else None


class Members(FileSystem):
    """The files of a package, as they would be once it is unpacked."""

    def __init__(self, package: NestedPath, parts: Iterable[Part]) -> None:
        super().__init__()
        self.package = package
        self._files: dict[str, Part] = {}
        self._links: dict[str, str] = {}
        self._folders: dict[str, set[str]] = {}
        for part in parts:
            if part.kind == "link":
                self._links[part.name] = part.same_as
            elif not part.same_as:
                self._files[part.name] = part
            path = part.name.lstrip("/")
            while path:
                path, _, name = path.rpartition("/")
                self._folders.setdefault(path, set()).add(name)

    def file_at(self, path: str) -> NestedPath:
        return self.package / path.lstrip("/")

    def has_folder(self, *names: str) -> bool:
        return any(folder.rpartition("/")[2] in names for folder in self._folders)

    def forget_contents(self) -> None:
        """They may fill a temporary file."""
        self._files.clear()

    def _target_of(self, path: str) -> str | None:
        return self._links.get(path)

    def _list(self, folder: str) -> Iterable[str]:
        return self._folders.get(folder, ())

    def _read(self, path: str) -> Bytes | None:
        data = self._files[path].data if path in self._files else None
        data = data() if callable(data) else data
        return data if isinstance(data, Bytes) else None
