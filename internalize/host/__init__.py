"""What the host looks up by name. Each module in the list exports a format of host code as `HOST`."""

from __future__ import annotations

from ..base.lazy import LazyList
from .format import HostFormat

HOST_FORMATS = LazyList[HostFormat](__name__, "HOST", [
    "elf",
    "coff",
])  # fmt: skip
