"""Builds a `Program`: reads the files, forms the links, and pairs needs with images."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..containers.format import Place
from ..errors import UsageError
from ..host.entries import from_container
from ..host.format import HostCode
from ..host.lists import requested_needs
from ..model import Need
from ..names import listing, plural
from ..options import Options, PathLike
from ..results import Input
from . import coverage
from .contents import Contents, DeviceIR, FinishedCode
from .groups import Group, Owners, guess_groups
from .images import DeviceImage, FinishedImage, LinkedImage
from .links import DeviceLink, form_links
from .load import load
from .outcomes import Gap
from .pairing import Pairing
from .program import Program
from .requested import with_raw_names


def assemble(paths: Sequence[PathLike], options: Options, *, keep_data: bool = False) -> Program:
    if isinstance(paths, str | os.PathLike) or not paths:
        raise UsageError("the inputs must be a list of one path or more")
    requested = requested_needs(options)
    return _Assembler(load(paths, options, keep_data=keep_data), options).program(paths, requested)


class _Assembler:
    def __init__(self, contents: Contents, options: Options) -> None:
        self._contents = contents
        self._options = options
        self._gaps = list(coverage.unreadable(u for u in contents.unreadable if options.selects(u.place.arch)))
        self._lookup_gaps: list[Gap] = []
        self._notes: list[str] = []
        self._files = list(contents.files)
        self._inputs = {item.path: item for item in contents.inputs}
        self._without_image: list[tuple[HostCode, tuple[Need, ...]]] = []
        self._objects = [host for host in contents.hosts if not host.is_linked]
        self._owners = Owners(contents.hosts, contents.ir)
        self._builtins = [ir for path in options.builtin for ir in self._builtin(path)]

    def _builtin(self, path: PathLike) -> Sequence[DeviceIR]:
        library = load([path], self._options)
        self._files += library.files
        self._inputs |= {i.path: i._replace(outcome="checked") for i in library.inputs if library.ir}
        self._gaps += coverage.unreadable(library.unreadable)
        if not library.ir and not library.unreadable:
            self._gaps.append(Gap(os.fspath(path), "--builtin takes a library of device bitcode", (os.fspath(path),)))
        return library.ir

    def program(self, paths: Sequence[PathLike], requested: Sequence[Need]) -> Program:
        contents, options = self._contents, self._options
        groups = guess_groups(contents, self._objects, self._owners, whole_archive=options.whole_archive)
        grouped = {group: self._links(group) for group in groups}
        links = [image for images in grouped.values() for image in images]
        links += self._links(Group((), [ir for ir in contents.ir if ir.place.linked_in]))
        finished = [_finished_image(code) for code in contents.finished if code.place.region != "prelink"]
        pairing = Pairing((*links, *finished))
        self._pair(pairing, grouped, finished)
        images = [*pairing.paired(links), *pairing.paired(finished)]
        names = (name for i in images for name in (*i.definitions(), *i.other_names(), *(n.symbol for n in i.needs)))
        pairing.assign(list(with_raw_names(requested, names)), [*links, *finished])
        links, finished = [*pairing.paired(links)], [*pairing.paired(finished)]
        self._check_registrations(finished)
        self._check_coverage(paths, links, finished)

        def selects(image: DeviceImage) -> bool:
            return options.selects(image.arch, is_ptx=image.is_ptx)

        return Program(
            contents=contents,
            links=tuple(filter(selects, links)),
            finished=tuple(filter(selects, finished)),
            unselected=tuple(image for image in (*links, *finished) if not selects(image)),
            prelinked=tuple(_finished_image(code) for code in contents.finished if code.place.region == "prelink"),
            without_image=tuple(self._without_image),
            gaps=tuple(self._gaps),
            lookup_gaps=tuple(self._lookup_gaps),
            inputs=self._outcomes((*links, *finished), selects),
            notes=tuple(self._notes),
            files=(*self._files, *(os.fspath(path) for path in (*options.keep_file, *options.need_file))),
        )

    def _links(self, group: Group) -> list[LinkedImage]:
        targets: dict[str, list[str]] = {}
        for ir in group.ir:
            if host := self._owners.embedding.get(ir):
                targets.setdefault(str(host.place.origin), []).append(ir.arch or ir.triple)
        hosted = {ir for ir in group.ir if ir in self._owners.of or ir.place.kernels or ir.place.variables}
        images = []
        for link in form_links(group.ir, self._builtins, whole_archive=group.whole_archive):
            hosts = (self._owners.embedding.get(ir) for ir in (*link.taken, *link.left_out))
            present = {str(host.place.origin) for host in hosts if host}
            absent = {origin: archs for origin, archs in targets.items() if origin not in present}
            images.append(_linked_image(replace(link, hosted=hosted, absent=absent)))
        return images

    def _pair(
        self, pairing: Pairing, grouped: Mapping[Group, Sequence[LinkedImage]], finished: Sequence[FinishedImage]
    ) -> None:
        contents = self._contents
        unreadable = {scope for part in contents.unreadable for scope in part.place.scopes}
        # A file with finished code is complete in itself, so it is checked even if no link takes it.
        left = {host: pairing.add_own(host, unreadable) for host in contents.hosts}
        self._without_image += ((host, tuple(needs)) for host, needs in left.items() if needs and host.is_linked)
        owned = {host.scope for host in contents.hosts}
        bare = [image for image in finished if not image.scopes & owned and image.region != "data"]
        fat = set(self._owners.embedding.values())
        for group, links in grouped.items():
            for host in group.linked_hosts:
                if host in fat:
                    pairing.add_embedded(left[host], host, links)
                    continue
                own = [i for i in links if any(self._owners.of.get(ir) is host for ir in i.link.taken)]
                if (unmatched := pairing.add_loose(left[host], [*links] if own else [*links, *bare])) and (
                    contents.ir or contents.finished
                ):
                    message = f"no device code for its {unmatched[0].language.upper()} look-ups was given"
                    self._lookup_gaps.append(Gap(str(host.place.origin), message, (host.place.file,)))
        counted = {host for group in grouped for host in group.linked_hosts}
        members = (host for group in grouped for host in group.hosts if left[host] and host not in counted)
        if skipped := list(dict.fromkeys(str(host.place.origin) for host in members)):
            self._notes.append(
                f"the host link does not take {listing(skipped)}, so the names registered there are not "
                "checked; --whole-archive takes every member"
            )

    def _check_registrations(self, finished: Sequence[FinishedImage]) -> None:
        by_scope: dict[str, list[FinishedImage]] = {}
        for image in finished:
            for scope in image.scopes:
                by_scope.setdefault(scope, []).append(image)
        for host in self._contents.hosts:
            images = by_scope.get(host.scope, [])
            if not host.problems and (found := list(coverage.unregistered(host, images))):
                self._lookup_gaps += found
            elif host.unpaired and len({image.places[0].scopes for image in images}) > 1:
                self._notes.append(
                    f"{host.place.origin}: {plural(host.unpaired, 'registration')} could not be tied to one fat "
                    "binary, so any image of the same target may resolve them"
                )

    def _check_coverage(
        self, paths: Sequence[PathLike], links: Sequence[LinkedImage], finished: Sequence[FinishedImage]
    ) -> None:
        contents, gaps = self._contents, self._gaps
        gaps += coverage.empty_folders(paths, contents, has_exclusions=bool(self._options.exclude))
        for item in coverage.debug_files(contents.hosts):
            if isinstance(item, Gap):
                gaps.append(item)
            else:
                self._inputs[item.path] = item
        targets = {(image.arch, image.is_ptx) for image in (*links, *finished)}
        targets |= {(part.place.arch, False) for part in contents.unreadable if part.place.arch}
        notes, unmatched = coverage.unmatched_archs(targets, self._options)
        self._notes += notes
        gaps += unmatched
        if not links and not finished and not gaps and not self._without_image:
            gaps.append(coverage.no_device_code(contents))
        if self._options.builtin and not any(image.link.builtins for image in links) and not gaps:
            gaps.append(Gap("", "no device IR among the inputs has the target of the --builtin libraries"))

    def _outcomes(self, images: Sequence[DeviceImage], selects: Callable[[DeviceImage], bool]) -> tuple[Input, ...]:
        inputs, contents = self._inputs, self._contents
        for ir in contents.ir:
            inputs[ir.place.file] = Input(ir.place.file, "excluded", "it is a library that no link takes code from")
        for image in images:
            inputs.update((file, Input(file, "excluded", "--arch selects none of its images")) for file in image.inputs)
        with_code = {file for image in images for file in image.inputs}
        checked = {file for image in images if selects(image) for file in image.inputs}
        checked |= {host.place.file for host in contents.hosts if host.needs and host.place.file not in with_code}
        inputs.update((file, Input(file, "checked")) for file in checked)
        return tuple(inputs.values())


def with_needs(program: Program, needs: Sequence[Need]) -> Program:
    """The program with more names that must resolve."""
    pairing = Pairing(program.images)
    pairing.assign(needs, program.images)
    return program._replace(links=pairing.paired(program.links), finished=pairing.paired(program.finished))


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
