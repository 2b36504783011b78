"""The AArch64 instructions that carry an address to a call."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ...containers.reader import Bytes
from .machine import Machine, Value, occurrences, offset, windows

_NUMBER = r"#(-?(?:0x[0-9a-f]+|\d+))"
_IMMEDIATE = re.compile(rf"{_NUMBER}(?:, lsl #(\d+))?")
_ACCESS = re.compile(rf"(\w+)(?:, (\w+))?, \[(\w+)(?:, {_NUMBER})?\](?:(!)|, {_NUMBER})?")
_ALIASES = {"fp": "x29", "lr": "x30"}
_CONDITIONAL = ("b.", "cbz", "cbnz", "tbz", "tbnz")
_READS_ONLY = ("cmp", "cmn", "tst", "ccmp", "nop", "bti", "hint", "pac", "aut", "prfm", "dmb")
_ADRP_REACH = 128
_B, _BL, _LDR = 0x14000000, 0x94000000, 0xF9400000


class AArch64(Machine):
    STACK_POINTER = "sp"
    ARGUMENTS = ("x0", "x3")
    RESULT = "x0"
    VOLATILE = tuple(f"x{n}" for n in (*range(19), 30))

    def disassembler(self) -> Any:
        import capstone

        return capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)

    @staticmethod
    def branches_to(code: Bytes, base: int, target: int) -> Iterator[int]:
        def words(at: int) -> list[bytes]:
            return [(op | target - base - at >> 2 & 0x3FFFFFF).to_bytes(4, "little") for op in (_B, _BL)]

        for start, piece in windows(code, 1 << 17):
            for high in occurrences(piece, (word[2:] for at in (0, len(piece)) for word in words(start + at))):
                if high % 4 == 2 and piece[high - 2 : high + 2] in words(start + high - 2):
                    yield base + start + high + 2

    @staticmethod
    def loads_of(code: Bytes, base: int, slot: int) -> Iterator[tuple[int, tuple[int, ...]]]:
        """`ldr` has only the slot's low bits, so an `adrp` shortly before it has to give the page."""
        wanted = _LDR | (slot & 0xFFF) >> 3 << 10

        def gives_page(at: int) -> bool:
            return at >= 0 and _page(code.unpack("I", at, "an instruction")[0], base + at) == slot >> 12

        for start, piece in windows(code, 1 << 17):
            for high in occurrences(piece, [(wanted >> 16).to_bytes(2, "little")]):
                at = start + high - 2
                is_load = high % 4 == 2 and int.from_bytes(piece[high - 2 : high + 2], "little") >> 10 == wanted >> 10
                if is_load and any(map(gives_page, range(at - 4, at - _ADRP_REACH, -4))):
                    yield base + at + 4, (base + at - 4, base + at - 8) if gives_page(at - 4) else ()

    def step(self, mnemonic: str, operands: str, end: int) -> None:
        first, _, rest = operands.partition(", ")
        if mnemonic in ("mov", "adr", "adrp"):
            self._write(first, self._read(rest))
        elif mnemonic in ("add", "sub"):
            left, _, right = rest.partition(", ")
            amount = self._read(right) if right.startswith("#") else None
            sign = 1 if mnemonic == "add" else -1
            self._write(first, offset(self._read(left), sign * amount) if isinstance(amount, int) else None)
        elif mnemonic in ("bl", "blr"):
            self.call(self._read(first), end)
        elif mnemonic in ("b", "br", "ret", "retaa") or mnemonic.startswith(_CONDITIONAL):
            target = None if mnemonic.startswith("ret") else self._read(operands.rpartition(", ")[2])
            self.jump(target, end, conditional=mnemonic.startswith(_CONDITIONAL))
        elif mnemonic.startswith(("ld", "st")) and (access := _ACCESS.fullmatch(operands)):
            self._access(mnemonic, access)
        elif not mnemonic.startswith(_READS_ONLY):
            self._write(first, None)

    def _access(self, mnemonic: str, access: re.Match[str]) -> None:
        first, second, base, before, writeback, after = access.groups()
        address = offset(self._read(base), int(before or "0", 0))
        plain = mnemonic in ("ldr", "ldur", "ldp", "str", "stur", "stp")
        for place, register in enumerate(filter(None, (first, second))):
            whole = plain and _ALIASES.get(register, register).startswith("x")
            if mnemonic.startswith("ld"):
                self._write(register, self.load(offset(address, 8 * place)) if whole else None)
            elif whole or not place:
                self.store(offset(address, 8 * place), self._read(register) if whole else None)
        if writeback or after:
            self._write(base, offset(address, int(after or "0", 0)))

    def _read(self, operand: str) -> Value:
        if match := _IMMEDIATE.fullmatch(operand):
            return int(match[1], 0) << int(match[2] or 0)
        return self.state.get(_ALIASES.get(operand, operand))

    def _write(self, register: str, value: Value) -> None:
        if register.startswith("w"):
            register, value = "x" + register[1:], None
        self.state[_ALIASES.get(register, register)] = value


def _page(word: int, address: int) -> int | None:
    """The page that an `adrp` at this address gives."""
    if word & 0x9F000000 != 0x90000000:
        return None
    pages = (word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3
    return (address >> 12) + pages - (pages >> 20 << 21)
