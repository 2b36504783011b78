"""The words of a SPIR-V module (Khronos SPIR-V specification, section 2.3)."""

from __future__ import annotations

from collections.abc import Iterator

from ..reader import Bytes

MAGIC = b"\x03\x02\x23\x07"
HEADER_SIZE = 20
OP_CAPABILITY, OP_FUNCTION, OP_FUNCTION_END = 17, 54, 56
_KERNEL_CAPABILITY = 6


def instructions(data: Bytes) -> Iterator[tuple[int, int, int]]:
    """The opcode, offset and size of each instruction. Ends at a word that cannot start one."""
    at = HEADER_SIZE
    while at + 4 <= data.size:
        opcode, words = data.unpack("HH", at, "")
        if not words or at + 4 * words > data.size:
            return
        yield opcode, at, 4 * words
        at += 4 * words


def measure(data: Bytes) -> int:
    """The length of a module of compute kernels. Nothing states it, so this is where its last function ends."""
    is_compute, in_function, end = False, False, 0
    for opcode, at, size in instructions(data):
        if opcode == OP_CAPABILITY and not end:
            is_compute |= data.unpack("I", at + 4, "")[0] == _KERNEL_CAPABILITY
        elif not is_compute or (end and not in_function and opcode != OP_FUNCTION):
            break
        elif opcode in (OP_FUNCTION, OP_FUNCTION_END):
            in_function = opcode == OP_FUNCTION
            end = end if in_function else at + size
    return end
