"""A bare zstd frame, as in a compressed SYCL image."""

from __future__ import annotations

from .budget import Budget
from .format import Container, Part
from .reader import Bytes


def contents(data: Bytes, budget: Budget) -> list[Part]:
    return [Part("zstd", budget.decompress(data, "zstd", None)[0])]


CONTAINER = Container(lambda data: data.starts_with(b"\x28\xb5\x2f\xfd"), contents)
