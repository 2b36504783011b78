"""A host ELF file as the call finder sees it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from ...containers.objects import elf
from ...containers.reader import Bytes
from .. import tables
from ..calls.constant_tracker import ConstantTracker
from ..calls.space import CodeSection
from ..format import Wrapper
from .memory import ElfMemory

# Version 1, with a 4-byte count and a table of 4-byte offsets from the header. Every linker writes this.
_EH_FRAME_HEADER = (1, 0x03, 0x3B)


class ElfSpace:
    def __init__(self, memory: ElfMemory) -> None:
        self._memory = memory
        executable = (section for section in memory.sections if section.sh_flags & elf.SHF_EXECINSTR)
        self.code = [CodeSection(s.sh_addr, memory.code(s), s.name.startswith((".plt", ".iplt"))) for s in executable]
        self.got = memory.got  # Relocating an object's code, above, is what makes its GOT slots.
        self._last_read: tuple[int, Bytes | None] = 0, None

    def tracker(self) -> ConstantTracker:
        if self._memory.file.e_machine == elf.EM_X86_64:
            from ..calls.x86_64 import X86

            return X86(self.got)
        from ..calls.aarch64 import AArch64

        return AArch64(self.got)

    @cached_property
    def wrappers(self) -> dict[int, Wrapper]:
        return tables.wrappers(self._memory, self._memory.tables)

    def function_starts(self) -> list[int]:
        memory = self._memory
        starts = [*self.constructors(), *memory.function_addresses()]
        for section in memory.sections:
            data, base = memory.file.contents(section), section.sh_addr  # This also finds any that is cut short.
            if section.name == ".eh_frame_hdr" and data.size > 12 and data.unpack("BxBB", 0, "") == _EH_FRAME_HEADER:
                table = data.slice(12, 8 * data.unpack("I", 8, "")[0], "the unwind table")
                starts += [base + start for start in table.view().cast("i")[::2]]
        return starts

    def constructors(self) -> Iterator[int]:
        memory = self._memory
        for section in memory.sections:
            if section.sh_type == elf.SHT_INIT_ARRAY or section.name.startswith(".ctors"):
                slots = range(section.sh_addr, section.sh_addr + memory.file.contents(section).size - 7, 8)
                yield from (memory.pointer(slot, "a constructor") for slot in slots)

    def read_only_data(self) -> list[tuple[int, Bytes]]:
        sections = (section for section in self._memory.sections if section.name.startswith(".rodata"))
        return [(section.sh_addr, self._memory.file.contents(section)) for section in sections]

    def pointer_at(self, address: int) -> int | None:
        return self._memory.pointer(address, "a kernel's handle") if self._memory.holds_pointer(address) else None

    def text_at(self, address: int) -> str | None:
        start, data = self._last_read
        if not data or not 0 <= address - start < data.size:
            section = self._memory.section_of(address)
            if section is None or section.sh_flags & elf.SHF_WRITE:  # The program may put another name in a buffer.
                return None
            start, data = self._last_read = section.sh_addr, self._memory.file.contents(section)
        return data.string(address - start, "a registered name")
