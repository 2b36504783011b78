"""Sorts the objects, archives and IR among the inputs into the programs that they will be linked into."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..containers.format import ContainerContext, InputFile
from ..facts.exemptions import Exemption
from ..host.format import HostCode
from ..inputs.commands import Commands
from ..inputs.contents import Contents, DeviceIR
from ..inputs.outcomes import Diagnostic
from ..inputs.shares import Share
from ..link_commands.command import LinkCommand
from ..model import NestedPath
from ..passes.archives import LinkInput, select
from .host_of_module import HostOfModule
from .lineage import Lineage, LinkFile, names_in


@dataclass(frozen=True, eq=False)
class LinkInputs:
    """The files of one host link and its device links."""

    hosts: Sequence[HostCode]
    ir: Sequence[DeviceIR]
    whole_archive: bool = False
    command: LinkCommand | None = None
    product: HostCode | None = None
    """The finished program, if that is among the inputs too."""
    flag_is_unused: bool = False
    """These are the spare members of an archive, and the program that took its other members has no AMDGPU flag."""

    @cached_property
    def _whole(self) -> set[str]:
        return {os.path.realpath(f.path) for f in self.command.files if f.whole_archive} if self.command else set()

    def is_lazy(self, place: ContainerContext) -> bool:
        is_whole = self.whole_archive or (self._whole and os.path.realpath(place.origin.file) in self._whole)
        return bool(place.member) and not is_whole

    @cached_property
    def linked_hosts(self) -> list[HostCode]:
        """The host code that the host link takes. An archive member that it leaves out registers nothing."""
        tables = {host: host.table._replace(lazy=self.is_lazy(host.place)) for host in self.hosts if host.table}
        if all(table.lazy for table in tables.values()) and not (self.command and self.command.undefined):
            return list(self.hosts)
        objects = list(tables)
        asked = LinkInput((), self.command.undefined if self.command else (), lazy=False)
        taken = {objects[index - 1] for index in select([asked, *tables.values()]) if index}
        return [host for host in self.hosts if host in taken or not host.table]


def sort_into_links(
    contents: Contents, commands: Commands, hosts: HostOfModule, share: Share
) -> tuple[list[LinkInputs], list[Diagnostic]]:
    """By the best evidence for each file: a link command, then a finished program, then its symbols."""
    sorter = _Sorter(contents, hosts)
    sorter.by_commands(commands.all)
    excluded = [item for command, reason in commands.excluded for item in sorter.exclude(command, reason)]
    if share.is_corpus:
        sorter.by_files()
    else:
        sorter.drop_archived_copies()
        sorter.by_programs()
        has_requests = bool(share.options.need or share.options.need_file)
        sorter.by_symbols(named={os.fspath(path) for path in share.paths}, has_requests=has_requests)
    groups = [replace(group, whole_archive=share.options.whole_archive) for group in sorter.groups]
    return groups, [*excluded, *sorter.lineage.doubts.values()]


class _Sorter:
    """Each step takes the files that it can place out of `_hosts` and `_ir`."""

    def __init__(self, contents: Contents, host_of: HostOfModule) -> None:
        self._contents, self._host_of = contents, host_of
        self._hosts = [host for host in contents.hosts if not host.is_linked]
        self._ir = [module for module in contents.ir if not module.place.linked_in]
        self._libraries = {m: None for m in self._ir if m not in host_of.of and not names_in(m)}
        """Device code with no host side and no kernel, which any number of links may use."""
        self.lineage = Lineage(contents, host_of)
        self.groups: list[LinkInputs] = []
        self._archive_of = {m.identity: m.place.input for m in self._ir if m.place.member}

    def _remove(self, files: set[LinkFile]) -> None:
        self._hosts = [host for host in self._hosts if host not in files]
        host_of = self._host_of.of
        self._ir = [m for m in self._ir if m in self._libraries or not (m in files or host_of.get(m) in files)]

    def by_commands(self, commands: Iterable[LinkCommand]) -> None:
        for group in map(self._of_command, commands):
            if group.product and not self.lineage.is_output(group.product, group.linked_hosts):
                group = replace(group, product=None)
            if group.ir or not (group.command and group.command.was_found):
                self.groups.append(group)
        copies = {module.identity for group in self.groups for module in _without(group.ir, self._libraries)}
        placed: set[LinkFile] = {host for group in self.groups for host in group.hosts}
        self._remove(placed | {self._host_of.embedding.get(m, m) for m in self._ir if m.identity in copies})

    def exclude(self, command: LinkCommand, reason: str) -> list[InputFile]:
        """Leaves out the objects of a program that is left out. Its archives are libraries in their own right."""
        group = self._of_command(command)
        files: list[LinkFile] = [*group.hosts, *_without(group.ir, self._libraries)]
        objects = [file for file in files if not file.place.member]
        self._remove(set(objects))
        return [InputFile(file.place.input, "excluded", f"{reason}, its program") for file in objects]

    def _of_command(self, command: LinkCommand) -> LinkInputs:
        real_paths = self._contents.real_paths
        order = {os.path.realpath(file.path): at for at, file in enumerate(command.files)}

        def position(file: LinkFile) -> int:
            return order.get(real_paths[file.place.origin.file], -1)

        hosts = sorted((host for host in self._hosts if position(host) >= 0), key=position)
        ir = sorted((module for module in self._ir if position(module) >= 0), key=position)
        if not command.was_found:  # A device library that is named beside the command, such as the runtime, joins it.
            ir += (module for module in self._libraries if position(module) < 0)
        output = os.path.realpath(command.output)
        programs = (host for host in self._contents.hosts if host.is_linked and not host.place.origin.parts)
        product = next((host for host in programs if real_paths[host.place.origin.file] == output), None)
        return LinkInputs(hosts, ir, command=command, product=product)

    def by_files(self) -> None:
        files: dict[NestedPath, tuple[list[HostCode], list[DeviceIR]]] = {}
        for module in self._ir:
            files.setdefault(module.place.input, ([], []))[1].append(module)
        for host in self._hosts:
            files.setdefault(host.place.input, ([], []))[0].append(host)
        self.groups += (LinkInputs(hosts, ir) for hosts, ir in files.values())

    def drop_archived_copies(self) -> None:
        """A build folder has both an archive and the objects that it was made from."""
        loose = {module.identity for module in self._ir if not module.place.member}
        self._ir = [module for module in self._ir if not module.place.member or module.identity not in loose]
        with_code = set(map(self._host_of.embedding.get, self._ir))
        self._hosts = [host for host in self._hosts if host in with_code or host not in self._host_of.fat]

    def by_programs(self) -> None:
        placed: set[LinkFile] = set()
        for program in (h for h in self._contents.hosts if h.is_linked and self.lineage.has_device_code(h)):
            parts = self.lineage.parts_of(program, self._hosts, self._ir)
            placed |= parts
            if parts and all(group.product is not program for group in self.groups):
                self.groups.append(self._of_program(program, parts))
        self._remove(placed)
        self.lineage.doubts = {file: note for file, note in self.lineage.doubts.items() if file not in placed}

    def _of_program(self, program: HostCode, parts: set[LinkFile]) -> LinkInputs:
        """One copy of each object, since a source file may have been compiled for several programs."""
        chosen = {frozenset(n.symbol for n in h.needs) or h: h for h in reversed(self._hosts) if h in parts}.values()
        hosts = [host for host in self._hosts if host in chosen or (host.place.member and not host.needs)]
        ir = [m for m in self._ir if m in parts or m in self._libraries or self._host_of.of.get(m) in hosts]
        return LinkInputs(hosts, ir, product=program)

    def by_symbols(self, named: Collection[str], *, has_requests: bool) -> None:
        """Everything that is left is one link, unless several objects define `main`."""
        has_names = any(host.needs for host in self._hosts) or any(map(names_in, self._ir))
        is_compilers = self._contents.compiled and not has_requests and all(map(_is_compilers_library, self._ir))
        if (self.groups or is_compilers) and not has_names:
            return
        flagless = (group for group in self.groups if group.product and self.lineage.shows_no_flag(group.product))
        without_flag = self._archives(module for group in flagless for module in group.ir)
        for hosts in _programs_by_main(self._hosts):
            members = set(hosts)
            ir = [m for m in self._ir if m not in self._host_of.of or self._host_of.of[m] in members]
            group = LinkInputs(hosts, ir, flag_is_unused=bool(without_flag) and self._archives(ir) <= without_flag)
            self.groups.append(_with_one_copy(group, self._host_of, named))

    def _archives(self, modules: Iterable[DeviceIR]) -> set[NestedPath | DeviceIR]:
        """The archive that has each module or a copy of it. A module that is in none stands for itself."""
        return {self._archive_of.get(module.identity, module) for module in modules if names_in(module)}


def _without(modules: Iterable[DeviceIR], others: Iterable[DeviceIR]) -> list[DeviceIR]:
    unwanted = set(others)
    return [module for module in modules if module not in unwanted]


def _is_compilers_library(module: DeviceIR) -> bool:
    """Such as libdevice or ocml, which packages ship for links that happen at run time."""
    visible = (name for name, s in module.unit.outline.symbols.items() if s.defined and s.in_symbol_table)
    return any(map(Exemption.COMPILERS_LIBRARY.covers, visible))


def _programs_by_main(hosts: Sequence[HostCode]) -> list[Sequence[HostCode]]:
    mains = [host for host in hosts if host.table and not host.table.lazy and "main" in host.table.defined]
    if len(mains) < 2:
        return [hosts]
    others = [host for host in hosts if host not in mains]
    programs: list[Sequence[HostCode]] = [_linked_with(main, mains, others) for main in mains]
    taken = {host for program in programs for host in program}
    if rest := [host for host in others if host not in taken and not host.place.member]:
        programs.append([*rest, *(host for host in others if host.place.member)])
    return programs


def _with_one_copy(group: LinkInputs, host_of: HostOfModule, named: Collection[str]) -> LinkInputs:
    """A search may meet one file in two places, such as lib/ and lib64/. Files that were named are all meant."""
    first: dict[tuple[int, str], NestedPath] = {}
    copies = {
        module
        for module in group.ir
        if first.setdefault(module.identity, module.place.input) != module.place.input
        and str(module.place.input) not in named
    }
    ir = [module for module in group.ir if module not in copies]
    spare = set(map(host_of.embedding.get, copies)) - set(map(host_of.embedding.get, ir))
    return replace(group, hosts=[host for host in group.hosts if host not in spare], ir=ir)


def _linked_with(main: HostCode, mains: Sequence[HostCode], others: Sequence[HostCode]) -> list[HostCode]:
    """The objects that a program's `main` refers to or shares a folder with, and the archives."""
    folder = os.path.dirname(str(main.place.input))
    is_alone = sum(os.path.dirname(str(other.place.input)) == folder for other in mains) == 1
    beside = [h for h in others if is_alone and not h.place.member and os.path.dirname(str(h.place.input)) == folder]
    objects = [(host, host.table) for host in (main, *beside, *others) if host.table]
    tables = [table._replace(lazy=at > len(beside)) for at, (_, table) in enumerate(objects)]
    taken = {objects[index][0] for index in select(tables)}
    return [main, *(host for host in others if host in taken or host.place.member)]
