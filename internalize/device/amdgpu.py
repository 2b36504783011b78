"""AMDGPU code objects, as the ROCr loader sees them: no local symbols, and kernels only as `K.kd`."""

from __future__ import annotations

import re
import sys
from array import array
from collections.abc import Sequence
from itertools import count, islice
from operator import add

from ..base.recent import Recent
from ..containers.objects import elf
from ..containers.objects.elf import Elf
from ..containers.objects.elf_symbols import SymbolTable, is_exported, symbol_tables
from ..containers.reader import Bytes
from ..facts.exemptions import Exempted, Exemption
from ..gpus.processors import BY_ID, target_id
from ..gpus.triples import AMDGPU
from .exports import Exports, SymbolKind
from .format import DeviceFormat

DESCRIPTOR = ".kd"
_STT_COMMON, _STT_AMDGPU_HSA_KERNEL = 5, 10
_TYPES = (elf.STT_FUNC, elf.STT_OBJECT, _STT_COMMON, _STT_AMDGPU_HSA_KERNEL)
_ISA_NOTE = [b"AMD", 3]
_ON_OR_OFF = {2: "-", 3: "+"}


def _target_id(file: Elf) -> str:
    if not file.abi_version and (note := next((n for *key, n in file.notes() if key == _ISA_NOTE), None)):
        return _version_2_target(Bytes(note, file.data.origin))
    processor = BY_ID.get(hex(file.e_flags & 0xFF))
    if processor is None:
        return f"mach-{file.e_flags & 0xFF:#x}"
    settings = {"sramecc": file.e_flags >> 10 & 3, "xnack": file.e_flags >> 8 & 3}
    # Before code object v4 the flags cannot say "any", so they are left out.
    return target_id(processor, {n: _ON_OR_OFF[v] for n, v in settings.items() if v > 1 and file.abi_version > 1})


def _version_2_target(note: Bytes) -> str:
    """An odd stepping of an early gfx9 means the even one with xnack (AMDGPUUsage, "Code Object V2 Note Records")."""
    major, minor, stepping = note.unpack("4xIII", 0, "the ISA note")
    if (major, minor) == (9, 0) and stepping in (1, 3, 5, 7):
        return f"gfx90{stepping - 1}:xnack+"
    return f"gfx{major}{minor}{stepping:x}"


def _defined(table: SymbolTable) -> tuple[dict[str, int], dict[str, int]]:
    """The number of each exported symbol, and of each other one."""
    infos, others, sections = table.st_info, table.st_other, table.st_shndx
    defined = [at for at in table.of_types(*_TYPES) if sections[at]]
    exported = [at for at in defined if is_exported(infos[at] >> 4, others[at])]
    local = sorted(set(defined).difference(exported))
    names = iter(table.names((*exported, *local)))
    return dict(zip(islice(names, len(exported)), exported, strict=True)), dict(zip(names, local, strict=True))


class _Names:
    """What the symbol tables say apart from addresses and sizes. That is usually the same for every target."""

    def __init__(self, tables: Sequence[SymbolTable]) -> None:
        first, last = tables[0], tables[-1]
        exported, local = _defined(last)
        dynamic = exported if first is last else _defined(first)[0]
        self.in_last = local | exported
        self.kernels, self.variables, code = set[str](), dict[str, int](), set[str]()
        # ROCr reads .symtab, and libomptarget .dynsym, so a name has to be in both.
        for name in dynamic.keys() & exported.keys():
            kind = first.st_info[dynamic[name]] & 15
            if kind == elf.STT_FUNC:
                code.add(name)
            elif kind == _STT_AMDGPU_HSA_KERNEL or (kind == elf.STT_OBJECT and name.endswith(DESCRIPTOR)):
                self.kernels.add(sys.intern(name.removesuffix(DESCRIPTOR)))
            else:
                self.variables[name] = dynamic[name]
        self.functions = code - self.kernels
        types = {name: last.st_info[at] & 15 for name, at in local.items()}
        self.local: dict[str, SymbolKind] = {name: "function" for name in local if types[name] == elf.STT_FUNC}
        for name in (name for name in local if types[name] == elf.STT_OBJECT):
            self.local[name.removesuffix(DESCRIPTOR)] = "kernel" if name.endswith(DESCRIPTOR) else "variable"
        undefined = first.in_sections({elf.SHN_UNDEF})[1:]  # The first symbol of every table stands for none.
        self.undefined = dict(zip(undefined, first.names(undefined), strict=True)) if undefined else {}


_RECENT = Recent[_Names]()


def read(data: Bytes) -> Exports:
    from .amdgpu_metadata import listed_kernels  # Every file meets this module, and few need msgpack.

    file = Elf(data)
    image = Exports("code-object", AMDGPU, _target_id(file), file.e_type == elf.ET_REL)
    tables = symbol_tables(file, elf.SHT_DYNSYM, elf.SHT_SYMTAB)
    if not tables:
        raise file.data.error("this code object has no symbol table")
    image.is_stripped = tables[-1].section.sh_type != elf.SHT_SYMTAB
    image.version = str(file.abi_version + 2)
    image.compiler = _compiler(file)
    names = _RECENT.get([table.without_addresses() for table in tables], lambda: _Names(tables))
    image.kernels, image.functions, image.local = names.kernels.copy(), names.functions.copy(), names.local.copy()
    image.variables = set(names.variables)
    image.sizes = {name: tables[0].st_size[at] for name, at in names.variables.items()}
    if environments := {name: at for name, at in names.variables.items() if name.endswith("_kernel_environment")}:
        image.unreferenced = _unreferenced(file, tables[0], environments)
    if names.undefined:
        _add_undefined(image, file, tables[0], names.undefined)
    listed = listed_kernels(file) if file.abi_version else None  # Version 2 has another kind of note.
    if listed is not None:
        image.unexported = {name for name, symbol in listed.items() if symbol not in image.kernels}
        image.kernels |= listed.keys() - image.unexported  # HIP knows a kernel by its .name, whatever its .symbol is.
        image.unlisted = image.kernels - listed.keys()
    # Only for OpenCL does the compiler record each argument's type.
    image.is_opencl = not file.data.origin.parts and any(b".type_name" in note for *_, note in file.notes())
    image.has_metadata = listed is not None or not file.abi_version
    if image.functions:
        image.undescribed = _kernel_code(image, tables[-1], names.in_last)
    return image


def _compiler(file: Elf) -> str:
    comments = (file.contents(s).head(4096) for s in file.of_type(elf.SHT_PROGBITS) if s.name == ".comment")
    found = re.search(rb"[A-Za-z ]{0,20}clang version [\d.]+", b"".join(comments))
    return found[0].decode() if found else ""


def _unreferenced(file: Elf, table: SymbolTable, numbers: dict[str, int]) -> set[str]:
    """Code reaches a variable by a literal that is relative to the word before it, or by a dynamic relocation."""
    addresses = {table.st_value[at] for at in numbers.values()}
    for section in (s for s in file.sections if s.sh_flags & elf.SHF_EXECINSTR):
        words = array("i", file.contents(section).head(section.sh_size & ~3))
        addresses.difference_update(map(add, words, count(section.sh_addr - 4, 4)))
    relocations = [row for section in file.of_type(elf.SHT_RELA) for row in file.relocations(section)]
    addresses -= {addend for *_, addend in relocations}
    relocated = {row[2] for row in relocations}
    return {name for name, at in numbers.items() if table.st_value[at] in addresses and at not in relocated}


def _add_undefined(image: Exports, file: Elf, table: SymbolTable, names: dict[int, str]) -> None:
    """Older compilers leave an unused name for each LDS variable."""
    relocated = {row[2] for section in file.of_type(elf.SHT_RELA) for row in file.relocations(section)}
    for at, name in names.items():
        if name and (at in relocated or table.st_info[at] & 15 == elf.STT_OBJECT):
            image.undefined.add(name)
            if table.st_info[at] >> 4 == elf.STB_WEAK:
                image.weak.add(name)
        elif name:
            image.exempted.append(Exempted(Exemption.NOT_RELOCATED, name))


def _kernel_code(image: Exports, table: SymbolTable, numbers: dict[str, int]) -> set[str]:
    """The functions that alias a kernel, or that the metadata note lists as kernels."""
    kernels = image.kernels | {name for name, kind in image.local.items() if kind == "kernel"}
    place = {name: (table.st_shndx[at], table.st_value[at]) for name, at in numbers.items()}
    places = {place[name] for name in kernels & place.keys()}
    aliases = {name for name in image.functions if place[name] in places}
    return aliases | (image.functions & image.unexported)


DEVICE = DeviceFormat(lambda data, _: elf.header(data).e_machine == elf.EM_AMDGPU, read, "co")
