"""Sorts the objects, archives and IR among the inputs into the programs that they will be linked into."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..containers.format import ContainerContext, InputFile
from ..host.format import HostCode
from ..host.inferred import inferred_needs
from ..inputs.commands import Commands
from ..inputs.contents import Contents, DeviceIR
from ..inputs.outcomes import Diagnostic
from ..link_commands.command import LinkCommand
from ..model import NestedPath
from ..options import Options
from ..passes.archives import LinkInput, select
from .host_of_module import HostOfModule
from .lineage import Lineage


@dataclass(frozen=True, eq=False)
class LinkInputs:
    """The inputs of one link command."""

    hosts: Sequence[HostCode]
    ir: Sequence[DeviceIR]
    whole_archive: bool = False
    command: LinkCommand | None = None
    product: HostCode | None = None
    """The finished program, if that is among the inputs too."""
    flag_is_unused: bool = False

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


def form_groups(
    contents: Contents, commands: Commands, owners: HostOfModule, options: Options, named: Collection[str]
) -> tuple[list[LinkInputs], list[Diagnostic]]:
    """By the best evidence for each file: a link command, then a finished program, then its symbols."""
    hosts = [host for host in contents.hosts if not host.is_linked]
    ir = [module for module in contents.ir if not module.place.linked_in]
    finished = {scope for code in contents.finished for scope in code.place.scopes}
    programs = [host for host in contents.hosts if host.is_linked and host.scope in finished]
    libraries = [module for module in ir if module not in owners.of and not _names(module)]
    groups = [_of_command(command, contents, hosts, ir, libraries) for command in commands.all]
    evidence = Lineage(contents, owners)
    groups = [
        group if evidence.made(group.product, group.linked_hosts) else replace(group, product=None) for group in groups
    ]
    groups = [group for group in groups if group.ir or not (group.command and group.command.was_found)]
    used = {item for group in groups for item in (*group.hosts, *group.ir)}
    copies = {(module.digest, module.arch) for group in groups for module in group.ir if module not in libraries}
    used |= {owners.embedding.get(module, module) for module in ir if (module.digest, module.arch) in copies}
    diagnostics: list[Diagnostic] = []
    for command, reason in commands.excluded:  # Its archives are libraries in their own right.
        own = _of_command(command, contents, hosts, ir, ())
        items: list[HostCode | DeviceIR] = [*own.hosts, *own.ir]
        objects = [item for item in items if item not in used and not item.place.member]
        diagnostics += (InputFile(item.place.input, "excluded", f"{reason}, its program") for item in objects)
        used.update(objects)
    hosts = [host for host in hosts if host not in used]
    ir = _without_copies([m for m in ir if m in libraries or (m not in used and owners.of.get(m) not in used)])
    fat = set(map(owners.embedding.get, ir))
    hosts = [host for host in hosts if host in fat or host not in owners.fat]
    explained: set[HostCode | DeviceIR] = set()
    for program in programs:
        if found := {item for item in _objects_of(program, hosts, ir, owners) if evidence.is_in(item, program)}:
            explained |= found
            if all(group.product is not program for group in groups):
                groups.append(_of_program(program, found, hosts, ir, owners))
    hosts = [host for host in hosts if host not in explained]
    ir = [module for module in ir if module not in explained and owners.of.get(module) not in explained]
    # A package may ship a device library for its users' links beside its own finished code.
    is_shipped = finished and not (options.need or options.need_file) and all(m.place.is_packaged for m in ir)
    if not (groups or is_shipped) or any(host.needs for host in hosts) or any(map(_names, ir)):
        # Spare files of a build that is seen not to use the flag.
        built = {
            m.place.input
            for g in groups
            if g.product and evidence.shows_no_flag(g.product, g.ir)
            for m in g.ir
            if _names(m)
        }
        folders = {os.path.dirname(str(file)) for file in built}
        for group in _guess(hosts, ir, owners):
            spare = [module for module in group.ir if _names(module)]
            is_spare = all(
                os.path.dirname(str(m.place.input)) in folders and owners.of.get(m, m) not in evidence.doubts
                for m in spare
            )
            groups.append(replace(_with_one_copy(group, owners, named), flag_is_unused=bool(spare) and is_spare))
    doubts = (note for item, note in evidence.doubts.items() if item not in explained)
    return [replace(group, whole_archive=options.whole_archive) for group in groups], [*diagnostics, *doubts]


def _names(module: DeviceIR) -> set[str]:
    """The names that a module shows the host to need."""
    return {need.symbol for need in inferred_needs(module.unit.outline)}


def _of_command(
    command: LinkCommand,
    contents: Contents,
    hosts: Sequence[HostCode],
    ir: Sequence[DeviceIR],
    libraries: Sequence[DeviceIR],
) -> LinkInputs:
    order = {os.path.realpath(file.path): at for at, file in enumerate(command.files)}

    def position(item: HostCode | DeviceIR) -> int:
        return order.get(contents.real_paths[item.place.origin.file], -1)

    # A device library that is named beside the command, such as the runtime, joins its link.
    named = [] if command.was_found else [module for module in libraries if position(module) < 0]
    output = os.path.realpath(command.output)
    linked = (h for h in contents.hosts if h.is_linked and not h.place.origin.parts)
    product = next((host for host in linked if contents.real_paths[host.place.origin.file] == output), None)
    return LinkInputs(
        sorted((host for host in hosts if position(host) >= 0), key=position),
        [*sorted((module for module in ir if position(module) >= 0), key=position), *named],
        command=command,
        product=product,
    )


def _objects_of(
    program: HostCode, hosts: Sequence[HostCode], ir: Sequence[DeviceIR], owners: HostOfModule
) -> set[HostCode | DeviceIR]:
    """The files that a finished program seems to have been linked from: it looks up every name that they do."""
    needed = {need.symbol for need in program.needs}
    needed |= owners.stated.get(program.scope, set())
    found: set[HostCode | DeviceIR] = set()
    for host in hosts:
        if host.needs and host in owners.with_ir and needed.issuperset(need.symbol for need in host.needs):
            found.add(host)
    for module in ir:
        if module not in owners.of or not owners.of[module].needs:
            # Only the kernels have to match, since device IR also names variables that the host does not use.
            kernels = {name for name, s in module.unit.outline.symbols.items() if s.is_kernel and s.defined}
            if needed & _names(module) and kernels <= needed:
                found.add(owners.of.get(module, module))
    return found


def _of_program(
    program: HostCode,
    found: set[HostCode | DeviceIR],
    hosts: Sequence[HostCode],
    ir: Sequence[DeviceIR],
    owners: HostOfModule,
) -> LinkInputs:
    """One copy of each object, since a source file may have been compiled for several programs."""
    chosen = {frozenset(n.symbol for n in h.needs) or h: h for h in reversed(hosts) if h in found}
    taken = [host for host in hosts if host in chosen.values() or (host.place.member and not host.needs)]
    modules = [m for m in ir if m in found or owners.of.get(m) in taken or (m not in owners.of and not _names(m))]
    return LinkInputs(taken, modules, product=program)


def _guess(hosts: Sequence[HostCode], ir: Sequence[DeviceIR], owners: HostOfModule) -> list[LinkInputs]:
    """Everything is one link, unless several objects define `main`."""
    mains = [host for host in hosts if host.table and not host.table.lazy and "main" in host.table.defined]
    if len(mains) < 2:
        return [LinkInputs(hosts, ir)]
    others = [host for host in hosts if host not in mains]
    programs = [_linked_with(main, mains, others) for main in mains]
    taken = {host for program in programs for host in program if host.table and not host.table.lazy}
    if rest := [host for host in others if host not in taken and not host.place.member]:
        programs.append([*rest, *(host for host in others if host.place.member)])
    groups = []
    for program in map(dict.fromkeys, programs):
        # A module with no host side is a device library, which any of the programs may use.
        groups.append(LinkInputs(list(program), [m for m in ir if m not in owners.of or owners.of[m] in program]))
    return groups


def _without_copies(ir: Sequence[DeviceIR]) -> list[DeviceIR]:
    """A build folder has both an archive and the objects that it was made from."""
    loose = {(module.digest, module.arch) for module in ir if not module.place.member}
    return [module for module in ir if not module.place.member or (module.digest, module.arch) not in loose]


def _with_one_copy(group: LinkInputs, owners: HostOfModule, named: Collection[str]) -> LinkInputs:
    """A search may meet one file in two places, such as lib/ and lib64/. Files that were named are all meant."""
    first: dict[tuple[int, str], NestedPath] = {}
    copies = {
        module
        for module in group.ir
        if first.setdefault((module.digest, module.arch), module.place.input) != module.place.input
        and str(module.place.input) not in named
    }
    ir = [module for module in group.ir if module not in copies]
    spare = set(map(owners.embedding.get, copies)) - set(map(owners.embedding.get, ir))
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
