"""The x86-64 instructions that carry an address to a call."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Mapping, Set
from typing import Any

from ...containers.reader import Bytes
from .byte_search import pc_relative
from .constant_tracker import STACK, ConstantTracker, Value, offset, signed
from .x86_64_runs import Runs

_FULL = {
    **{name: f"r{x}x" for x in "abcd" for name in (f"r{x}x", f"e{x}x", f"{x}x", f"{x}l", f"{x}h")},
    **{name: f"r{x}" for x in ("si", "di", "bp", "sp") for name in (f"r{x}", f"e{x}", x, f"{x}l")},
    **{f"r{n}{width}": f"r{n}" for n in range(8, 16) for width in ("", "d", "w", "b")},
}
_WHOLE = {name for name in _FULL if name == _FULL[name] or name[0] == "e" or name[-1] == "d"}
_PLAIN = {name: _FULL[name] for name in _WHOLE if _FULL[name] != "rsp"}
_MEMORY = re.compile(r"(?:\w+ ptr )?\[(?:(r\w+)(?: \+ (r\w+))?(?: ([-+]) (0x\w+|\d))?|(0x\w+))\]")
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
_displacement = struct.Struct("<i").unpack_from
_LEA = re.compile(rb"\x48\x8d[\x0d\x35\x3d]....", re.S)  # From [rip + disp32], into rcx, rsi or rdi.
_OPCODE_LEA = 0x8D
_CALL_OR_JUMP = frozenset({0xE8, 0xE9})
_FROM_RIP = frozenset(range(5, 64, 8))  # A ModRM byte.
_ANY_BYTE = frozenset(range(256))
_TAKE_FRAME = (b"\x48\x2b\xe0", b"\x48\x29\xc4")  # sub rsp, rax


class X86(ConstantTracker):
    """Under the System V convention."""

    STACK_POINTER = "rsp"
    ARGUMENTS: tuple[str, ...] = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
    RESULT = "rax"
    VOLATILE: tuple[str, ...] = ("rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11")
    SETS_FIRST = re.compile(rb"\x31\xff|\xbf(?=(....))|\x48\x8d\x3d(....)", re.S)
    """xor with itself, mov of a number, and lea from rip."""

    def __init__(self, got: Mapping[int, int]) -> None:
        super().__init__(got)
        self._runs = Runs()

    def follow_run(self, code: bytes, address: int) -> int:
        return self._runs.follow(self, code, address)

    def disassembler(self) -> Any:
        import capstone

        return capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)

    def may_mention(self, code: Bytes, base: int, addresses: Set[int]) -> bool:
        head = code.all()
        return any(base + lea.end() + _displacement(head, lea.end() - 4)[0] in addresses for lea in _LEA.finditer(head))

    @staticmethod
    def branches_to(code: Bytes, base: int, targets: Set[int]) -> Iterator[tuple[int, int]]:
        return ((end, to) for end, to, _ in references(code, base, targets, _CALL_OR_JUMP))

    @staticmethod
    def loads_of(code: Bytes, base: int, slots: Set[int]) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        for end, slot, opcode in references(code, base, slots, _FROM_RIP):
            if opcode in (0x8B, 0xFF):
                # A PLT entry may put endbr64, a bnd prefix or mold's `mov r11d` before its jump.
                starts = (end - 6 - lead for lead in (0, 1, 4, 5, 6, 10))
                yield end, slot, tuple(start for start in starts if start % 8 == 0)

    @staticmethod
    def addresses_taken(code: Bytes, base: int, targets: Set[int]) -> Iterator[tuple[int, int]]:
        return ((end, to) for end, to, opcode in references(code, base, targets, _FROM_RIP) if opcode == _OPCODE_LEA)

    def first_arguments(self, code: bytes, base: int) -> Iterator[int]:
        for match in self.SETS_FIRST.finditer(code):
            number, distance = match.groups(bytes(4))
            yield base + match.end() + _displacement(distance)[0] if match[2] else _displacement(number)[0]

    def step(self, mnemonic: str, operands: str, end: int) -> None:
        state = self.state
        destination, _, source = operands.partition(", ")
        if mnemonic == "xor" and source == destination and destination in _PLAIN:
            state[_PLAIN[destination]] = 0
        elif mnemonic in ("mov", "movabs"):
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
        elif mnemonic in ("add", "sub") and destination in _WHOLE:
            amount = self._read(source, end)
            amount = -amount if mnemonic == "sub" and isinstance(amount, int) else amount
            self._write(destination, offset(self._read(destination, end), amount), end)
        elif mnemonic == "or" and source in ("0xffffffff", "-1"):  # The shortest way to write -1.
            self._write(destination, -1, end)
        else:
            self._branch_or_clobber(mnemonic, destination, source, end)

    def _branch_or_clobber(self, mnemonic: str, destination: str, source: str, end: int) -> None:
        if mnemonic.endswith("call"):
            self.call(self._read(destination, end), end)
        elif mnemonic[0] == "j" or mnemonic.endswith(("jmp", "ret")):
            target = None if mnemonic.endswith("ret") else self._read(destination, end)
            self.jump(target, end, conditional=not mnemonic.endswith(("jmp", "ret")))
        elif mnemonic not in _READS_ONLY:
            self._write(destination, None, end)
            if mnemonic.startswith(_CLOBBERS_MORE):
                for register in (*self.VOLATILE, _FULL.get(source, "")):
                    self.state.pop(register, None)

    def _address(self, operand: str, end: int) -> Value:
        match = _MEMORY.fullmatch(operand)
        if not match:
            return None
        base, index, sign, amount, absolute = match.groups()
        if absolute:
            return int(absolute, 0)
        start = end if base == "rip" else self.state.get(base)
        start = offset(start, self.state.get(index)) if index else start
        return offset(start, int(sign + amount, 0) if sign else 0)

    def _read(self, operand: str, end: int) -> Value:
        if operand in _FULL:
            return self.state.get(_FULL[operand]) if operand in _WHOLE else None
        if operand.removeprefix("-")[:1].isdigit():
            return signed(int(operand, 0)) if operand.removeprefix("-").isalnum() else None
        return self.load(self._address(operand, end)) if operand.startswith("qword") else None

    def _write(self, operand: str, value: Value, end: int) -> None:
        if operand == "rsp" and value is None:
            # After __chkstk or an alignment its value is unknown, but what is stored from here on can be followed.
            self.state["rsp"] = 2 * STACK - end % (1 << 16) * (1 << 20)
        elif operand in _FULL:
            self.state[_FULL[operand]] = value if operand in _WHOLE else None
        elif operand.endswith("]"):
            self.store(self._address(operand, end), value)


class X86Windows(X86):
    ARGUMENTS = ("rcx", "rdx", "r8", "r9")
    VOLATILE = ("rax", "rcx", "rdx", "r8", "r9", "r10", "r11")
    SETS_FIRST = re.compile(rb"[\x31\x33]\xc9|\xb9(?=(....))|\x48\x8d\x0d(....)", re.S)

    def arguments(self) -> tuple[Value, ...]:
        """The fifth is on the stack, after room for the first four."""
        return *super().arguments(), *(self.load(offset(self.state.get("rsp"), at)) for at in (32, 40))

    def call(self, callee: Value, end: int) -> None:
        """A prologue calls __chkstk before it takes a large frame, and that keeps the argument registers."""
        if not self._code.rest(end - self._range.start).starts_with(_TAKE_FRAME):
            super().call(callee, end)


def references(
    code: Bytes, base: int, targets: Set[int], leads: Set[int] = _ANY_BYTE
) -> Iterator[tuple[int, int, int]]:
    """Finds each rel32 field that follows one of the bytes `leads` and gives one of `targets`.

    Yields the field's end, that target, and the byte before the lead.
    """
    for here, piece, found in pc_relative(
        code, base, targets, 16, lambda high: [(high & 0xFFFF).to_bytes(2, "little")]
    ):
        after = here + 2
        yield from [
            (after + at, target, piece[at - 4] if at > 3 else 0)
            for at in found
            if at > 2 and piece[at - 3] in leads and (target := after + at + _displacement(piece, at - 2)[0]) in targets
        ]
