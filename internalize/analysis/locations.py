"""Where in the source a finding belongs, by debug info or an OpenMP entry's name."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ..errors import InputError
from ..ir import metadata
from ..model import Location, Module, Symbol
from ..names import decode, offload_line
from ..options import Limits
from ..results import Finding
from ..worker import isolated
from .inputs import HostCode

_PARENT = re.compile(r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l\d+", re.S)
# pyelftools reads about a megabyte of DWARF a second, and a line number is not worth minutes.
_LARGEST_DWARF = 8 << 20


def of_symbol(symbol: Symbol, modules: Mapping[str, Module]) -> Location | None:
    if location := metadata.location(symbol):
        return location
    file = modules[symbol.unit].source_filename if symbol.unit in modules else ""
    return (
        Location(file, offload_line(symbol.name)) if file not in ("", "<string>", "<stdin>", "llvm-link", "-") else None
    )


def from_hosts(findings: Sequence[Finding], hosts: Sequence[HostCode], limits: Limits) -> list[Finding]:
    """Fills in missing lines from the host's debug info, where each variable has a shadow."""
    wanted = {_host_name(f.symbol) for f in findings if not (f.location and f.location.line)}
    found: dict[str, Location] = {}
    for host in hosts if wanted else ():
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
            path = host.place.origin.file
            try:
                found.update(isolated(path, partial(_read_dwarf, path, wanted), limits))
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


def _read_dwarf(path: str, wanted: set[str]) -> dict[str, Location]:
    from elftools.elf.elffile import ELFFile

    found = {}
    with open(path, "rb") as stream:
        file: Any = ELFFile(stream)
        if file.get_section_by_name(".debug_info").data_size > _LARGEST_DWARF:
            return {}
        dwarf = file.get_dwarf_info(follow_links=False)
        for unit in dwarf.iter_CUs():
            pending = list(unit.get_top_DIE().iter_children())
            for entry in pending:
                if entry.tag == "DW_TAG_namespace":
                    pending += entry.iter_children()
                values = {name: attribute.value for name, attribute in entry.attributes.items()}
                name = decode(values.get("DW_AT_linkage_name", values.get("DW_AT_name", b""))).replace(
                    "__device_stub__", ""
                )
                if (
                    name in wanted
                    and "DW_AT_decl_file" in values
                    and entry.tag in ("DW_TAG_variable", "DW_TAG_subprogram")
                ):
                    found[name] = Location(
                        _file_name(dwarf, unit, values["DW_AT_decl_file"]), values.get("DW_AT_decl_line")
                    )
    return found


def _file_name(dwarf: Any, unit: Any, number: int) -> str:
    header = dwarf.line_program_for_CU(unit).header
    first = 0 if header.version >= 5 else 1  # DWARF 5 counts files and directories from zero.
    entry = header.file_entry[number - first]
    folder = header.include_directory[entry.dir_index - first] if entry.dir_index >= first else b""
    base = unit.get_top_DIE().attributes.get("DW_AT_comp_dir")
    return posixpath.normpath(decode(posixpath.join(base.value if base else b"", folder, entry.name)))
