"""Follows constants through one function's machine code, to learn the arguments of its calls."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ...containers.reader import Bytes


class Loaded(NamedTuple):
    """Whatever a global variable held."""

    address: int


class Returned(NamedTuple):
    """The result of a call."""

    callee: int
    argument: Value


class Parameter(NamedTuple):
    """The first argument of the function that starts at this address."""

    function: int
    number: int = 0


Value = int | Loaded | Returned | Parameter | None
State = dict[str | int, Value]
"""By register name, or by stack address."""


class Call(NamedTuple):
    end: int
    """The address after the instruction."""
    callee: int
    first: Value
    fourth: Value


STACK = -(1 << 40)
"""Stack addresses are negative, and so never those of the file."""
_CHUNK = 1 << 16


class Machine(ABC):
    """One sweep over a function. Where two paths meet with different values, the value becomes unknown."""

    STACK_POINTER: str
    ARGUMENTS: tuple[str, str]
    """The registers of the first and the fourth argument."""
    RESULT: str
    VOLATILE: tuple[str, ...]

    def __init__(self, got: Mapping[int, int]) -> None:
        self._disassembler = self.disassembler()
        self._got = got
        self.globals: dict[int, Value] = {}
        """What the functions swept so far store in global variables."""

    @abstractmethod
    def disassembler(self) -> Any: ...

    @abstractmethod
    def step(self, mnemonic: str, operands: str, end: int) -> None: ...

    @staticmethod
    @abstractmethod
    def branches_to(code: Bytes, base: int, target: int) -> Iterator[int]:
        """The end of each instruction that looks like a direct call or jump to `target`."""

    @staticmethod
    @abstractmethod
    def loads_of(code: Bytes, base: int, slot: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The end of each instruction that may read a GOT slot, and where a PLT entry for it would start."""

    def sweep(self, code: Bytes, start: int) -> list[Call]:
        self.state: State = {self.STACK_POINTER: STACK, self.ARGUMENTS[0]: Parameter(start)}
        self._calls: list[Call] = []
        self._ahead: dict[int, State] = {}
        self._falls_through = True
        self._range = range(start, start + code.size)
        at = 0
        while at < code.size:
            before = at
            for address, size, mnemonic, operands in self._disassembler.disasm_lite(
                code.rest(at).head(_CHUNK), start + at
            ):
                if address in self._ahead:
                    self._arrive(self._ahead.pop(address))
                self._falls_through = True
                self.step(mnemonic, operands, address + size)
                at += size
            if at == before:
                break  # Not an instruction. A call beyond it goes unseen, which the caller notices.
        return self._calls

    def _arrive(self, other: State) -> None:
        self.state = _merge(self.state, other) if self._falls_through else other

    def load(self, address: Value) -> Value:
        if not isinstance(address, int):
            return None
        return self.state.get(address) if address < 0 else self._got.get(address, Loaded(address))

    def store(self, address: Value, value: Value) -> None:
        if isinstance(address, int) and address < 0:
            self.state[address] = value
        elif isinstance(address, int) and isinstance(value, Returned):
            self.globals[address] = value

    def call(self, callee: Value, end: int) -> None:
        first, fourth = (self.state.get(register) for register in self.ARGUMENTS)
        for register in self.VOLATILE:
            self.state.pop(register, None)
        if isinstance(callee, int):
            self._calls.append(Call(end, callee, first, fourth))
            self.state[self.RESULT] = Returned(callee, first if isinstance(first, int) else None)

    def jump(self, target: Value, end: int, *, conditional: bool) -> None:
        if isinstance(target, int) and target not in self._range:
            self._calls.append(Call(end, target, *(self.state.get(register) for register in self.ARGUMENTS)))
        elif isinstance(target, int) and target >= end:
            waiting = self._ahead.get(target)
            self._ahead[target] = _merge(waiting, self.state) if waiting else dict(self.state)
        self._falls_through = conditional


def _merge(first: State, second: State) -> State:
    merged = {}
    for key in first.keys() & second.keys():
        a, b = first[key], second[key]
        # `if (!handle) handle = register(...)` gives the same handle on both paths.
        if a == b or (isinstance(a, Returned) and isinstance(b, Loaded)):
            merged[key] = a
        elif isinstance(b, Returned) and isinstance(a, Loaded):
            merged[key] = b
    return merged


def offset(value: Value, amount: int) -> Value:
    return value + amount if isinstance(value, int) else None


def windows(code: Bytes, size: int) -> Iterator[tuple[int, bytes]]:
    """The code in overlapping pieces, each with its offset.

    The upper bytes of a PC-relative reference to one target barely change within a piece, so a byte
    search for them finds every candidate in megabytes of code at once.
    """
    for start in range(0, code.size, size):
        yield start, code.rest(start).head(size + 8)
    code.release()


def occurrences(piece: bytes, needles: Iterable[bytes]) -> Iterator[int]:
    for needle in set(needles):
        at = piece.find(needle)
        while at >= 0:
            yield at
            at = piece.find(needle, at + 1)
