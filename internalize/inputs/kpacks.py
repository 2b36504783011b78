"""Gives a library that ROCm's kpack has split the images that its runtime would load from .kpack files."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from ..base.names import listing, plural
from ..containers.format import Place
from ..containers.unpack import Unreadable
from ..errors import InputError
from ..host.format import HostCode
from ..model import Scope
from .contents import Contents

_ANY_GPU = "@GFXARCH@"


def _installed_at(place: Place) -> str:
    """Packages are unpacked over one another, so a member goes by its name alone."""
    return os.path.normpath(place.input.member) if place.is_packaged else os.path.realpath(place.input.file)


def _patterns(host: HostCode) -> list[str]:
    folder = os.path.dirname(_installed_at(host.place))
    paths = (os.path.normpath(os.path.join(folder, path)) for path in (host.kpack.paths if host.kpack else ()))
    return [glob.escape(path).replace(_ANY_GPU, "*") for path in paths]


def beside(host: HostCode) -> list[str]:
    """The archives of a host file that is on disk."""
    patterns = _patterns(host) if not host.place.origin.parts else []
    paths = sorted(path for pattern in patterns if "\0" not in pattern for path in glob.glob(pattern))
    return [
        path if os.path.isabs(host.place.input.file) else os.path.relpath(path)
        for path in paths
        if os.path.isfile(path)
    ]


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
        name, number = key_of(place.origin.member)
        if name not in split or not number.isdecimal():
            return [place]
        paths = {_installed_at(place), os.path.abspath(place.input.file)}
        return [
            place._replace(scopes=(host.scope, Scope(host.place.origin, "kpack", int(number[:10]))))
            for host, patterns in split[name]
            if any(fnmatchcase(path, pattern) for pattern in patterns for path in paths)
        ] or [place]

    finished = tuple(replace(code, place=place) for code in contents.finished for place in places(code.place))
    unreadable = [part._replace(place=place) for part in contents.unreadable for place in places(part.place)]
    found = {scope for code in finished for scope in code.place.scopes}
    found |= {scope for part in unreadable for scope in part.place.scopes}
    return contents._replace(finished=finished, unreadable=(*unreadable, *_missing(contents.hosts, found)))


def _missing(hosts: Iterable[HostCode], found: set[Scope]) -> Iterator[Unreadable]:
    for host in hosts:
        if host.kpack and (absent := {n.scope for n in host.needs if n.scope and n.language == "hip"} - found):
            cause = (
                f"kpack has moved its device code to {listing(list(host.kpack.paths))}, and no such file was found "
                f"with {plural(len(absent), 'image')} of {host.kpack.name}; install it, or name its package too"
            )
            yield Unreadable(InputError(host.place.origin, cause), host.place._replace(scopes=tuple(sorted(absent))))
