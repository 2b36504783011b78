"""Sorts the objects, archives and IR among the inputs into the programs that they will be linked into."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..host.format import HostCode
from ..passes.archives import select
from .contents import Contents, DeviceIR


@dataclass(frozen=True, eq=False)
class Group:
    """The inputs of one link command."""

    hosts: Sequence[HostCode]
    ir: Sequence[DeviceIR]
    whole_archive: bool = False

    @cached_property
    def linked_hosts(self) -> list[HostCode]:
        """The host code that the host link takes. An archive member that it leaves out registers nothing."""
        tables = [host.table for host in self.hosts if host.table]
        if self.whole_archive or all(table.lazy for table in tables):
            return list(self.hosts)
        objects = [host for host in self.hosts if host.table]
        taken = {objects[index] for index in select(tables)}
        return [host for host in self.hosts if host in taken or not host.table]


class Owners:
    """Which host file each module of device IR was compiled with."""

    def __init__(self, hosts: Sequence[HostCode], ir: Sequence[DeviceIR]) -> None:
        by_scope = {host.scope: host for host in hosts}
        self.embedding: dict[DeviceIR, HostCode] = {}
        """For a module that is inside its host file."""
        for module in ir:
            # The bitcode of -fembed-bitcode has no offload label, and the file around it is not its host.
            scope = next((scope for scope in module.place.scopes if scope in by_scope), None)
            if scope and module.place.role == "device":
                self.embedding[module] = by_scope[scope]
        fat = set(self.embedding.values())
        # `--offload-host-only` and `--offload-device-only` give two files with the same source or the same names.
        apart = [host for host in hosts if host not in fat and (host.needs or host.module)]
        by_source = {host.module.source_filename: host for host in apart if host.module}
        by_name = {need.symbol: host for host in apart for need in host.needs}
        self.of = dict(self.embedding)
        for module in ir:
            outline = module.unit.outline
            if apart and module not in self.of:
                names = (name for name, symbol in outline.symbols.items() if symbol.defined and name in by_name)
                is_named = outline.source_filename not in ("", "<string>", "<stdin>", "-")
                if host := (is_named and by_source.get(outline.source_filename)) or by_name.get(next(names, "")):
                    self.of[module] = host


def guess_groups(contents: Contents, hosts: Sequence[HostCode], owners: Owners, *, whole_archive: bool) -> list[Group]:
    """With no link command to go by, everything is one link, unless several objects define `main`."""
    ir = _without_copies([module for module in contents.ir if not module.place.linked_in])
    copies = set(map(owners.embedding.get, contents.ir)) - set(map(owners.embedding.get, ir))
    hosts = [host for host in hosts if host not in copies]
    mains = [host for host in hosts if host.table and not host.table.lazy and "main" in host.table.defined]
    if len(mains) < 2:
        return [Group(hosts, ir, whole_archive)]
    others = [host for host in hosts if host not in mains]
    programs = [_linked_with(main, mains, others) for main in mains]
    taken = {host for program in programs for host in program if host.table and not host.table.lazy}
    if rest := [host for host in others if host not in taken and not host.place.member]:
        programs.append([*rest, *(host for host in others if host.place.member)])
    groups = []
    for program in map(dict.fromkeys, programs):
        # A module with no host side is a device library, which any of the programs may use.
        groups.append(
            Group(list(program), [m for m in ir if m not in owners.of or owners.of[m] in program], whole_archive)
        )
    return groups


def _without_copies(ir: Sequence[DeviceIR]) -> list[DeviceIR]:
    """A build folder has both an archive and the objects that it was made from."""
    loose = {(module.digest, module.arch) for module in ir if not module.place.member}
    return [module for module in ir if not module.place.member or (module.digest, module.arch) not in loose]


def _linked_with(main: HostCode, mains: Sequence[HostCode], others: Sequence[HostCode]) -> list[HostCode]:
    """The objects that a program's `main` refers to or shares a folder with, and the archives."""
    folder = os.path.dirname(main.place.file)
    is_alone = sum(os.path.dirname(other.place.file) == folder for other in mains) == 1
    beside = [h for h in others if is_alone and not h.place.member and os.path.dirname(h.place.file) == folder]
    objects = [(host, host.table) for host in (main, *beside, *others) if host.table]
    tables = [table._replace(lazy=at > len(beside)) for at, (_, table) in enumerate(objects)]
    taken = {objects[index][0] for index in select(tables)}
    return [main, *(host for host in others if host in taken or host.place.member)]
