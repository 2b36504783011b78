"""What the call finder needs to know about a host file's address space."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from ...containers.reader import Bytes
from ..format import Wrapper
from .constant_tracker import ConstantTracker


class CodeSection(NamedTuple):
    address: int
    data: Bytes
    is_plt: bool = False


class AddressSpace(Protocol):
    @property
    def code(self) -> Sequence[CodeSection]: ...

    @property
    def got(self) -> Mapping[int, int]:
        """The address in each slot that the loader fills."""

    @property
    def wrappers(self) -> Mapping[int, Wrapper]: ...

    def tracker(self) -> ConstantTracker: ...

    def function_starts(self) -> Iterable[int]:
        """As many as are known, in any order."""

    def constructors(self) -> Iterable[int]:
        """Addresses in the functions that may register a fat binary."""

    def read_only_data(self) -> Iterable[tuple[int, Bytes]]:
        """The sections that hold string constants, each with its address."""

    def pointer_at(self, address: int) -> int | None:
        """None if the address is not in the file's data."""

    def text_at(self, address: int) -> str | None:
        """The C string there, or None if the address is not in the file's data."""
