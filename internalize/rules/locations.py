"""Where in the source a finding belongs, by debug info or an OpenMP entry's name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ..base.names import offload_line
from ..base.worker import isolated
from ..errors import InputError
from ..host.format import HostCode
from ..ir import metadata
from ..model import Location, Module, Symbol
from ..options import Limits
from .faults import Fault

_PARENT = re.compile(r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l\d+", re.S)


def of_symbol(symbol: Symbol, modules: Mapping[str, Module]) -> Location | None:
    if location := metadata.location(symbol):
        return location
    file = modules[symbol.unit].source_filename if symbol.unit in modules else ""
    return (
        Location(file, offload_line(symbol.name)) if file not in ("", "<string>", "<stdin>", "llvm-link", "-") else None
    )


def in_hosts(faults: Iterable[Fault], hosts: Sequence[HostCode], limits: Limits) -> dict[str, Location]:
    """Lines from the host's debug info, for the faults that lack one. The host has its own copy of each variable."""
    wanted = {_host_name(fault.symbol) for fault in faults if not (fault.location and fault.location.line)}
    found: dict[str, Location] = {}
    for host in (host for host in hosts if wanted and host.needs):
        path = host.place.origin.file
        if host.module:
            located = ((n, metadata.location(host.module.symbols[n])) for n in wanted & host.module.symbols.keys())
            found.update((name, location) for name, location in located if location)
        elif host.has_debug_info and not host.place.origin.parts and os.path.isfile(path):
            from ..host.elf import dwarf

            with suppress(InputError):  # The fault stands without a line.
                found.update(isolated(path, partial(dwarf.definitions, path, wanted), limits))
    return found


def _host_name(symbol: str) -> str:
    parent = _PARENT.match(symbol)
    return parent[1] if parent else symbol.removesuffix("_decl_tgt_ref_ptr")


def located(fault: Fault, in_hosts: Mapping[str, Location]) -> Fault:
    """With the best location that is known, and its path as seen from the working directory."""
    location = fault.location
    if not (location and location.line) and (found := in_hosts.get(_host_name(fault.symbol))):
        location = Location(found.file, offload_line(fault.symbol) or found.line)
    return fault._replace(location=location and location._replace(file=_from_here(location.file, fault.file.file)))


def _from_here(source: str, output: str) -> str:
    """A compiler records a source path from its own folder, which is usually that of its output or one above."""
    folder = os.path.dirname(os.path.relpath(output or "."))
    while folder and not folder.startswith("..") and not os.path.isabs(source):
        if os.path.isfile(path := os.path.normpath(os.path.join(folder, source))):
            return path
        folder = os.path.dirname(folder)
    return source
