"""What a format of host code provides, and what is learned from one host file."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..containers.budget import Budget
from ..containers.format import Part, Place
from ..containers.reader import Bytes
from ..errors import InputError
from ..model import Module, Need
from ..passes.archives import LinkInput


@dataclass(frozen=True, eq=False)
class HostCode:
    """One host object, library, executable or IR module."""

    place: Place
    offloads: bool = False
    """It has offload entries or calls a registration function."""
    needs: tuple[Need, ...] = ()
    problems: tuple[InputError, ...] = ()
    """Look-ups that could not be read."""
    table: LinkInput | None = None
    """Its symbols, if it has yet to go through the host link."""
    module: Module | None = None
    has_debug_info: bool = False
    unpaired: int = 0
    """How many registrations could not be tied to one fat binary."""
    descriptors: tuple[int, ...] = ()
    """The addresses of its SYCL descriptors."""


@dataclass(frozen=True)
class HostFormat:
    recognise: Callable[[Bytes, Place], bool]
    read: Callable[[Bytes, Place], HostCode]
    """May run in a worker process."""
    images: Callable[[Bytes, HostCode, Budget], Iterable[Part]] = lambda *_: ()
    """The device images that can be found only by reading the host code first."""
