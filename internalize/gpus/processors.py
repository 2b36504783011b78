"""The processors in processors.txt."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..base.tables import read_table

AMD_SPIRV, SPIR = "amdgcnspirv", "spir64"
MODES = ("sramecc", "xnack")
_IP_VERSION = re.compile(r"(\d+\.\d+)\.\d+")


class Processor(NamedTuple):
    name: str
    vendor: str = ""
    id: str = ""
    traits: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    products: tuple[str, ...] = ()

    @property
    def is_generic(self) -> bool:
        return self.name.endswith("-generic")


def _processor(row: dict[str, str]) -> Processor:
    traits, also, aliases = (tuple(row[key].split()) for key in ("traits", "also", "aliases"))
    products = tuple(filter(None, row["products"].split(", ")))
    return Processor(row["name"], row["vendor"], row["id"], traits, also, aliases, products)


PROCESSORS = {row["name"]: _processor(row) for row in read_table(__file__, "processors.txt")}
BY_ID = {processor.id: name for name, processor in PROCESSORS.items() if processor.id}


def processor(name: str) -> Processor:
    """One that is newer than the table still has a vendor."""
    if name in PROCESSORS:
        return PROCESSORS[name]
    if name.startswith("gfx") or name == AMD_SPIRV:
        return Processor(name, "amd")
    if name == SPIR or _IP_VERSION.fullmatch(name):
        return Processor(name, "intel")
    return Processor(name, "nvidia" if name.startswith(("sm_", "compute_")) else "")


def intel_gpu(version: str) -> str:
    """`pvc` for 12.60.7. A GPU with no known name goes by its version."""
    match = _IP_VERSION.fullmatch(version)
    return BY_ID.get(match[1], version) if match else version


def amd_gpu(major: int, minor: int, step: int) -> str:
    return f"gfx{major}{minor:x}{step:x}"


def target_id(name: str, modes: Mapping[str, str]) -> str:
    """The runtimes drop a mode that the processor cannot choose, such as gfx1250's xnack+."""
    row = PROCESSORS.get(name)
    can_choose = MODES if not row or row.is_generic else row.traits
    return ":".join((name, *(mode + modes[mode] for mode in MODES if mode in modes and mode in can_choose)))
