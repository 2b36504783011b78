"""A host file's address space, as it would be once linked and loaded. Nothing is loaded or run."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ..containers.reader import Bytes


class HostMemory(ABC):
    def __init__(self, data: Bytes) -> None:
        self.data = data
        self._pointers: dict[int, int] = {}
        """What relocations put at each address."""

    @abstractmethod
    def offset_of(self, address: int) -> int | None:
        """Where in the file an address is, if it is there at all."""

    @abstractmethod
    def at(self, address: int, what: str) -> Bytes:
        """From an address to the end of its section."""

    def span(self, begin: int, end: int, what: str) -> Bytes:
        return self.at(begin, what).slice(0, end - begin, what)

    def string(self, address: int, what: str) -> str:
        return self.at(address, what).string(0, what)

    def pointer(self, address: int, what: str) -> int:
        if address in self._pointers:
            return self._pointers[address]
        return int(self.at(address, what).unpack("Q", 0, what)[0])  # Not relocatable, or relocated in place.
