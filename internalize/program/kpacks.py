"""Gives a library that ROCm's kpack has split the images that its runtime would load from .kpack files."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from ..containers.format import Place, kpack_scope
from ..containers.unpack import Unreadable
from ..errors import InputError
from ..host.format import HostCode
from ..names import listing, plural
from .contents import Contents

_ANY_GPU = "@GFXARCH@"


def _installed_at(place: Place) -> str:
    """Packages are unpacked over one another, so a member goes by its name alone."""
    file = place.origin.file
    return os.path.realpath(file) if place.file == file else os.path.normpath(place.file.rpartition(" > ")[2])


def _patterns(host: HostCode) -> list[str]:
    folder = os.path.dirname(_installed_at(host.place))
    paths = (os.path.normpath(os.path.join(folder, path)) for path in (host.kpack.paths if host.kpack else ()))
    return [glob.escape(path).replace(_ANY_GPU, "*") for path in paths]


def beside(host: HostCode) -> list[str]:
    """The archives of a host file that is on disk."""
    patterns = _patterns(host) if not host.place.origin.parts else []
    paths = sorted(path for pattern in patterns if "\0" not in pattern for path in glob.glob(pattern))
    return [path if os.path.isabs(host.place.file) else os.path.relpath(path) for path in paths if os.path.isfile(path)]


def key_of(entry: str) -> tuple[str, str]:
    """The host file's name and the fat binary's number, from `lib/libfoo.so#0 gfx90a`."""
    name, _, number = entry.rpartition(" ")[0].rpartition("#")
    return name, number


def joined(contents: Contents) -> Contents:
    split: dict[str, list[tuple[HostCode, list[str]]]] = {}
    for host in contents.hosts:
        if host.kpack:
            split.setdefault(host.kpack.name, []).append((host, _patterns(host)))

    def places(place: Place) -> list[Place]:
        name, number = key_of(place.origin.parts[-1]) if place.origin.parts else ("", "")
        if name not in split or not number.isdecimal():
            return [place]
        paths = {_installed_at(place), os.path.abspath(place.file)}
        return [
            place._replace(scopes=(host.scope, kpack_scope(host.place.origin, int(number[:10]))))
            for host, patterns in split[name]
            if any(fnmatchcase(path, pattern) for pattern in patterns for path in paths)
        ] or [place]

    finished = tuple(replace(code, place=place) for code in contents.finished for place in places(code.place))
    unreadable = [part._replace(place=place) for part in contents.unreadable for place in places(part.place)]
    found = {scope for code in finished for scope in code.place.scopes}
    found |= {scope for part in unreadable for scope in part.place.scopes}
    return contents._replace(finished=finished, unreadable=(*unreadable, *_missing(contents.hosts, found)))


def _missing(hosts: Iterable[HostCode], found: set[str]) -> Iterator[Unreadable]:
    for host in hosts:
        if host.kpack and (absent := {need.scope for need in host.needs if need.language == "hip"} - found):
            cause = (
                f"kpack has moved its device code to {listing(list(host.kpack.paths))}, and no such file was found "
                f"with {plural(len(absent), 'image')} of {host.kpack.name}; install it, or name its package too"
            )
            yield Unreadable(InputError(host.place.origin, cause), host.place._replace(scopes=tuple(sorted(absent))))
