"""Where in the source a finding belongs, by debug info or an OpenMP entry's name."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial

from ..base.names import offload_line
from ..base.worker import isolated
from ..errors import InputError
from ..host.format import HostCode
from ..ir import metadata
from ..model import Location, Module, Symbol
from ..options import Limits
from ..results import Finding

_PARENT = re.compile(r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l\d+", re.S)


def of_symbol(symbol: Symbol, modules: Mapping[str, Module]) -> Location | None:
    if location := metadata.location(symbol):
        return location
    file = modules[symbol.unit].source_filename if symbol.unit in modules else ""
    return (
        Location(file, offload_line(symbol.name)) if file not in ("", "<string>", "<stdin>", "llvm-link", "-") else None
    )


def from_hosts(findings: Sequence[Finding], hosts: Sequence[HostCode], limits: Limits) -> list[Finding]:
    """Fills in missing lines from the host's debug info, since the host has its own copy of each variable."""
    wanted = {_host_name(f.symbol) for f in findings if not (f.location and f.location.line)}
    if not wanted:
        return list(findings)
    found: dict[str, Location] = {}
    for host in hosts:
        if host.needs and host.module:
            located = (
                (name, metadata.location(host.module.symbols[name])) for name in wanted & host.module.symbols.keys()
            )
            found.update((name, location) for name, location in located if location)
        elif (
            host.needs
            and host.has_debug_info
            and not host.place.origin.parts
            and os.path.isfile(host.place.origin.file)
        ):
            from ..host.elf import dwarf

            path = host.place.origin.file
            try:
                found.update(isolated(path, partial(dwarf.definitions, path, wanted), limits))
            except InputError:
                continue  # The finding stands without a line.
    return [_located(finding, found.get(_host_name(finding.symbol))) for finding in findings]


def _host_name(symbol: str) -> str:
    parent = _PARENT.match(symbol)
    return parent[1] if parent else symbol.removesuffix("_decl_tgt_ref_ptr")


def _located(finding: Finding, location: Location | None) -> Finding:
    if location is None or (finding.location and finding.location.line):
        return finding
    return finding._replace(location=Location(location.file, offload_line(finding.symbol) or location.line))


def from_here(finding: Finding) -> Finding:
    """A compiler records a source path from its own folder, which is usually that of its output or one above."""
    if not finding.location or os.path.isabs(source := finding.location.file):
        return finding
    folder = os.path.dirname(os.path.relpath(finding.file or "."))
    while folder and not folder.startswith(".."):
        if os.path.isfile(path := os.path.normpath(os.path.join(folder, source))):
            return finding._replace(location=finding.location._replace(file=path))
        folder = os.path.dirname(folder)
    return finding
