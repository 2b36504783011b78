"""The file system that each input is in: this machine's, an unpacked image's, or a package's."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ..base.textio import PathLike
from ..containers.file_system import FileSystem, Folder, Members
from ..facts.exemptions import Exemption
from ..model import NestedPath, Package
from .installed import Installed


class Address(NamedTuple):
    """A path from the top of a file system."""

    files: FileSystem
    path: str

    def __truediv__(self, name: str) -> Address:
        return Address(self.files, f"{self.path}/{name}".lstrip("/"))

    @property
    def real(self) -> Address:
        return Address(self.files, self.files.resolved(self.path) or self.path)

    @property
    def folder(self) -> Address:
        return Address(self.files, self.path.rpartition("/")[0])


class FileSystems:
    def __init__(self, root: PathLike | None, inputs: Iterable[PathLike]) -> None:
        self.machine = Folder("/")
        self._cwd = os.getcwd()
        self._roots: dict[str, Folder] = {}
        self._packages: dict[NestedPath, Members] = {}
        self._installed = cache(Installed)
        self._inputs = [os.fspath(path) for path in inputs if os.path.isdir(path)]
        self._searched = cache(self._folder_searched)
        self.given_root = self.add_root(os.fspath(root)) if root else None

    def add_root(self, top: str) -> Folder:
        if os.path.realpath(top) == "/":
            return self.machine
        folder = self._roots.setdefault(os.path.join(os.path.abspath(top), ""), Folder(top))
        folder.is_system = True
        return folder

    def add_package(self, members: Members) -> None:
        self._packages[members.package] = members

    def address_of(self, file: NestedPath) -> Address:
        if file.parts:
            package = NestedPath(file.file, file.parts[:-1])
            return Address(self._packages.get(package) or Members(package, ()), file.member.lstrip("/"))
        path = os.path.join(self._cwd, file.file)
        # normpath would be wrong after a link, so it only serves to find the root.
        normal = os.path.join(os.path.normpath(path), "") if self._roots else ""
        if top := max((top for top in self._roots if normal.startswith(top)), key=len, default=None):
            return Address(self._roots[top], normal[len(top) :].rstrip("/"))
        return Address(self.machine, path.lstrip("/"))

    def file_at(self, address: Address) -> NestedPath:
        """Its name has no link that would lead this machine's system astray."""
        if address.files is not self.machine:
            return address.files.file_at(address.real.path)
        folder, name = os.path.split(f"/{address.path}")
        return NestedPath(os.path.join(os.path.realpath(folder), name).removeprefix(os.path.join(self._cwd, "")))

    def on_disk(self, path: str) -> str:
        """The same file, under a name that can be opened. With --root, an absolute path may be one inside it."""
        address = self.address_of(NestedPath(path))
        if address.files is self.machine and self.given_root and os.path.isabs(path):
            inside = self.file_at(Address(self.given_root, path)).file
            return inside if os.path.exists(inside) else path
        if address.files is self.machine or (real := address.files.resolved(address.path)) == address.path:
            return path
        return "" if real is None else self.file_at(address).file

    def system_of(self, file: NestedPath) -> FileSystem:
        """Where the absolute library paths of a file lead."""
        files = self.address_of(file).files
        return files if files is not self.machine and files.is_system else self.given_root or self.machine

    def package_of(self, file: NestedPath) -> Package | None:
        files, path = self.address_of(file)
        return self._installed(files).owner(path)

    def why_not_run(self, file: NestedPath) -> str | None:
        """For a file that a search of an environment meets. A search of one package's own folder reads everything."""
        if not Exemption.NOT_RUN.covers(file.path):
            return None
        top = "" if file.parts else self._searched(os.path.dirname(file.file))
        files, path = self.address_of(file)
        return Exemption.NOT_RUN.reason if top is not None and self._installed(files).owner(path, top) else None

    def _folder_searched(self, folder: str) -> str | None:
        """The outermost input that holds a folder, as a path in the folder's file system."""
        around = (top for top in self._inputs if os.path.join(folder, "").startswith(os.path.join(top, "")))
        if (top := min(around, key=len, default=None)) is None:
            return None
        outer, inner = (self.address_of(NestedPath(path)) for path in (top, folder))
        return (outer.files.resolved(outer.path) or "") if outer.files is inner.files else ""

    def forget_contents(self, members: Members) -> None:
        """Only an installation has files that are read again."""
        if not members.is_system and not members.has_folder("conda-meta", "site-packages", "dist-packages"):
            members.forget_contents()
