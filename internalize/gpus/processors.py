"""The processors in processors.txt."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..base.tables import read_table

AMD_SPIRV, SPIR = "amdgcnspirv", "spir64"
_IP_VERSION = re.compile(r"\d+\.\d+\.\d+")


class Processor(NamedTuple):
    name: str
    vendor: str
    id: str
    generic: str
    """The generic target whose code it runs too."""
    source: str


PROCESSORS = {row["name"]: Processor(**row) for row in read_table(__file__, "processors.txt")}
BY_ID = {processor.id: name for name, processor in PROCESSORS.items() if processor.id}


def is_intel(name: str) -> bool:
    """A GPU with no known name goes by its IP version."""
    return PROCESSORS[name].vendor == "intel" if name in PROCESSORS else bool(_IP_VERSION.fullmatch(name))
