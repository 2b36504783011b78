"""Finds a program's shared libraries as glibc's dynamic linker would (ld.so(8)), without loading any."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from string import Template

from ..base.textio import PathLike
from ..containers.objects import elf
from ..containers.reader import Bytes
from ..facts.exemptions import Exemption
from ..host.format import Dynamic, HostCode
from ..model import Origin

_MULTIARCH = {elf.EM_X86_64: "x86_64-linux-gnu", elf.EM_AARCH64: "aarch64-linux-gnu"}
Find = Callable[[str, Sequence[HostCode]], HostCode | None]
"""Given a library's name and the chain of files that led to it, the nearest first."""


def wanted(host: HostCode) -> list[str]:
    """The libraries that it loads and that could hold kernels."""
    needed = host.dynamic.needed if host.dynamic else ()
    return [name for name in needed if not Exemption.RUNTIME_LIBRARY.covers(name)]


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
    own = chain[0].dynamic or Dynamic(0)
    paths = [name] if "/" in name else (os.path.join(folder, name) for folder in _folders(chain, own, folders))
    return next((path for path in paths if _machine_of(path) == own.machine), None)


def _folders(chain: Sequence[HostCode], own: Dynamic, given: Sequence[PathLike]) -> Iterator[str]:
    multiarch = _MULTIARCH.get(own.machine, "")

    def expanded(paths: Sequence[str], host: HostCode) -> Iterator[str]:
        origin = os.path.dirname(os.path.realpath(host.place.input.file))
        for path in paths:
            # What $LIB means depends on the distribution.
            for lib in ("lib64", f"lib/{multiarch}"):
                values = {"ORIGIN": origin, "LIB": lib, "PLATFORM": multiarch.partition("-")[0]}
                yield Template(path).safe_substitute(values)

    # DT_RPATH is inherited from the files that led here. DT_RUNPATH is not, and it switches DT_RPATH off.
    for host in chain:
        if host.dynamic and not host.dynamic.runpath and not own.runpath:
            yield from expanded(host.dynamic.rpath, host)
    yield from (os.fspath(folder) for folder in given)
    yield from filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    yield from expanded(own.runpath, chain[0])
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
            return elf.header(Bytes(file.read(20), Origin(path))).e_machine
    except OSError:
        return None
