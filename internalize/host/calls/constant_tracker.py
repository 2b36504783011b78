"""Follows constants through one function's machine code, to learn the arguments of its calls."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Set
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
    arguments: tuple[Value, ...]
    """The first six."""

    @property
    def first(self) -> Value:
        return self.arguments[0]


STACK = -(1 << 40)
"""Stack addresses are negative, and so never those of the file."""
_PIECE, _RUN = 96, 1 << 14
_new = tuple.__new__  # Half the cost of calling a NamedTuple class.


class ConstantTracker(ABC):
    """One sweep over a function. Where two paths meet with different values, the value becomes unknown."""

    STACK_POINTER: str
    ARGUMENTS: tuple[str, ...]
    """The registers of the first six arguments."""
    RESULT: str
    VOLATILE: tuple[str, ...]
    _falls_through: bool

    def __init__(self, got: Mapping[int, int]) -> None:
        self.decode = self.disassembler().disasm_lite
        self._got = got
        self.decoded, self.allowance = 0, 4 << 20
        """How many bytes went through the disassembler, at about four seconds a megabyte, and how many may."""
        self.globals: dict[int, Value] = {}
        """What the functions swept so far store in global variables."""

    @abstractmethod
    def disassembler(self) -> Any: ...

    @abstractmethod
    def step(self, mnemonic: str, operands: str, end: int) -> None: ...

    @staticmethod
    @abstractmethod
    def branches_to(code: Bytes, base: int, targets: Set[int]) -> Iterator[tuple[int, int]]:
        """The end of each instruction that looks like a direct call or jump to one of `targets`, and which."""

    @staticmethod
    @abstractmethod
    def loads_of(code: Bytes, base: int, slots: Set[int]) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        """The end of each instruction that may read a GOT slot, the slot, and where a PLT entry would start."""

    @staticmethod
    @abstractmethod
    def addresses_taken(code: Bytes, base: int, targets: Set[int]) -> Iterator[tuple[int, int]]:
        """The end of each instruction that seems to put one of `targets` in a register, and which."""

    @abstractmethod
    def first_arguments(self, code: bytes, base: int) -> Iterator[int]:
        """The constants that these bytes seem to put in the first argument. This is far quicker than a sweep."""

    def follow_run(self, code: bytes, address: int) -> int:
        """A quicker way to `step` through the start of `code`, up to its first branch at most. Returns how far."""
        return 0

    def arguments(self) -> tuple[Value, ...]:
        return tuple(map(self.state.get, self.ARGUMENTS))

    def thunk(self, code: Bytes, start: int) -> Call | None:
        """The jump that code starts with, if it leaves the arguments as they are."""
        self._begin(start, start)
        self._code, before = code, self.arguments()
        for address, size, mnemonic, operands in self.decode(code.all(), start):
            self.step(mnemonic, operands, address + size)
            if self._calls or not self._falls_through or any(register in self.state for register in self.ARGUMENTS[1:]):
                break
        is_thunk = self._calls and not self._falls_through and self._calls[0].arguments == before
        return self._calls[0] if is_thunk else None

    def may_mention(self, code: Bytes, base: int, addresses: Set[int]) -> bool:
        """A quick look at the bytes. It may miss a mention, so it only says where to look first."""
        return False

    def sweep(self, code: Bytes, start: int, *, until: int) -> list[Call]:
        """The calls in a function. From the address `until` on, it stops where no path goes on."""
        self._begin(start, start + code.size)
        self._code = code
        at = 0
        while at < code.size:
            before = at
            if self._falls_through and not self._ahead:
                at += self.follow_run(code.rest(at).head(_RUN), start + at)
            # Unless the run has only come to the end of what it was given, single steps take over.
            piece = code.rest(at).head(_PIECE if at - before < _RUN - _PIECE else 0)
            slow = at
            # In short pieces, since the sweep may soon be over, or another run may begin.
            for address, size, mnemonic, operands in self.decode(piece, start + at) if piece else ():
                if address in self._ahead:
                    self._arrive(self._ahead.pop(address))
                elif not (self._falls_through or self._ahead or address < until):
                    return self._calls
                self._falls_through = True
                self.step(mnemonic, operands, address + size)
                at += size
            self.decoded += at - slow
            if self.decoded > self.allowance:
                raise code.error("it has too much code to search for its registrations; pass the unstripped file")
            if at == before:
                break  # Not an instruction. A call beyond it goes unseen, which the caller notices.
        return self._calls

    def _begin(self, start: int, stop: int) -> None:
        self.state: State = {self.STACK_POINTER: STACK, self.ARGUMENTS[0]: Parameter(start)}
        self._calls: list[Call] = []
        self._ahead: dict[int, State] = {}
        self._falls_through = True
        self._range = range(start, stop)

    def _arrive(self, other: State) -> None:
        self.state = _merge(self.state, other) if self._falls_through else other

    def load(self, address: Value) -> Value:
        if not isinstance(address, int):
            return None
        return self.state.get(address) if address < 0 else self._got.get(address, Loaded(address))

    def literal(self, address: Value) -> Value:
        """A constant among the instructions, such as the target of an AArch64 thunk."""
        at = address - self._range.start if isinstance(address, int) else -1
        return int(self._code.unpack("Q", at, "")[0]) if 0 <= at <= self._code.size - 8 else self.load(address)

    def store(self, address: Value, value: Value) -> None:
        if isinstance(address, int) and address < 0:
            self.state[address] = value
        elif isinstance(address, int) and isinstance(value, Returned):
            self.globals[address] = value

    def call(self, callee: Value, end: int) -> None:
        arguments, state = self.arguments(), self.state
        for register in self.VOLATILE:
            if register in state:
                del state[register]
        if isinstance(callee, int):
            self._calls.append(_new(Call, (end, callee, arguments)))
            state[self.RESULT] = _new(Returned, (callee, arguments[0] if isinstance(arguments[0], int) else None))

    def jump(self, target: Value, end: int, *, conditional: bool) -> None:
        if isinstance(target, int) and target not in self._range:
            self._calls.append(Call(end, target, self.arguments()))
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


def offset(value: Value, amount: Value) -> Value:
    return signed(value + amount) if isinstance(value, int) and isinstance(amount, int) else None


def signed(number: int) -> int:
    return number if STACK < number < -STACK else (number + (1 << 63)) % (1 << 64) - (1 << 63)
