"""Follows a straight run of calls, without disassembling the instructions that set each one up.

A large library registers its kernels with half a million instructions. Those between one call and the next form a
block, and only a few dozen blocks differ in more than their displacements. What each does is learned once, by
stepping through it with placeholders for the values that vary.
"""

from __future__ import annotations

import re
import struct
from collections import defaultdict, deque
from functools import partial
from typing import Any, NamedTuple

from .constant_tracker import STACK, ConstantTracker

# lea or mov into a register from [rip + disp32].
_RELATIVE = rb"[\x48\x4c][\x8b\x8d][\x05\x0d\x15\x1d\x2d\x35\x3d]...."
# These only copy values about, so a placeholder comes through them as any value would.
_FIXED = (
    rb"\x6a.",  # push imm8
    rb"[\x40-\x4f]?[\x31\x89][\xc0-\xff]",  # xor or mov between registers
    rb"\x41?[\xb8-\xbf]....",  # mov imm32
    rb"\x41?[\x50-\x5f]",  # push or pop
    rb"\x48\x83[\xc4\xec].",  # add to or subtract from rsp
    rb"\x48?\xc7(?:\x04\x24|\x44\x24.)....",  # mov imm32 to the stack
    rb"\x0f\x57[\xc0-\xff]|\x0f[\x11\x29](?:\x04\x24|\x44\x24.)",  # xorps, and movups or movaps to the stack
    rb"\xf3\x0f\x1e\xfa",  # endbr64
)
_BLOCK = re.compile(rb"(?:%s){0,32}+\xe8...." % b"|".join((_RELATIVE, *_FIXED)), re.S)
_NAMES_RSP = re.compile(r"(?<!\[)\b[er]sp\b")
_MOST_OF_ONE_SIZE = 32


class _Before(NamedTuple):
    """What a register or stack slot held when the block began."""

    key: str | int


class _Relative(NamedTuple):
    """The address that one of the block's displacements gives, or what is stored there."""

    field: int
    end: int
    is_loaded: bool


class _Placeholders(dict[Any, Any]):
    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(key, _Before(key))


class _Block:
    def __init__(self, tracker: ConstantTracker, code: bytes, instructions: list[tuple[int, int, str, str]]) -> None:
        state, layout, done = _Placeholders(rsp=STACK), ["<"], 0
        real, tracker.state = tracker.state, state
        for at, size, mnemonic, operands in instructions:
            if "[rip" in operands:
                state[operands.partition(",")[0]] = _Relative(len(layout), at + size, mnemonic == "mov")
            elif mnemonic != "call":
                tracker.step(mnemonic, operands, at + size)
                continue
            layout += f"{at + size - 4 - done}s", "i"
            done = at + size
        tracker.state = real
        self.size, self._unpack = len(code), struct.Struct("".join(layout)).unpack_from
        self._fixed = self._unpack(code)[::2]
        self._moves_stack = state.pop("rsp") - STACK
        self._varying = [(key, value) for key, value in state.items() if isinstance(value, tuple)]
        constants = {key: value for key, value in state.items() if not isinstance(value, tuple)}
        self._registers = {key: value for key, value in constants.items() if isinstance(key, str)}
        self._slots = [(key, value) for key, value in constants.items() if isinstance(key, int)]

    def fields(self, code: bytes, at: int) -> tuple[Any, ...]:
        """Its fixed bytes and its displacements, in turns. Empty if the code at `at` is some other block."""
        found = self._unpack(code, at) if at + self.size <= len(code) else ()
        return found if found[::2] == self._fixed else ()

    def follow(self, tracker: ConstantTracker, fields: tuple[Any, ...], address: int, top: int) -> None:
        """`top` is the stack pointer."""
        state, shift = tracker.state, top - STACK
        changed: dict[Any, Any] = self._registers.copy()
        for key, value in self._varying:
            if type(value) is _Relative:
                target = address + value.end + fields[value.field]
                result = tracker.load(target) if value.is_loaded else target
            else:
                result = state.get(value[0] if type(value[0]) is str else value[0] + shift)
            changed[key if type(key) is str else key + shift] = result
        for slot, constant in self._slots:
            state[slot + shift] = constant
        state.update(changed)
        state["rsp"], end = top + self._moves_stack, address + self.size
        tracker.call(end + fields[-1], end)


class Runs:
    def __init__(self) -> None:
        self._by_size: dict[int, deque[_Block]] = defaultdict(partial(deque, maxlen=_MOST_OF_ONE_SIZE))
        self._after: dict[_Block | None, _Block] = {}
        """What followed each block last time. Runs repeat themselves, so it is tried first."""

    def follow(self, tracker: ConstantTracker, code: bytes, address: int) -> int:
        """Does what `Machine.step` would for the whole blocks that `code` starts with. Returns their size."""
        at, last = 0, None
        while isinstance(top := tracker.state.get("rsp"), int) and top < STACK // 2:
            if not (block := self._after.get(last)) or not (fields := block.fields(code, at)):
                if not (block := self._block_at(tracker, code, at)):
                    break
                self._after[last], fields = block, block.fields(code, at)
            block.follow(tracker, fields, address + at, top)
            at, last = at + block.size, block
        return at

    def _block_at(self, tracker: ConstantTracker, code: bytes, at: int) -> _Block | None:
        if not (match := _BLOCK.match(code, at)):
            return None
        known = self._by_size[len(match[0])]
        for block in known:
            if block.fields(code, at):
                return block
        instructions = list(tracker.decode(match[0], 0))
        tracker.decoded += len(match[0])
        if any(name not in ("add", "sub") and _NAMES_RSP.search(operands) for *_, name, operands in instructions):
            return None
        known.appendleft(_Block(tracker, match[0], instructions))
        return known[0]
