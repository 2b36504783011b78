"""Files that name the kernels that a library looks up by string. Each module in the list exports one as `INDEX`."""

from __future__ import annotations

from ..base.lazy import LazyList
from .format import Index

INDEXES = LazyList[Index](__name__, "INDEX", [
    "tensile",
    "hipblaslt",
    "triton",
    "aiter",
])  # fmt: skip
