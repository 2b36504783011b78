"""What the dynamic linker reads of a host ELF file, and which of its symbols another file can take over."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, partial

from ...containers.objects import elf
from ...containers.objects.elf import Elf
from ...containers.objects.elf_symbols import symbol_tables, symbols_in
from ...facts.libraries import kind_of_library
from ..format import Dynamic
from .memory import ElfMemory
from .space import ElfSpace

_SHT_DYNAMIC = 6
_REGISTER = "__cudaRegisterFunction"
_NEEDED, _SONAME, _RPATH, _RUNPATH, _FILTER = 1, 14, 15, 29, 0x7FFFFFFF


def read(file: Elf) -> Dynamic:
    found: dict[int, list[str]] = {tag: [] for tag in (_NEEDED, _SONAME, _RPATH, _RUNPATH, _FILTER)}
    for section in file.of_type(_SHT_DYNAMIC):
        data, strings = file.contents(section), file.contents(file.section_at(section.sh_link))
        for tag, value in data.records("QQ", 0, data.size // 16, "the dynamic section"):
            if not tag:
                break
            if tag in found:
                found[tag].append(strings.string(value, "a name in the dynamic section"))
    rpath, runpath = (tuple(part for path in found[tag] for part in path.split(":")) for tag in (_RPATH, _RUNPATH))
    soname, needed = "".join(found[_SONAME][:1]), (*found[_NEEDED], *found[_FILTER])
    return Dynamic(file.e_machine, soname, needed, rpath, runpath, kind_of_library(soname, partial(_exports, file)))


def _exports(file: Elf, word: str) -> bool:
    return any(s.st_shndx != elf.SHN_UNDEF for table in symbol_tables(file, elf.SHT_DYNSYM) for s in table.named(word))


class Bindings:
    """The dynamic symbols of one file."""

    def __init__(self, file: Elf) -> None:
        self._file = file
        tables = symbol_tables(file, elf.SHT_DYNSYM)
        symbols = tables[0].all if tables else []
        self.exported = {s.name: s for s in symbols if s.st_shndx != elf.SHN_UNDEF and s.is_exported}
        self._imported = {s.name for s in symbols if s.st_shndx == elf.SHN_UNDEF}
        relocations = (r for r in file.of_type(elf.SHT_RELA) if tables and r.sh_link == tables[0].section.number)
        used = {row[2] for section in relocations for row in file.relocations(section)}
        # Under -Bsymbolic or protected visibility the file's own uses are bound at link time, and have no relocation.
        self.preemptible = {s.name for at, s in enumerate(symbols) if at in used and s.name in self.exported}

    @cached_property
    def _space(self) -> ElfSpace:
        return ElfSpace(ElfMemory(self._file))

    def launchers(self, names: Iterable[str], handles: Mapping[int, str], kernels: Collection[str]) -> dict[str, str]:
        """For each of `kernels` that one of the exported `names` launches or stands for, the first such name."""
        from ..calls.finder import CallFinder

        wanted = {address for address, kernel in handles.items() if address and kernel in kernels}
        finder = CallFinder(self._space)
        found: dict[str, str] = {}
        for name in sorted(names):
            symbol = self.exported[name]
            reached = {symbol.st_value} & wanted
            if not reached and symbol.type == elf.STT_FUNC:
                reached = finder.mentioned_from(symbol.st_value, wanted)
            for address in reached:
                found.setdefault(handles[address], name)
        return found

    @cached_property
    def has_own_cuda_runtime(self) -> bool:
        """For a file that registers CUDA kernels: it was linked with libcudart_static.a."""
        return _REGISTER not in self._imported

    def handed_to(self, names: Iterable[str], handles: Mapping[int, str]) -> dict[str, str]:
        """For each kernel whose address this file passes to one of its exported `names`, that name."""
        from ..calls.finder import CallFinder
        from ..calls.search import search

        functions = {self.exported[n].st_value: n for n in sorted(names) if self.exported[n].type == elf.STT_FUNC}
        passed = CallFinder(self._space, search(self._space, functions)).passed_to_them(handles)
        return {handles[address]: name for address, name in passed.items()}

    @cached_property
    def _cuda_runtime(self) -> set[int]:
        from ..calls.launches import static_cuda_runtime

        symbols = symbols_in(self._file, elf.SHT_SYMTAB)
        named = {s.st_value for s in symbols if s.type == elf.STT_FUNC and re.match(r"(__)?cuda[A-Z]", s.name)}
        return named or set(static_cuda_runtime(self._space, "cuda"))

    def calls_cuda(self, name: str) -> bool:
        """Whether an exported function calls the CUDA runtime that is linked into this file."""
        from ..calls.finder import CallFinder

        return bool(CallFinder(self._space).mentioned_from(self.exported[name].st_value, self._cuda_runtime))
