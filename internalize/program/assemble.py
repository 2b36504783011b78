"""Builds a `Program`: reads the files, forms the links, and pairs needs with images."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from ..containers.format import Place
from ..errors import UsageError
from ..host.entries import from_container
from ..host.lists import requested_needs
from ..model import Need
from ..names import listing, plural
from ..options import Options, PathLike
from ..results import Problem
from . import coverage
from .contents import Contents, FinishedCode
from .images import DeviceImage, FinishedImage, LinkedImage
from .links import DeviceLink, form_links
from .load import load
from .pairing import Pairing, linked_hosts
from .program import Program


def assemble(paths: Sequence[PathLike], options: Options, *, keep_data: bool = False) -> Program:
    if isinstance(paths, str | os.PathLike) or not paths:
        raise UsageError("the inputs must be a list of one path or more")
    requested = requested_needs(options)
    contents = load(paths, options, keep_data=keep_data)
    libraries = {os.fspath(path): load([path], options) for path in options.builtin}
    problems = [Problem(u.error.origin, u.error.cause) for u in contents.unreadable if options.selects(u.place.arch)]
    for path, library in libraries.items():
        problems += (Problem(u.error.origin, u.error.cause) for u in library.unreadable)
        if not library.ir and not library.unreadable:
            problems.append(Problem(path, "--builtin takes a library of device bitcode"))
    builtins = [ir for library in libraries.values() for ir in library.ir]
    files = [file for found in (contents, *libraries.values()) for file in found.files]
    links = [*map(_linked_image, form_links(contents.ir, builtins, whole_archive=options.whole_archive))]
    finished = [*map(_finished_image, contents.finished)]

    def selects(image: DeviceImage) -> bool:
        return options.selects(image.arch, is_ptx=image.is_ptx)

    images = [*links, *finished]
    if not images and not problems:
        problems.append(coverage.no_device_code(files))
    elif images and not any(map(selects, images)):
        problems.append(coverage.nothing_selected(images, options))
    if libraries and not any(image.link.builtins for image in links) and not problems:
        problems.append(Problem("", "no device IR among the inputs has the target of the --builtin libraries"))

    pairing = Pairing(links, finished)
    notes, lookup_problems = _pair(pairing, contents, options)
    pairing.add_requested(requested)
    links, finished = [*pairing.paired(links)], [*pairing.paired(finished)]
    _check_registrations(contents, finished, notes, lookup_problems)
    return Program(
        contents=contents,
        links=tuple(filter(selects, links)),
        finished=tuple(filter(selects, finished)),
        unselected=tuple(image for image in (*links, *finished) if not selects(image)),
        problems=tuple(problems),
        lookup_problems=tuple(lookup_problems),
        notes=tuple(notes),
        files=(*files, *(os.fspath(path) for path in (*options.keep_file, *options.need_file))),
    )


def with_needs(program: Program, needs: Sequence[Need]) -> Program:
    """The program with more names that must resolve."""
    pairing = Pairing(program.links, program.finished)
    pairing.add_requested(needs)
    return replace(program, links=pairing.paired(program.links), finished=pairing.paired(program.finished))


def _stated(places: Sequence[Place]) -> tuple[Need, ...]:
    return tuple(need for p in places for need in from_container(p.kernels, p.variables, str(p.origin)))


def _linked_image(link: DeviceLink) -> LinkedImage:
    places = tuple(ir.place for ir in (*link.taken, *link.left_out))
    needs = _stated(places)
    return LinkedImage(
        origin=link.name, triple=link.triple, arch=link.arch, format="ir",
        places=places, needs=needs, has_host=bool(needs), link=link,
    )  # fmt: skip


def _finished_image(code: FinishedCode) -> FinishedImage:
    exports, needs = code.exports, _stated([code.place])
    return FinishedImage(
        origin=str(code.place.origin), triple=exports.triple, arch=exports.arch, format=exports.format,
        places=(code.place,), needs=needs, has_host=bool(needs), exports=exports,
    )  # fmt: skip


def _pair(pairing: Pairing, contents: Contents, options: Options) -> tuple[list[str], list[Problem]]:
    notes, problems = [], []
    hosts = contents.hosts
    linked = set(linked_hosts(hosts, whole_archive=options.whole_archive))
    # An archive member with finished code is complete in itself, so it is checked even if no link takes it.
    finished = {scope for code in contents.finished for scope in code.place.scopes}
    counted = linked.union(host for host in hosts if str(host.place.origin) in finished)
    if skipped := [str(host.place.origin) for host in hosts if host.needs and host not in counted]:
        notes.append(
            f"the host link does not take {listing(skipped)}, so the names registered there are not "
            "checked; --whole-archive takes every member"
        )
    unreadable = {scope for part in contents.unreadable for scope in part.place.scopes}
    loose = pairing.add_own((need for host in hosts if host in counted for need in host.needs), unreadable)
    if (unmatched := pairing.add_loose(loose)) and (contents.ir or contents.finished):
        need = unmatched[0]
        problems.append(Problem(need.origin, f"no device code for its {need.language.upper()} look-ups was given"))
    return notes, problems


def _check_registrations(
    contents: Contents, finished: Sequence[FinishedImage], notes: list[str], problems: list[Problem]
) -> None:
    by_scope: dict[str, list[FinishedImage]] = {}
    for image in finished:
        for scope in image.scopes:
            by_scope.setdefault(scope, []).append(image)
    for host in contents.hosts:
        images = by_scope.get(str(host.place.origin), [])
        if found := list(coverage.unregistered(host, images)):
            problems += found
        elif host.unpaired and len({image.places[0].scopes for image in images}) > 1:
            notes.append(
                f"{host.place.origin}: {plural(host.unpaired, 'registration')} could not be tied to one fat binary, "
                "so any image of the same target may resolve them"
            )
