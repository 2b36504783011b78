"""Builds a `Program`: reads the files, forms the links, and pairs needs with images."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..containers.format import Place
from ..errors import TooNewError, UsageError
from ..host.entries import from_container
from ..host.format import HostCode
from ..host.lists import requested_needs
from ..model import Need
from ..names import listing, plural
from ..options import Options, PathLike
from ..results import Input
from ..targets import is_known, runs_on
from . import coverage
from .commands import Commands
from .contents import Contents, DeviceIR, FinishedCode
from .groups import Group, form_groups
from .images import DeviceImage, FinishedImage, LinkedImage
from .links import DeviceLink, form_links
from .load import load
from .outcomes import Gap
from .owners import Owners
from .pairing import Pairing
from .program import Program
from .requested import with_raw_names
from .rocprim import Trampolines


def assemble(paths: Sequence[PathLike], options: Options, *, keep_data: bool = False) -> Program:
    if isinstance(paths, str | os.PathLike) or not (paths or options.link_command):
        raise UsageError("the inputs must be a list of one path or more, unless --link-command gives them")
    requested = requested_needs(options)
    commands = Commands(options)
    contents = load(paths, options, keep_data=keep_data, more=commands.files)
    return _Assembler(contents, options).program(paths, requested, commands)


class _Assembler:
    def __init__(self, contents: Contents, options: Options) -> None:
        self._contents = contents
        self._options = options
        self._gaps: list[Gap] = []
        self._lookup_gaps: list[Gap] = []
        self._spare: dict[str, str] = {}
        self._notes: list[str] = []
        self._files = list(contents.files)
        self._inputs = {item.path: item for item in contents.inputs}
        self._without_image: list[tuple[HostCode, tuple[Need, ...]]] = []
        self._owners = Owners(contents)
        self._builtins = [ir for path in options.builtin for ir in self._builtin(path)]

    def _builtin(self, path: PathLike) -> Sequence[DeviceIR]:
        library = load([path], self._options)
        self._files += library.files
        self._inputs |= {i.path: i._replace(outcome="checked") for i in library.inputs if library.ir}
        self._gaps += coverage.unreadable(library.unreadable)
        if not library.ir and not library.unreadable:
            self._gaps.append(Gap(os.fspath(path), "--builtin takes a library of device bitcode", (os.fspath(path),)))
        return library.ir

    def program(self, paths: Sequence[PathLike], requested: Sequence[Need], commands: Commands) -> Program:
        contents, options = self._contents, self._options
        groups = form_groups(contents, commands.all, self._owners, options)
        self._files += commands.read
        self._inputs |= {path: Input(path, "checked", "it has link commands") for path in commands.read}
        self._notes += commands.notes
        self._check_readable()
        grouped = {group: self._links(group) for group in groups if self._can_link(group)}
        links = [image for images in grouped.values() for image in images]
        links += self._links(Group((), [ir for ir in contents.ir if ir.place.linked_in]))
        finished = [_finished_image(code) for code in contents.finished if code.place.region != "prelink"]
        pairing = Pairing((*links, *finished))
        self._pair(pairing, grouped, finished)
        images = [*pairing.paired(links), *pairing.paired(finished)]
        names = (name for i in images for name in (*i.definitions(), *i.other_names(), *(n.symbol for n in i.needs)))
        judged = [image for image in links if options.policy or not image.product]
        pairing.assign(list(with_raw_names(requested, names)), [*judged, *finished])
        trampolines = Trampolines()
        links, finished = (
            trampolines.left_out_of(pairing.paired(links)),
            trampolines.left_out_of(pairing.paired(finished)),
        )
        if trampolines.absent:
            count = plural(len(trampolines.absent), "rocPRIM trampoline kernel")
            self._notes.append(f"{count} for other GPUs are absent from some images by design, and are not needs there")
        self._check_registrations(finished)
        self._check_coverage(paths, links, finished)

        def selects(image: DeviceImage) -> bool:
            return options.selects(image.arch, is_ptx=image.is_ptx)

        fat_binaries: dict[tuple[str, ...], list[FinishedImage]] = {}
        for image in finished:
            fat_binaries.setdefault(image.fat_binary, []).append(image)
        return Program(
            contents=contents,
            links=tuple(image for image in links if selects(image) and (options.policy or not image.product)),
            sources=tuple(image for image in links if image.product and selects(image)),
            finished=tuple(filter(selects, finished)),
            unselected=tuple(image for image in (*links, *finished) if not selects(image) and not image.product),
            prelinked=tuple(_finished_image(code) for code in contents.finished if code.place.region == "prelink"),
            fat_binaries=fat_binaries,
            without_image=tuple(self._without_image),
            gaps=tuple(self._gaps),
            lookup_gaps=tuple(self._lookup_gaps),
            inputs=self._outcomes((*links, *finished), selects),
            notes=tuple(self._notes),
            files=(*self._files, *(os.fspath(path) for path in (*options.keep_file, *options.need_file))),
        )

    def _check_readable(self) -> None:
        """An object that cannot be read is no gap if its finished program is checked in its place."""
        programs = [host for host in self._contents.hosts if host.is_linked and not self._options.policy]
        names = [{need.symbol for need in program.needs} for program in programs]
        objects = (host for host in self._contents.hosts if host.needs and not host.is_linked and not host.problems)
        spare = {h.scope for h in objects if any(needed.issuperset(n.symbol for n in h.needs) for needed in names)}
        for part in self._contents.unreadable:
            if isinstance(part.error, TooNewError) and spare.intersection(part.place.scopes):
                self._spare[part.place.file] = "its IR is too new to read, and its program is checked in its place"
            elif self._options.selects(part.place.arch):
                self._gaps += coverage.unreadable([part])

    def _can_link(self, group: Group) -> bool:
        command = group.command
        if command is None or group.product:
            return command is None or not command.missing
        if command.missing and command.was_found:
            self._notes.append(f"{command.output} is not built yet ({command.missing[0]}), so its link is not checked")
            return False
        self._gaps += (Gap(command.origin, reason, (command.origin,)) for reason in command.missing)
        if not command.links_device_code:
            fat = self._owners.fat
            self._without_image += ((host, host.needs) for host in group.linked_hosts if host in fat and host.needs)
        return command.links_device_code

    def _links(self, group: Group) -> list[LinkedImage]:
        targets: dict[str, list[str]] = {}
        for ir in group.ir:
            if host := self._owners.embedding.get(ir):
                targets.setdefault(str(host.place.origin), []).append(ir.arch or ir.triple)
        hosted = {
            ir
            for ir in group.ir
            if (ir in self._owners.of and ir.place.language != "sycl") or ir.place.kernels or ir.place.variables
        }
        # The classic driver unbundles only the targets on its command line. The linker wrapper takes them all.
        is_classic = any(ir.place.driver == "bundler" for ir in group.ir)
        archs = [a for a in group.command.archs if is_known(a)] if group.command and is_classic else []
        images = []
        formed = form_links(group.ir, self._builtins, group.is_lazy)
        for link in formed:
            if archs and not any(runs_on(link.arch, arch) for arch in archs):
                continue
            hosts = (self._owners.embedding.get(ir) for ir in (*link.taken, *link.left_out))
            present = {str(host.place.origin) for host in hosts if host}
            absent = {origin: archs for origin, archs in targets.items() if origin not in present}
            link = replace(link, hosted=hosted, absent=absent, command=group.command, targets=formed)
            images.append(_linked_image(link, group.product))
        for arch in archs:
            if group.command and not group.product and not any(runs_on(image.arch, arch) for image in images):
                self._gaps.append(Gap(group.command.origin, f"it links for {arch}, and no input has code for that"))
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
        fat = self._owners.fat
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
        members = (
            host for group in grouped if not group.product for host in group.hosts if left[host] and host not in counted
        )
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
        judged = {file for image in images if self._options.policy or not image.product for file in image.inputs}
        for image in images:
            reason = f"it is linked into {image.product}, which is checked in its place"
            inputs.update(
                (file, Input(file, "checked", reason)) for file in image.inputs if image.product and file not in judged
            )
        inputs.update((file, Input(file, "excluded", reason)) for file, reason in self._spare.items())
        return tuple(inputs.values())


def with_needs(program: Program, needs: Sequence[Need]) -> Program:
    """The program with more names that must resolve."""
    pairing = Pairing(program.images)
    pairing.assign(needs, program.images)
    return program._replace(links=pairing.paired(program.links), finished=pairing.paired(program.finished))


def _stated(places: Sequence[Place]) -> tuple[Need, ...]:
    return tuple(need for p in places for need in from_container(p.kernels, p.variables, str(p.origin)))


def _linked_image(link: DeviceLink, product: HostCode | None) -> LinkedImage:
    places = tuple(ir.place for ir in (*link.taken, *link.left_out))
    needs = _stated(places)
    return LinkedImage(
        origin=link.name, triple=link.triple, arch=link.arch, format="ir",
        places=places, needs=needs, has_host=bool(needs), link=link, product=product.scope if product else "",
    )  # fmt: skip


def _finished_image(code: FinishedCode) -> FinishedImage:
    exports, needs = code.exports, _stated([code.place])
    return FinishedImage(
        origin=str(code.place.origin), triple=exports.triple, arch=exports.arch, format=exports.format,
        places=(code.place,), needs=needs, has_host=bool(needs), exports=exports,
    )  # fmt: skip
