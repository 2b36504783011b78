"""A Windows host file as the call finder sees it."""

from __future__ import annotations

from collections.abc import Iterator

from ...containers.reader import Bytes
from .. import tables
from ..calls.constant_tracker import ConstantTracker
from ..calls.launches import LAUNCH
from ..calls.registrations import is_runtime_function
from ..calls.space import CodeSection
from ..calls.x86_64 import X86Windows, references
from .memory import CoffMemory

_CHAINED = 0x20  # UNW_FLAG_CHAININFO, above the three bits of the version.
_JUMP_OPCODE, _JUMP_MODRM, _JUMP_SIZE = 0xFF, 0x25, 6  # jmp [rip + disp32]


class CoffSpace:
    def __init__(self, memory: CoffMemory) -> None:
        self._memory = memory
        self.code = [CodeSection(s.address, memory.code(s)) for s in memory.sections if s.is_code]
        self.got = memory.got
        self.wrappers = tables.wrappers(memory, memory.tables)
        self.functions = {at: name for name, at in memory.externals.items() if is_runtime_function(name)}
        """The runtime's functions. One that is linked in statically has no name in a PE file."""
        self.imported = set(self.functions.values())
        self.functions |= {at: name for name, at in memory.externals.items() if name in LAUNCH}
        self.functions |= self._import_thunks()

    def _import_thunks(self) -> dict[int, str]:
        """A function that is not declared dllimport is called through a jump that the linker adds."""
        slots = {slot: self.functions[target] for slot, target in self.got.items() if target in self.functions}
        jumps = {
            end - _JUMP_SIZE: slots[slot]
            for code in self.code
            for end, slot, opcode in references(code.data, code.address, slots.keys(), {_JUMP_MODRM})
            if opcode == _JUMP_OPCODE
        }
        # A tail call looks the same, but nothing branches to it.
        called = (target for code in self.code for _, target, _ in references(code.data, code.address, jumps.keys()))
        return {target: jumps[target] for target in called}

    def tracker(self) -> ConstantTracker:
        return X86Windows(self.got)

    def function_starts(self) -> Iterator[int]:
        memory, file = self._memory, self._memory.file
        yield from self.functions
        if file.is_object:
            yield from (memory.address_of(s) for s in file.symbols.values() if s.is_function and s.section)
            return
        address, size = file.unwind_table()
        rows = memory.at(address, "the unwind table").records("III", 0, size // 12, "the unwind table") if size else ()
        starts, ends, continued = set[int](), set[int](), set[int]()
        for start, end, unwind in rows:
            is_part = memory.at(file.base + unwind, "a function's unwind data").head(1)[0] & _CHAINED
            (continued if is_part else starts).add(file.base + start)
            ends.add(file.base + end)
        # A function that calls nothing is not in the table, and lies after one that is.
        yield from starts | (ends - continued)

    def constructors(self) -> Iterator[int]:
        """The table of constructors is merged into other data, so this is the code that names a wrapper."""
        wanted = self.wrappers.keys()
        return (end - 1 for code in self.code for end, _, _ in references(code.data, code.address, wanted))

    def read_only_data(self) -> list[tuple[int, Bytes]]:
        sections = (section for section in self._memory.sections if section.name.startswith(".rdata"))
        return [(section.address, self._memory.file.contents(section)) for section in sections]

    def pointer_at(self, address: int) -> int | None:
        section = self._memory.section_of(address)
        is_data = section and not section.is_code and address + 8 <= section.address + section.size
        return self._memory.pointer(address, "a kernel's handle") if is_data else None

    def text_at(self, address: int) -> str | None:
        section = self._memory.section_of(address)
        if section is None or section.is_writable:  # The program may put another name in a buffer.
            return None
        return self._memory.string(address, "a registered name")
