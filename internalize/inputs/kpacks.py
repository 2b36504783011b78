"""Gives a library that ROCm's kpack has split the images that its runtime would load from .kpack files."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from ..base.names import listing, plural
from ..containers.format import ContainerContext, InputFile
from ..containers.unpack import Unreadable
from ..errors import InputError
from ..gpus.processors import AMD_SPIRV
from ..gpus.targets import CodeTarget
from ..host.format import HostCode
from ..model import LookupScope, NestedPath
from .contents import Contents, KpackArchive

_ANY_GPU = "@GFXARCH@"


def _installed_at(place: ContainerContext) -> str:
    """Packages are unpacked over one another, so a member goes by its name alone."""
    return os.path.normpath(place.input.member) if place.is_packaged else os.path.realpath(place.input.file)


def _paths(host: HostCode) -> list[str]:
    """Where the runtime looks. Two variables name archives in place of the library's own paths, or before them."""
    only, first = (os.environ.get(name, "").split(":") for name in ("ROCM_KPACK_PATH", "ROCM_KPACK_PATH_PREFIX"))
    folder = os.path.dirname(_installed_at(host.place))
    built_in = [os.path.normpath(os.path.join(folder, path)) for path in (host.kpack.paths if host.kpack else ())]
    return [os.path.realpath(path) for path in (only if any(only) else first) if path] + ([] if any(only) else built_in)


def _is_searched(path: str, template: str, code: CodeTarget) -> bool:
    """The runtime puts a GPU's target in the name, with each subset of its modes, and then its generic target."""
    if code.processor == AMD_SPIRV or _ANY_GPU not in template:
        return code.processor != AMD_SPIRV and path == template
    start, _, end = template.partition(_ANY_GPU)
    named = CodeTarget.of(path.removeprefix(start).removesuffix(end))
    return path == f"{start}{named}{end}" and named.runs_on(code.gpu) and named.processor != AMD_SPIRV


def _glob(template: str) -> str:
    return glob.escape(template).replace(_ANY_GPU, "*")


def beside(host: HostCode) -> list[str]:
    """The archives of a host file that is on disk."""
    patterns = [_glob(path) for path in _paths(host)] if not host.place.origin.parts else []
    paths = sorted(path for pattern in patterns if "\0" not in pattern for path in glob.glob(pattern))
    is_absolute = os.path.isabs(host.place.input.file)
    return [path if is_absolute else os.path.relpath(path) for path in paths if os.path.isfile(path)]


def key_of(entry: str) -> tuple[str, str]:
    """The host file's name and the fat binary's number, from `lib/libfoo.so#0 gfx90a`."""
    name, _, number = entry.rpartition(" ")[0].rpartition("#")
    return name, number


def joined(contents: Contents) -> Contents:
    split: dict[str, list[tuple[HostCode, list[str]]]] = {}
    for host in contents.hosts:
        if host.kpack:
            split.setdefault(host.kpack.name, []).append((host, _paths(host)))

    passed_over: dict[NestedPath, str] = {}

    def places(place: ContainerContext) -> list[ContainerContext]:
        name, number = key_of(place.origin.member)
        if name not in split or not number.isdecimal():
            return [place]
        paths = {_installed_at(place), os.path.abspath(place.input.file)}
        pairs = [(host, path, template) for host, templates in split[name] for template in templates for path in paths]
        hosts = dict.fromkeys(
            h for h, path, template in pairs if _is_searched(path, template, CodeTarget.of(place.arch))
        )
        if not hosts and any(fnmatchcase(path, _glob(template)) for _, path, template in pairs):
            passed_over[place.input] = f"the runtime never looks for {place.arch} code in an archive of this name"
            return []
        scopes = [(host.scope, LookupScope(host.place.origin, "kpack", int(number[:10]))) for host in hosts]
        return [place._replace(scopes=pair) for pair in scopes] or [place]

    compiled = tuple(replace(code, place=place) for code in contents.compiled for place in places(code.place))
    unreadable = [part._replace(place=place) for part in contents.unreadable for place in places(part.place)]
    found = {scope for code in compiled for scope in code.place.scopes}
    found |= {scope for part in unreadable for scope in part.place.scopes}
    inputs = (*contents.inputs, *(InputFile(file, "excluded", reason) for file, reason in passed_over.items()))
    archives = {host.place.origin: list(_archives(paths, inputs)) for same in split.values() for host, paths in same}
    unreadable += _missing(contents.hosts, found)
    return contents._replace(compiled=compiled, unreadable=tuple(unreadable), inputs=inputs, kpack_archives=archives)


def _archives(templates: Iterable[str], inputs: Iterable[InputFile]) -> Iterator[KpackArchive]:
    files = dict.fromkeys(item.file for item in inputs if item.file.path.endswith(".kpack"))
    for start, _, end in (template.partition(_ANY_GPU) for template in templates if _ANY_GPU in template):
        for file in files:
            if (path := _installed_at(ContainerContext.of(file))).startswith(start) and path.endswith(end):
                yield KpackArchive(CodeTarget.of(path.removeprefix(start).removesuffix(end)), file)


def _missing(hosts: Iterable[HostCode], found: set[LookupScope]) -> Iterator[Unreadable]:
    for host in hosts:
        if host.kpack and (absent := {n.scope for n in host.needs if n.scope and n.language == "hip"} - found):
            cause = (
                f"kpack has moved its device code to {listing(list(host.kpack.paths))}, and no such file was found "
                f"with {plural(len(absent), 'image')} of {host.kpack.name}; install it, or name its package too"
            )
            yield Unreadable(InputError(host.place.origin, cause), host.place._replace(scopes=tuple(sorted(absent))))
