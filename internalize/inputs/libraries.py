"""Finds a program's shared libraries as glibc's dynamic linker would (ld.so(8)), without loading any."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from string import Template

from ..base.textio import PathLike
from ..containers.format import ContainerContext
from ..containers.objects import elf
from ..containers.objects.sections import BUNDLE_SECTION, DEVICE_SECTIONS, KPACK_SECTION
from ..containers.reader import Bytes, map_file
from ..errors import InputError
from ..facts.exemptions import Exemption
from ..host.format import Dynamic, HostCode
from ..model import NestedPath

_MULTIARCH = {elf.EM_X86_64: "x86_64-linux-gnu", elf.EM_AARCH64: "aarch64-linux-gnu"}
Find = Callable[[str, Sequence[HostCode]], HostCode | None]
"""Given a library's name and the chain of files that led to it, the nearest first."""


def wanted(host: HostCode) -> Sequence[str]:
    return host.dynamic.needed if host.dynamic else ()


def _glance(path: str) -> HostCode | None:
    """A library's own libraries, and whether it has a section of device code. Its code is not read."""
    from ..host.elf import dynamic

    try:
        file = elf.Elf(map_file(path))
        offloads = any(
            s.name in DEVICE_SECTIONS or s.name.startswith((BUNDLE_SECTION, KPACK_SECTION)) for s in file.sections
        )
        return HostCode(ContainerContext.of(NestedPath(path)), offloads, dynamic=dynamic.read(file))
    except InputError:
        return None


def is_runtime(name: str, path: str | None) -> bool:
    """It has a runtime's name, and if it can be found, no device code."""
    if not Exemption.RUNTIME_LIBRARY.covers(name):
        return False
    return path is None or ((library := _glance(path)) is not None and not library.offloads)


def left_out(hosts: Sequence[HostCode]) -> Iterator[str]:
    """The libraries with device code that these files load, and that are not among them."""
    given = {name for host in hosts for name in names_of(host)}
    glance, seen = cache(_glance), set[str]()

    def find(name: str, chain: Sequence[HostCode]) -> HostCode | None:
        path = None if name in given or name in seen else locate(name, chain, ())
        seen.add(name)
        return glance(path) if path else None

    for host in (host for host in hosts if host.dynamic and not host.place.is_packaged):
        yield from (library.place.origin.file for library in load_order(host, find)[1:] if library.offloads)


def not_found(hosts: Sequence[HostCode]) -> Iterator[str]:
    """The libraries that these files name and that cannot be found, apart from runtimes."""
    given = {name for host in hosts for name in names_of(host)}
    for host in hosts:
        names = (name for name in wanted(host) if name not in given and not Exemption.RUNTIME_LIBRARY.covers(name))
        yield from (name for name in names if host.place.is_packaged or not locate(name, [host], ()))


def names_of(host: HostCode) -> set[str]:
    file = os.path.basename(host.place.input.member or host.place.input.file)
    return {file, host.dynamic.soname or file} if host.dynamic else set()


def load_order(program: HostCode, find: Find) -> list[HostCode]:
    """Breadth first. Where several files define a symbol, the first one in this order serves them all."""
    chains = {program: [program]}
    order, seen = [program], set()
    for host in order:
        for name in wanted(host):
            library = None if name in seen else find(name, chains[host])
            seen.add(name)
            if library and library not in chains:
                chains[library] = [library, *chains[host]]
                order.append(library)
    return order


def locate(name: str, chain: Sequence[HostCode], folders: Sequence[PathLike]) -> str | None:
    """`folders` stand in for LD_LIBRARY_PATH, and come before it."""
    dynamic = chain[0].dynamic or Dynamic(0)
    paths = [name] if "/" in name else (os.path.join(folder, name) for folder in _folders(chain, dynamic, folders))
    return next((path for path in paths if _machine_of(path) == dynamic.machine), None)


def _folders(chain: Sequence[HostCode], dynamic: Dynamic, given: Sequence[PathLike]) -> Iterator[str]:
    multiarch = _MULTIARCH.get(dynamic.machine, "")

    def expanded(paths: Sequence[str], host: HostCode) -> Iterator[str]:
        origin = os.path.dirname(os.path.realpath(host.place.input.file))
        for path in paths:
            # What $LIB means depends on the distribution.
            for lib in ("lib64", f"lib/{multiarch}"):
                values = {"ORIGIN": origin, "LIB": lib, "PLATFORM": multiarch.partition("-")[0]}
                yield Template(path).safe_substitute(values)

    # DT_RPATH is inherited from the files that led here. DT_RUNPATH is not, and it switches DT_RPATH off.
    for host in chain:
        if host.dynamic and not host.dynamic.runpath and not dynamic.runpath:
            yield from expanded(host.dynamic.rpath, host)
    yield from (os.fspath(folder) for folder in given)
    yield from filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    yield from expanded(dynamic.runpath, chain[0])
    yield from _configured("/etc/ld.so.conf")
    yield from (f"{top}/{lib}" for lib in (f"lib/{multiarch}", "lib64", "lib") for top in ("", "/usr"))


@cache
def _configured(path: str, depth: int = 0) -> list[str]:
    """The folders from which ldconfig builds its cache."""
    import glob

    try:
        with open(path, errors="replace") as file:
            lines = [line.partition("#")[0].strip() for line in file]
    except OSError:
        return []
    folders = []
    for line in lines:
        if line.startswith("include ") and depth < 4:
            included = sorted(glob.glob(os.path.join(os.path.dirname(path), line.split(None, 1)[1])))
            folders += [folder for other in included for folder in _configured(other, depth + 1)]
        elif line.startswith("/"):
            folders.append(line)
    return folders


def _machine_of(path: str) -> int | None:
    """The dynamic linker passes over a library for another processor."""
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            return elf.header(Bytes(file.read(20), NestedPath(path))).e_machine
    except OSError:
        return None
