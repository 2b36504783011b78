"""Follows a straight run of the few instructions that set up a call, without disassembling each one.

A large library registers its kernels with half a million instructions, but only a few hundred differ in more than a
displacement. The patterns here know only where each ends. What it does is learned from the disassembler, once.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping
from enum import Enum
from typing import Any

from .machine import Machine

# lea or mov into a register from [rip + disp32], and call rel32.
_RELATIVE = rb"[\x48\x4c][\x8b\x8d][\x05\x0d\x15\x1d\x2d\x35\x3d]....|\xe8...."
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
_INSTRUCTION = re.compile(b"(%s|%s)|.+" % (_RELATIVE, b"|".join(_FIXED)), re.S)
_IS_RELATIVE = re.compile(_RELATIVE, re.S)
displacement = struct.Struct("<i").unpack_from


class _Does(Enum):
    COPY, SET, ADDRESS, LOAD, CALL, PUSH_ZERO, MOVE_STACK, OTHER = range(8)


_Effect = tuple[_Does, Any, Any]


class Runs:
    def __init__(self, registers: Mapping[str, str]) -> None:
        """`registers` gives the full name of each register that can simply be assigned."""
        self._registers = registers
        self._effects: dict[bytes, _Effect] = {}

    def follow(self, machine: Machine, code: bytes, address: int) -> int:
        """Does what `Machine.step` would for the known instructions that `code` starts with. Returns their size."""
        state, known, end = machine.state, self._effects.get, address
        copy, set_, address_of, load, call, push_zero, move_stack, _ = _Does
        for instruction in filter(None, _INSTRUCTION.findall(code)):
            end += len(instruction)
            does, first, second = known(instruction) or known(instruction[:-4]) or self._learn(machine, instruction)
            if does is push_zero and isinstance(top := state.get("rsp"), int) and top < 0:
                state["rsp"], state[top - 8] = top - 8, 0
            elif does is copy:
                state[first] = state.get(second)
            elif does is address_of:
                state[first] = end + displacement(instruction, 3)[0]
            elif does is set_:
                state[first] = second
            elif does is call:
                machine.call(end + displacement(instruction, 1)[0], end)
            elif does is load:
                state[first] = machine.load(end + displacement(instruction, 3)[0])
            elif does is move_stack and isinstance(top := state.get("rsp"), int) and top < 0:
                state["rsp"] = top + int(second[5:], 0) * (1 if first == "add" else -1)
            else:
                machine.step(first, second, end)
        return end - address

    def _learn(self, machine: Machine, instruction: bytes) -> _Effect:
        [(_, _, mnemonic, operands)] = machine.decode(instruction, 0)
        destination, _, source = operands.partition(", ")
        register = self._registers.get(destination)
        effect: _Effect = (_Does.OTHER, mnemonic, operands)
        if _IS_RELATIVE.match(instruction):
            instruction = instruction[:-4]
            effect = ({"lea": _Does.ADDRESS, "mov": _Does.LOAD, "call": _Does.CALL}[mnemonic], register, None)
        elif (mnemonic, operands) == ("push", "0"):
            effect = (_Does.PUSH_ZERO, mnemonic, operands)
        elif destination == "rsp" and mnemonic in ("add", "sub"):
            effect = (_Does.MOVE_STACK, mnemonic, operands)
        elif register and mnemonic == "xor" and source == destination:
            effect = (_Does.SET, register, 0)
        elif register and mnemonic == "mov" and source in self._registers:
            effect = (_Does.COPY, register, self._registers[source])
        elif register and mnemonic == "mov" and source[0].isdigit():
            effect = (_Does.SET, register, int(source, 0))
        self._effects[instruction] = effect
        return effect
