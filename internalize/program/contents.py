"""What the input files hold, before anything is linked or paired."""

from __future__ import annotations

from dataclasses import dataclass

from ..containers.format import Place
from ..containers.reader import Bytes
from ..containers.unpack import IRFormat, Unreadable
from ..device.exports import Exports
from ..host.format import HostCode
from ..ir.reader import Unit
from ..targets import family


@dataclass(frozen=True, eq=False)
class DeviceIR:
    unit: Unit
    place: Place
    format: IRFormat
    data: Bytes | None

    @property
    def ending(self) -> str:
        return "bc" if self.format == "bitcode" else "ll"

    @property
    def triple(self) -> str:
        return self.unit.outline.triple or self.place.triple

    @property
    def arch(self) -> str:
        return self.place.arch or ("" if family(self.triple) == "cpu" else self.unit.outline.arch)


@dataclass(frozen=True, eq=False)
class FinishedCode:
    exports: Exports
    place: Place
    ending: str
    """For a file that holds it alone."""
    data: Bytes | None


@dataclass(frozen=True)
class Contents:
    ir: tuple[DeviceIR, ...]
    finished: tuple[FinishedCode, ...]
    hosts: tuple[HostCode, ...]
    unreadable: tuple[Unreadable, ...]
    files: tuple[str, ...]
    """Every file that was read."""
