"""The AArch64 instructions that carry an address to a call."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterator, Set
from typing import Any

from ...containers.reader import Bytes, occurrences
from .byte_search import OVERLAP, pc_relative
from .constant_tracker import ConstantTracker, Value, offset, signed

_NUMBER = r"#(-?(?:0x[0-9a-f]+|\d+))"
_IMMEDIATE = re.compile(rf"{_NUMBER}(?:, lsl #(\d+))?")
_ACCESS = re.compile(rf"(\w+)(?:, (\w+))?, \[(\w+)(?:, {_NUMBER})?\](?:(!)|, {_NUMBER})?")
_ALIASES = {"fp": "x29", "lr": "x30"}
_CONDITIONAL = ("b.", "cbz", "cbnz", "tbz", "tbnz")
_READS_ONLY = ("cmp", "cmn", "tst", "ccmp", "nop", "bti", "hint", "pac", "aut", "prfm", "dmb")
_ADRP_REACH = 128
_B, _BL, _LDR, _ADD = 0x14000000, 0x94000000, 0xF9400000, 0x91000000
_NOP = b"\x1f\x20\x03\xd5"
_CLEAR_X0 = (0xD2800000, 0xAA1F03E0)  # mov x0, #0; mov x0, xzr


class AArch64(ConstantTracker):
    STACK_POINTER = "sp"
    ARGUMENTS = ("x0", "x1", "x2", "x3", "x4", "x5")
    RESULT = "x0"
    VOLATILE = tuple(f"x{n}" for n in (*range(19), 30))

    def disassembler(self) -> Any:
        import capstone

        return capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)

    @staticmethod
    def branches_to(code: Bytes, base: int, targets: Set[int]) -> Iterator[tuple[int, int]]:
        def endings(high: int) -> list[bytes]:
            return [(opcode >> 16 | high & 0x3FF).to_bytes(2, "little") for opcode in (_B, _BL)]

        for here, piece, found in pc_relative(code, base, targets, 18, endings):
            for at in (at - 2 for at in found if at % 4 == 2):
                words = int.from_bytes(piece[at : at + 4], "little") & 0x3FFFFFF
                if (target := here + at + 4 * (words - (words >> 25 << 26))) in targets:
                    yield here + at + 4, target

    @staticmethod
    def loads_of(code: Bytes, base: int, slots: Set[int]) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        for end, slot, adrp in _paired_with_adrp(code, base, slots, _LDR, scale=3):
            yield end, slot, (adrp, adrp - 4) if adrp == end - 8 else ()

    @staticmethod
    def addresses_taken(code: Bytes, base: int, targets: Set[int]) -> Iterator[tuple[int, int]]:
        yield from ((end, target) for end, target, _ in _paired_with_adrp(code, base, targets, _ADD, scale=0))
        for at in occurrences(code.view(), _NOP, 0, code.size - 4):  # lld relaxes a near pair to nop and adr.
            if (target := _adr(code.unpack("I", at + 4, "an instruction")[0], base + at + 4)) in targets:
                yield base + at + 8, target or 0

    def first_arguments(self, code: bytes, base: int) -> Iterator[int]:
        pages: dict[int, int] = {}
        for at, word in enumerate(array("I", code)):
            if word in _CLEAR_X0:
                yield 0
            elif (page := _page(word, base + 4 * at)) is not None:
                pages[word & 31] = page
            elif word & 31 == 0 and (address := _adr(word, base + 4 * at)) is not None:
                yield address
            elif word & 0xFFC0001F == _ADD and word >> 5 & 31 in pages:
                yield pages[word >> 5 & 31] << 12 | word >> 10 & 0xFFF
            elif word & 0xFFC0001F == _LDR and word >> 5 & 31 in pages:
                yield from filter(None, [self._got.get(pages[word >> 5 & 31] << 12 | (word >> 10 & 0xFFF) << 3)])

    def step(self, mnemonic: str, operands: str, end: int) -> None:
        first, _, rest = operands.partition(", ")
        if mnemonic in ("mov", "movz", "adr", "adrp"):
            self._write(first, self._read(rest))
        elif mnemonic in ("add", "sub"):
            left, _, right = rest.partition(", ")
            amount = self._read(right)
            sign = 1 if mnemonic == "add" else -1
            self._write(first, offset(self._read(left), sign * amount) if isinstance(amount, int) else None)
        elif mnemonic == "movk":
            old, shift = self._read(first), int(rest.partition("lsl #")[2] or 0)
            self._write(first, offset(old & ~(0xFFFF << shift) if isinstance(old, int) else None, self._read(rest)))
        elif mnemonic == "ldr" and rest.startswith("#"):
            self._write(first, self.literal(self._read(rest)))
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
            return signed(int(match[1], 0) << int(match[2] or 0))
        if operand in ("xzr", "wzr"):
            return 0
        return self.state.get(_ALIASES.get(operand, operand))

    def _write(self, register: str, value: Value) -> None:
        if register.startswith("w"):
            register, value = "x" + register[1:], value & 0xFFFFFFFF if isinstance(value, int) else None
        self.state[_ALIASES.get(register, register)] = value


def _paired_with_adrp(
    code: Bytes, base: int, targets: Set[int], opcode: int, *, scale: int
) -> Iterator[tuple[int, int, int]]:
    """`ldr` and `add` have only an address's low bits. The page comes from an `adrp` shortly before.

    Yields the end of each instruction that completes one of `targets`, that target, and where its `adrp` is.
    """
    lows = {target & 0xFFF for target in targets}
    highs = {((opcode | low >> scale << 10) >> 16).to_bytes(2, "little") for low in lows}
    for start, piece in code.windows(1 << 17, OVERLAP) if targets else ():
        for high in (at for needle in highs for at in occurrences(piece, needle)):
            at, word = start + high - 2, int.from_bytes(piece[high - 2 : high + 2], "little")
            low, register = (word >> 10 & 0xFFF) << scale, word >> 5 & 31
            if high % 4 != 2 or low not in lows:
                continue
            for before in range(at - 4, max(at - _ADRP_REACH, -4), -4):
                [other] = code.unpack("I", before, "an instruction")
                if other & 31 == register and (page := _page(other, base + before)) is not None:
                    if page << 12 | low in targets:
                        yield base + at + 4, page << 12 | low, base + before
                    break


def _distance(word: int) -> int:
    distance = (word >> 5 & 0x7FFFF) << 2 | word >> 29 & 3
    return distance - (distance >> 20 << 21)


def _adr(word: int, address: int) -> int | None:
    return address + _distance(word) if word & 0x9F000000 == 0x10000000 else None


def _page(word: int, address: int) -> int | None:
    """The page that an `adrp` at this address gives."""
    return (address >> 12) + _distance(word) if word & 0x9F000000 == 0x90000000 else None
