"""Source lines from a host ELF file's debug info."""

from __future__ import annotations

import posixpath
from typing import Any

from ...base.names import decode
from ...model import Location

# pyelftools reads about a megabyte of DWARF a second, and a line number is not worth minutes.
_LARGEST_DWARF = 8 << 20


def definitions(path: str, wanted: set[str]) -> dict[str, Location]:
    """Where each of these variables and functions is defined."""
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
