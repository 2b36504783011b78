"""What the call finder needs to know about a host file's address space."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from ...containers.reader import Bytes
from ...model import Language
from .machine import Machine

WRAPPER_SIZE = 24
WRAPPER_MAGICS: dict[int, Language] = {0x466243B1: "cuda", 0x48495046: "hip", 0x4B504948: "hip"}


class Code(NamedTuple):
    address: int
    data: Bytes
    is_plt: bool = False


class Wrapper(NamedTuple):
    """The record that a constructor passes to the runtime to register one fat binary."""

    language: Language
    scope: str
    """The fat binary that it points to, or the whole file if the link has yet to supply one."""
    is_device_link: bool = False
    """It is the result of nvcc's device link, and is registered once all the objects in that link have asked."""


class AddressSpace(Protocol):
    @property
    def code(self) -> Sequence[Code]: ...

    @property
    def got(self) -> Mapping[int, int]:
        """The address in each slot that the loader fills."""

    @property
    def wrappers(self) -> Mapping[int, Wrapper]: ...

    def machine(self) -> Machine: ...

    def function_starts(self) -> Iterable[int]:
        """As many as are known, in any order."""

    def constructors(self) -> Iterable[int]:
        """Addresses in the functions that may register a fat binary."""

    def text_at(self, address: int) -> str | None:
        """The C string there, or None if the address is not in the file's data."""
