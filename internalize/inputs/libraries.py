"""Finds a program's shared libraries as glibc's dynamic linker would (ld.so(8)), without loading any."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import filter as matching
from functools import cache
from string import Template
from typing import NamedTuple

from ..base.textio import PathLike
from ..containers.file_system import FileSystem
from ..containers.format import ContainerContext
from ..containers.objects import elf
from ..containers.objects.sections import BUNDLE_SECTION, DEVICE_SECTIONS, KPACK_SECTION
from ..containers.reader import Bytes
from ..errors import attempt
from ..facts.exemptions import Exemption
from ..gpus.runtimes import Release
from ..host.entries import ENTRY_SECTION
from ..host.format import Dynamic, HostCode
from ..model import NestedPath
from .file_systems import Address, FileSystems

_MULTIARCH = {elf.EM_X86_64: "x86_64-linux-gnu", elf.EM_AARCH64: "aarch64-linux-gnu"}
_ON_SOME_CPUS, _ON_EVERY_CPU = ("glibc-hwcaps/x86-64-v4", "glibc-hwcaps/x86-64-v3"), "glibc-hwcaps/x86-64-v2"
_MOST_INCLUDES = 4
_RUNTIMES = {"rocm": r"libamdhip64[-\w]*\.so\.(\d+\.\d+)\.\d", "libomptarget": r"libomptarget\.so\.(\d+)"}


class Library(NamedTuple):
    host: HostCode
    address: Address
    """Where it was found, with links not followed."""


class Search(NamedTuple):
    """One library that a process needs."""

    name: str
    user: HostCode
    found: Sequence[Library]
    """The one that is loaded. There are several if that depends on the CPU."""
    later: Sequence[Library]
    """The other copies on the search path."""

    @property
    def is_for_runtime(self) -> bool:
        """It has a runtime's name, and no device code."""
        return Exemption.RUNTIME_LIBRARY.covers(self.name) and not any(each.host.offloads for each in self.found)


def wanted(host: HostCode) -> Sequence[str]:
    return host.dynamic.needed if host.dynamic else ()


def names_of(host: HostCode) -> set[str]:
    file = os.path.basename(host.place.input.path)
    return {file, host.dynamic.soname or file} if host.dynamic else set()


def programs_among(hosts: Sequence[HostCode]) -> list[HostCode]:
    """The linked files that none of the others loads."""
    linked, loaded = [host for host in hosts if host.dynamic], {name for host in hosts for name in wanted(host)}
    return [host for host in linked if names_of(host).isdisjoint(loaded)] or linked


def release_of(file: str) -> Release | None:
    """From the real name of a runtime's library."""
    found = ((runtime, re.match(pattern, os.path.basename(file))) for runtime, pattern in _RUNTIMES.items())
    return next((Release.of(f"{runtime}-{match[1]}") for runtime, match in found if match), None)


class DynamicLinker:
    def __init__(
        self, systems: FileSystems, hosts: Iterable[HostCode], folders: Sequence[PathLike], job_paths: Sequence[str]
    ) -> None:
        """`folders` come before LD_LIBRARY_PATH. `job_paths` are its values on the machines that state one."""
        self._systems, self._folders, self._job_paths = systems, folders, job_paths
        given = [
            Library(h, systems.address_of(h.place.input))
            for h in hosts
            if h.dynamic and h.place.origin == h.place.input
        ]
        self._read: dict[Address, HostCode | None] = {each.address.real: each.host for each in given}
        self._by_name = {name: each for each in reversed(given) for name in names_of(each.host)}
        self._library_at, self._configured = cache(self._glance), cache(_configured)
        self.searches = cache(self._searches)

    def _searches(self, program: HostCode) -> list[Search]:
        """Breadth first. Where several files define a symbol, the first one in this order serves them all."""
        system, address = self._systems.system_of(program.place.input), self._systems.address_of(program.place.input)
        # The kernel tells an executable its real path. A library is where it was asked for.
        top = Library(program, address if ".so" in os.path.basename(address.path) else address.real)
        shell = os.environ.get("LD_LIBRARY_PATH", "") if system is self._systems.machine else ""
        paths = self._job_paths or [system.library_path or shell]
        return [search for path in paths for search in self._in_one_process(top, system, path)]

    def _in_one_process(self, top: Library, system: FileSystem, path: str) -> Iterator[Search]:
        given = [self._systems.address_of(NestedPath(self._systems.on_disk(os.fspath(f)))) for f in self._folders]
        variable = [*given, *(self._expanded(each, top, system) for each in re.split("[:;]", path) if path)]
        chains, seen = [[top]], {top.host.dynamic.soname if top.host.dynamic else ""}
        for chain in chains:
            names = [name for name in dict.fromkeys(wanted(chain[0].host)) if name not in seen]
            seen.update(names)
            folders = list(dict.fromkeys(self._search_path(chain, system, variable))) if names else []
            for name in names:
                search = self._search(name, chain[0], folders, system)
                seen.update(each.host.dynamic.soname for each in search.found if each.host.dynamic)
                chains += ([each, *chain] for each in search.found if not search.is_for_runtime)
                yield search

    def _search(self, name: str, user: Library, folders: Sequence[Address], system: FileSystem) -> Search:
        candidates = [(self._expanded(name, user, system), True)] if "/" in name else _candidates(name, folders)
        found: list[Library] = []
        later: list[Library] = []
        into = found
        for address, is_certain in candidates:
            library = self._library_at(address)
            # The dynamic linker passes over a library for another processor.
            if (
                library
                and _machine(library) == _machine(user)
                and all(library.host is not o.host for o in found + later)
            ):
                into.append(library)
                into = later if is_certain else into
        if not found and name in self._by_name:  # The user has named it, or it lies elsewhere in the same input.
            found.append(self._by_name[name])
        return Search(name, user.host, found, later)

    def _search_path(
        self, chain: Sequence[Library], system: FileSystem, variable: Sequence[Address]
    ) -> Iterator[Address]:
        user = chain[0].host.dynamic or Dynamic(0)
        # DT_RPATH is inherited from the files that led here. DT_RUNPATH is not, and it switches DT_RPATH off.
        for library in chain:
            if (dynamic := library.host.dynamic) and not dynamic.runpath and not user.runpath:
                yield from (self._expanded(path, library, system) for path in dynamic.rpath)
        yield from variable
        yield from (self._expanded(path, chain[0], system) for path in user.runpath)
        defaults = (f"{top}{lib}" for lib in (_lib(system, user.machine), "lib") for top in ("", "usr/"))
        yield from (Address(system, path) for path in (*self._configured(system, "etc/ld.so.conf"), *defaults))

    def _expanded(self, path: str, user: Library, system: FileSystem) -> Address:
        start, rest = Address(system, ""), path
        if origin := re.match(r"\$(?:ORIGIN|\{ORIGIN\})(?=/|$)", path):
            start, rest = user.address.folder, path[origin.end() :]
        elif not path.startswith("/") and system is self._systems.machine:
            start = self._systems.address_of(NestedPath("."))
        platform = _MULTIARCH.get(_machine(user), "").partition("-")[0]
        return start / Template(rest).safe_substitute(LIB=_lib(system, _machine(user)), PLATFORM=platform)

    def _glance(self, address: Address) -> Library | None:
        """A library's own libraries, and whether it has a section of device code. Its code is not read."""
        if (real := address.real) not in self._read:
            self._read[real] = _outline(real, self._systems.file_at(address))
        return Library(host, address) if (host := self._read[real]) else None

    def later_copies(self, file: NestedPath, hosts: Sequence[HostCode]) -> list[NestedPath]:
        """The libraries that a file hides. One that a program opens by name is in no search, but on the job's path."""
        searches = (search for program in programs_among(hosts) for search in self.searches(program))
        hiding = (search for search in searches if any(library.host.place.input == file for library in search.found))
        address = self._systems.address_of(file)
        on_path = (Address(address.files, folder) for path in self._job_paths for folder in path.split(":"))
        copies = [copy for folder in on_path if (copy := self._library_at(folder / os.path.basename(file.path)))]
        later = copies[1:] if copies and copies[0].address.real == address.real else []
        found = (library.host.place.input for library in (*(each for s in hiding for each in s.later), *later))
        return [copy for copy in dict.fromkeys(found) if copy != file]

    def left_out(self, hosts: Sequence[HostCode]) -> list[str]:
        """The libraries with device code that these files load, and that are not among them."""
        given = {name for host in hosts for name in names_of(host)}
        searches = (s for host in hosts if host.dynamic and not host.place.is_packaged for s in self.searches(host))
        found = (each.host for search in searches if search.name not in given for each in search.found)
        return list(dict.fromkeys(str(host.place.input) for host in found if host.offloads and host not in hosts))

    def not_found(self, hosts: Sequence[HostCode]) -> list[str]:
        """The libraries that these files name and that cannot be found, apart from runtimes."""
        searches = (search for host in hosts if host.dynamic for search in self.searches(host) if search.user is host)
        return list(dict.fromkeys(search.name for search in searches if not (search.found or search.is_for_runtime)))


def _machine(library: Library) -> int:
    return library.host.dynamic.machine if library.host.dynamic else 0


def _lib(system: FileSystem, machine: int) -> str:
    """What $LIB means depends on the distribution."""
    return f"lib/{_MULTIARCH.get(machine)}" if "debian_version" in system.names_in("etc") else "lib64"


def _candidates(name: str, folders: Iterable[Address]) -> Iterator[tuple[Address, bool]]:
    """Each file of this name, and whether the search ends there on every CPU."""
    for folder in folders:
        names = folder.files.names_in(folder.path)
        if "glibc-hwcaps" in names:
            yield from ((folder / level / name, level == _ON_EVERY_CPU) for level in (*_ON_SOME_CPUS, _ON_EVERY_CPU))
        if name in names:
            yield folder / name, True


def has_device_code(data: Bytes | None, *, only_openmp: bool = False) -> bool:
    """By the names of an ELF file's sections. A program that has lost its images still has its offload entries."""
    file = attempt("", lambda: elf.Elf(data)) if data and data.starts_with(elf.MAGIC) else None
    names = [section.name for section in file.sections if section.sh_size] if isinstance(file, elf.Elf) else []
    if any(ENTRY_SECTION.fullmatch(name) for name in names):
        return True
    is_devices = (name in DEVICE_SECTIONS or name.startswith((BUNDLE_SECTION, KPACK_SECTION)) for name in names)
    return not only_openmp and any(is_devices)


def _outline(address: Address, file: NestedPath) -> HostCode | None:
    from ..host.elf import dynamic

    if not (data := address.files.read(address.path)) or not data.starts_with(elf.MAGIC):
        return None
    found = attempt(file, lambda: dynamic.read(elf.Elf(data)))
    return (
        HostCode(ContainerContext.of(file), has_device_code(data), dynamic=found)
        if isinstance(found, Dynamic)
        else None
    )


def _configured(system: FileSystem, path: str, depth: int = 0) -> list[str]:
    """The folders from which ldconfig builds its cache."""
    folders = []
    for line in (line.partition("#")[0].strip() for line in system.text(path).splitlines()):
        if line.startswith("/"):
            folders.append(line.lstrip("/"))
        for pattern in line.split()[1:] if line.startswith("include") and depth < _MOST_INCLUDES else ():
            folder, names = os.path.split(os.path.join(os.path.dirname(path), pattern))
            for name in sorted(matching(system.names_in(folder), names)):
                folders += _configured(system, f"{folder}/{name}", depth + 1)
    return folders
