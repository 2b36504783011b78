"""The machine that a program has to run on."""

from __future__ import annotations

from typing import NamedTuple

from .targets import Gpu


class Machine(NamedTuple):
    gpus: tuple[Gpu, ...]
    evidence: str
    """What says that it has them."""
