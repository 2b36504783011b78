"""A host ELF file as the call finder sees it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from ...containers import elf
from ...containers.format import blob_scope
from ..calls.machine import Machine
from ..calls.space import WRAPPER_MAGICS, WRAPPER_SIZE, Code, Wrapper
from .memory import Memory

WRAPPER_SECTIONS = (".nvFatBinSegment", ".hipFatBinSegment")
# Version 1, with a 4-byte count and a table of 4-byte offsets from the header. Every linker writes this.
_EH_FRAME_HEADER = (1, 0x03, 0x3B)


class ElfSpace:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        executable = (section for section in memory.sections if section.sh_flags & elf.SHF_EXECINSTR)
        self.code = [Code(s.sh_addr, memory.code(s), s.name.startswith((".plt", ".iplt"))) for s in executable]
        self.got = memory.got  # Relocating an object's code, above, is what makes its GOT slots.

    def machine(self) -> Machine:
        if self._memory.file.e_machine == elf.EM_X86_64:
            from ..calls.x86_64 import X86

            return X86(self.got)
        from ..calls.aarch64 import AArch64

        return AArch64(self.got)

    @cached_property
    def wrappers(self) -> dict[int, Wrapper]:
        memory, found = self._memory, {}
        for section in memory.sections:
            if section.name not in WRAPPER_SECTIONS:
                continue
            data, at = memory.file.contents(section), 0
            while (at := data.skip_padding(at)) < data.size:
                magic, version = data.unpack("II16x", at, "a fat binary's wrapper")
                if magic not in WRAPPER_MAGICS:
                    raise data.error(f"damaged: {section.name} has no fat binary's wrapper at offset {at:,}")
                scope = self._scope(memory.pointer(section.sh_addr + at + 8, "a fat binary's wrapper"))
                found[section.sh_addr + at] = Wrapper(WRAPPER_MAGICS[magic], scope, is_device_link=version == 2)
                at += WRAPPER_SIZE
        return found

    def _scope(self, address: int) -> str:
        origin, section = self._memory.file.data.origin, self._memory.section_of(address)
        return blob_scope(origin, section.sh_offset + address - section.sh_addr) if section else str(origin)

    def function_starts(self) -> Iterator[int]:
        memory = self._memory
        yield from self.constructors()
        yield from memory.function_addresses()
        for section in memory.sections:
            data = memory.file.contents(section)
            if section.name == ".eh_frame_hdr" and data.size > 12 and data.unpack("BxBB", 0, "") == _EH_FRAME_HEADER:
                table = data.records("i4x", 12, data.unpack("I", 8, "")[0], "the unwind table")
                yield from (section.sh_addr + start for (start,) in table)

    def constructors(self) -> Iterator[int]:
        memory = self._memory
        for section in memory.sections:
            if section.sh_type == elf.SHT_INIT_ARRAY or section.name.startswith(".ctors"):
                slots = range(section.sh_addr, section.sh_addr + memory.file.contents(section).size - 7, 8)
                yield from (memory.pointer(slot, "a constructor") for slot in slots)

    def text_at(self, address: int) -> str | None:
        section = self._memory.section_of(address)
        if section is None or section.sh_flags & elf.SHF_WRITE:  # The program may put another name in a buffer.
            return None
        return self._memory.string(address, "a registered name")
