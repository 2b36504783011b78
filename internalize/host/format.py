"""What a format of host code provides, and what is learned from one host file."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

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
    fully_read: frozenset[str] = frozenset()
    """The fat binaries for which no registration can have been missed."""
    device_links: frozenset[str] = frozenset()
    """The fat binaries that nvcc's device link made."""
    is_linked: bool = False
    """It is an executable or shared library, and so has all the device code that it will ever have."""
    layout: int | None = None
    """A hash of where its sections are, which a program shares with its separate debug file."""
    is_debug_file: bool = False
    descriptors: tuple[int, ...] = ()
    """The addresses of its SYCL descriptors."""

    @property
    def scope(self) -> str:
        """What the places of its own device code have among their scopes."""
        return self.place.scopes[-1] if self.place.role == "host" and self.place.scopes else str(self.place.origin)


class HostFormat(NamedTuple):
    recognise: Callable[[Bytes, Place], bool]
    read: Callable[[Bytes, Place], HostCode]
    """May run in a worker process."""
    images: Callable[[Bytes, HostCode, Budget], Iterable[Part]] = lambda *_: ()
    """The device images that can be found only by reading the host code first."""
