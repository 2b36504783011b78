"""Finds the calls to the runtime's registration functions in a host binary, and their arguments."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ...containers import elf
from ..entries import REGISTER_FAT_BINARY
from .aarch64 import AArch64
from .machine import Call, Loaded, Parameter, Returned, Value
from .memory import Memory
from .x86_64 import X86

_MACHINES = {elf.EM_X86_64: X86, elf.EM_AARCH64: AArch64}
# Version 1, with a 4-byte count and a table of 4-byte offsets from the header. Every linker writes this.
_EH_FRAME_HEADER = (1, 0x03, 0x3B)


class CallSite(NamedTuple):
    function: str
    address: int
    first: int | None
    """The first argument, if it is a constant."""
    fourth: int | None
    fat_binary: int | None
    """The wrapper that was registered to get the handle in the first argument."""


class CallFinder:
    """Searches the bytes for references to the functions, then disassembles only the code around them."""

    def __init__(self, memory: Memory, functions: dict[int, str]) -> None:
        """`functions` has the name at each address of interest."""
        self._memory = memory
        self._names = dict(functions)
        self._sections = [section for section in memory.sections if section.sh_flags & elf.SHF_EXECINSTR]
        for section in self._sections:
            memory.code(section)  # Relocating an object's code is what makes its GOT slots.
        self._machine = _MACHINES[memory.file.e_machine](memory.got)
        self._calls: list[Call] = []
        self.unread: list[int] = []
        """Calls that the search found but the disassembly did not reach."""

    def find(self) -> list[CallSite]:
        indirect = set(self._loads())
        direct = {
            end
            for section in self._sections
            if not _is_plt(section)
            for target in self._names
            for end in self._machine.branches_to(self._memory.code(section), section.sh_addr, target)
        }
        for start, stop in sorted({self._function_around(end - 1) for end in direct | indirect}):
            section = self._memory.section_of(start)
            if section:
                code = self._memory.code(section).slice(start - section.sh_addr, stop - start, "a function")
                self._calls += self._machine.sweep(code, start)
        calls = [call for call in self._calls if call.callee in self._names]
        callers = {self._function_around(call.end - 1) for call in calls} if indirect else set()
        self.unread = sorted(direct - {call.end for call in calls})
        self.unread += sorted(end for end in indirect if self._function_around(end - 1) not in callers)
        return [
            CallSite(self._names[c.callee], c.end, _constant(c.first), _constant(c.fourth), self._wrapper(c.first))
            for c in calls
        ]

    def _loads(self) -> Iterator[int]:
        """Where code reads the functions' GOT slots. A PLT entry that does so becomes another name."""
        slots = {slot: self._names[target] for slot, target in self._memory.got.items() if target in self._names}
        for section in self._sections:
            for slot, name in slots.items():
                for end, entries in self._machine.loads_of(self._memory.code(section), section.sh_addr, slot):
                    if _is_plt(section):
                        self._names.update(dict.fromkeys(entries, name))
                    else:
                        yield end

    @cached_property
    def _starts(self) -> list[int]:
        memory = self._memory
        starts = {memory.address_of(s) for s in memory.symbols if s.type == elf.STT_FUNC and s.st_shndx}
        starts.update(section.sh_addr for section in self._sections)
        for section in memory.sections:
            data = memory.file.contents(section)
            if section.sh_type == elf.SHT_INIT_ARRAY:
                slots = range(section.sh_addr, section.sh_addr + data.size - 7, 8)
                starts.update(memory.pointer(slot, "a constructor") for slot in slots)
            elif section.name == ".eh_frame_hdr" and data.size > 12 and data.unpack("BxBB", 0, "") == _EH_FRAME_HEADER:
                table = data.records("i4x", 12, data.unpack("I", 8, "")[0], "the unwind table")
                starts.update(section.sh_addr + start for (start,) in table)
        return sorted(starts)

    def _function_around(self, address: int) -> tuple[int, int]:
        at = bisect_right(self._starts, address)
        section = self._memory.section_of(self._starts[at - 1])
        limit = section.sh_addr + section.sh_size if section else address
        return self._starts[at - 1], min([limit, *self._starts[at : at + 1]])

    @cached_property
    def _first_arguments(self) -> dict[int, set[Value]]:
        arguments: dict[int, set[Value]] = {}
        for call in self._calls:
            arguments.setdefault(call.callee, set()).add(call.first)
        return arguments

    def _wrapper(self, handle: Value) -> int | None:
        # The registrations are often in a function of their own, which the constructor passes the handle.
        passed = self._first_arguments.get(handle.function, ()) if isinstance(handle, Parameter) else (handle,)
        wrappers = set(map(self._registered, passed))
        return wrappers.pop() if len(wrappers) == 1 else None

    def _registered(self, handle: Value) -> int | None:
        if isinstance(handle, Loaded):
            handle = self._machine.globals.get(handle.address)
        if isinstance(handle, Returned) and self._names.get(handle.callee) in REGISTER_FAT_BINARY:
            return _constant(handle.argument)
        return None


def _is_plt(section: elf.Section) -> bool:
    return section.name.startswith((".plt", ".iplt"))


def _constant(value: Value) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
