"""The x86-64 instructions that carry an address to a call, under the System V convention."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...containers.reader import Bytes
from .machine import Machine, Value, occurrences, offset, windows

_FULL = {
    **{name: f"r{x}x" for x in "abcd" for name in (f"r{x}x", f"e{x}x", f"{x}x", f"{x}l", f"{x}h")},
    **{name: f"r{x}" for x in ("si", "di", "bp", "sp") for name in (f"r{x}", f"e{x}", x, f"{x}l")},
    **{f"r{n}{width}": f"r{n}" for n in range(8, 16) for width in ("", "d", "w", "b")},
}
_WHOLE = {name for name in _FULL if name == _FULL[name] or name[0] == "e" or name[-1] == "d"}
_MEMORY = re.compile(r"(?:\w+ ptr )?\[(?:(r\w+)(?: ([-+]) (0x\w+|\d))?|(0x\w+))\]")
_READS_ONLY = frozenset({"cmp", "test", "nop", "endbr64"})
_CLOBBERS_MORE = (
    "xchg",
    "xadd",
    "cmpxchg",
    "mul",
    "div",
    "idiv",
    "imul",
    "rep",
    "lock",
    "cpuid",
    "syscall",
    "cqo",
    "cdq",
)
_CALL_OR_JUMP = (0xE8, 0xE9)


class X86(Machine):
    STACK_POINTER = "rsp"
    ARGUMENTS = ("rdi", "rcx")
    RESULT = "rax"
    VOLATILE = ("rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11")

    def disassembler(self) -> Any:
        import capstone

        return capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)

    @staticmethod
    def branches_to(code: Bytes, base: int, target: int) -> Iterator[int]:
        return (base + at + 4 for at, before in _references(code, base, target) if before[1] in _CALL_OR_JUMP)

    @staticmethod
    def loads_of(code: Bytes, base: int, slot: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        for at, (opcode, modrm) in _references(code, base, slot):
            if opcode in (0x8B, 0xFF) and modrm & 0xC7 == 5:
                # A PLT entry may put endbr64, a bnd prefix or mold's `mov r11d` before its jump.
                yield (
                    base + at + 4,
                    tuple(base + at - 2 - lead for lead in (0, 1, 4, 5, 6, 10) if (base + at - 2 - lead) % 8 == 0),
                )

    def step(self, mnemonic: str, operands: str, end: int) -> None:
        state = self.state
        destination, _, source = operands.partition(", ")
        if mnemonic in ("mov", "movabs"):
            self._write(destination, self._read(source, end), end)
        elif mnemonic == "lea":
            self._write(destination, self._address(source, end), end)
        elif mnemonic == "push":
            value = self._read(destination, end)
            state["rsp"] = offset(state.get("rsp"), -8)
            self.store(state["rsp"], value)
        elif mnemonic == "pop":
            self._write(destination, self.load(state.get("rsp")), end)
            state["rsp"] = offset(state.get("rsp"), 8)
        elif mnemonic in ("add", "sub") and destination == "rsp" and source[:1].isdigit():
            state["rsp"] = offset(state.get("rsp"), int(source, 0) * (1 if mnemonic == "add" else -1))
        elif mnemonic.endswith("call"):
            self.call(self._read(destination, end), end)
        elif mnemonic[0] == "j" or mnemonic.endswith(("jmp", "ret")):
            target = None if mnemonic.endswith("ret") else self._read(destination, end)
            self.jump(target, end, conditional=not mnemonic.endswith(("jmp", "ret")))
        elif mnemonic not in _READS_ONLY:
            self._write(destination, None, end)
            if mnemonic.startswith(_CLOBBERS_MORE):
                for register in (*self.VOLATILE, _FULL.get(source, "")):
                    state.pop(register, None)

    def _address(self, operand: str, end: int) -> Value:
        match = _MEMORY.fullmatch(operand)
        if not match:
            return None
        base, sign, amount, absolute = match.groups()
        if absolute:
            return int(absolute, 0)
        return offset(end if base == "rip" else self.state.get(base), int(sign + amount, 0) if sign else 0)

    def _read(self, operand: str, end: int) -> Value:
        if operand in _FULL:
            return self.state.get(_FULL[operand]) if operand in _WHOLE else None
        if operand[:1].isdigit():
            return int(operand, 0) if operand.isalnum() else None
        return self.load(self._address(operand, end)) if operand.startswith("qword") else None

    def _write(self, operand: str, value: Value, end: int) -> None:
        if operand in _FULL:
            self.state[_FULL[operand]] = value if operand in _WHOLE else None
        elif operand.endswith("]"):
            self.store(self._address(operand, end), value)


def _references(code: Bytes, base: int, target: int) -> Iterator[tuple[int, bytes]]:
    """Each rel32 field that gives `target`, with the two bytes before it."""
    for start, piece in windows(code, 1 << 16):
        distance = target - base - start
        highs = ((distance - edge >> 16 & 0xFFFF).to_bytes(2, "little") for edge in (0, 1 << 15, len(piece)))
        for high in occurrences(piece, highs):
            if high >= 2 and int.from_bytes(piece[high - 2 : high + 2], "little", signed=True) == distance - high - 2:
                at = start + high - 2
                yield at, code.read(max(at - 2, 0), min(at, 2), "an instruction").rjust(2, b"\0")
