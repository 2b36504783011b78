"""AMDGPU code objects, as the ROCr loader sees them: no local symbols, and kernels only as `K.kd`."""

from __future__ import annotations

import re
import sys
from itertools import compress, count, filterfalse, islice
from operator import not_

from ..containers.objects import elf
from ..containers.objects.elf import Elf
from ..containers.reader import Bytes
from ..facts.exemptions import Exempted, Exemption
from ..gpus.processors import BY_ID
from ..gpus.triples import AMDGPU
from .exports import Exports
from .format import DeviceFormat

DESCRIPTOR = ".kd"
_STT_COMMON, _STT_AMDGPU_HSA_KERNEL = 5, 10
_TYPES = frozenset({elf.STT_FUNC, elf.STT_OBJECT, _STT_COMMON, _STT_AMDGPU_HSA_KERNEL})
_ISA_NOTE = [b"AMD", 3]
Row = tuple[int, ...]
_INFO, _OTHER, _SECTION, _VALUE, _SIZE = range(1, 6)


def _target_id(file: Elf) -> str:
    if not file.abi_version and (note := next((n for *key, n in file.notes() if key == _ISA_NOTE), None)):
        return _version_2_target(Bytes(note, file.data.origin))
    processor = BY_ID.get(hex(file.e_flags & 0xFF))
    if processor is None:
        return f"mach-{file.e_flags & 0xFF:#x}"
    settings = {"sramecc": file.e_flags >> 10 & 3, "xnack": file.e_flags >> 8 & 3}
    # Before code object v4 the flags cannot say "any", so they are left out.
    features = [name + "-+"[value - 2] for name, value in settings.items() if value > 1 and file.abi_version > 1]
    return ":".join((processor, *features))


def _version_2_target(note: Bytes) -> str:
    """An odd stepping of an early gfx9 means the even one with xnack (AMDGPUUsage, "Code Object V2 Note Records")."""
    major, minor, stepping = note.unpack("4xIII", 0, "the ISA note")
    if (major, minor) == (9, 0) and stepping in (1, 3, 5, 7):
        return f"gfx90{stepping - 1}:xnack+"
    return f"gfx{major}{minor}{stepping:x}"


class _Table:
    """One symbol table. A large library has hundreds of thousands of symbols."""

    def __init__(self, file: Elf, table: elf.Section) -> None:
        self.section = table
        defined = file.rows_of_types(table, _TYPES)
        exported = [
            row
            for row in defined
            if row[_SECTION] and row[_INFO] >> 4 != elf.STB_LOCAL and row[_OTHER] & 3 not in elf.STV_HIDDEN_OR_INTERNAL
        ]
        others = filterfalse(set(exported).__contains__, defined) if len(exported) < len(defined) else ()
        local = [row for row in others if row[_SECTION]]
        names = iter(file.names_of(table, (*exported, *local)))
        self.exported = dict(zip(islice(names, len(exported)), exported, strict=True))
        self.local = dict(zip(names, local, strict=True))


def read(data: Bytes) -> Exports:
    from .amdgpu_metadata import listed_kernels  # Every file meets this module, and few need msgpack.

    file = Elf(data)
    image = Exports("code-object", AMDGPU, _target_id(file), file.e_type == elf.ET_REL)
    tables = [_Table(file, table) for kind in (elf.SHT_DYNSYM, elf.SHT_SYMTAB) for table in file.of_type(kind)]
    if not tables:
        raise file.data.error("this code object has no symbol table")
    image.is_stripped = not file.of_type(elf.SHT_SYMTAB)
    image.version = str(file.abi_version + 2)
    image.compiler = _compiler(file)
    code = set()
    # ROCr reads .symtab, and libomptarget .dynsym, so a name has to be in both.
    for name in tables[0].exported.keys() & tables[-1].exported.keys():
        kind = tables[0].exported[name][_INFO] & 15
        if kind == elf.STT_FUNC:
            code.add(name)
        elif kind == _STT_AMDGPU_HSA_KERNEL or (kind == elf.STT_OBJECT and name.endswith(DESCRIPTOR)):
            image.kernels.add(sys.intern(name.removesuffix(DESCRIPTOR)))  # Every target has the same names.
        else:
            image.variables.add(name)
            image.sizes[name] = tables[0].exported[name][_SIZE]
    image.functions = code - image.kernels
    _add_undefined(image, file, tables[0])
    local = tables[-1].local
    image.local = {name: "function" for name, row in local.items() if row[_INFO] & 15 == elf.STT_FUNC}
    for name, row in local.items():
        if row[_INFO] & 15 == elf.STT_OBJECT:
            image.local[name.removesuffix(DESCRIPTOR)] = "kernel" if name.endswith(DESCRIPTOR) else "variable"
    listed = listed_kernels(file) if file.abi_version else None  # Version 2 has another kind of note.
    if listed is not None:
        image.unexported = {name for name, symbol in listed.items() if symbol not in image.kernels}
        image.kernels |= listed.keys() - image.unexported  # HIP knows a kernel by its .name, whatever its .symbol is.
        image.unlisted = image.kernels - listed.keys()
    image.has_metadata = listed is not None or not file.abi_version
    if image.functions:
        image.undescribed = _kernel_code(image, {**local, **tables[-1].exported})
    return image


def _compiler(file: Elf) -> str:
    comments = (file.contents(s).head(4096) for s in file.of_type(elf.SHT_PROGBITS) if s.name == ".comment")
    found = re.search(rb"[A-Za-z ]{0,20}clang version [\d.]+", b"".join(comments))
    return found[0].decode() if found else ""


def _add_undefined(image: Exports, file: Elf, table: _Table) -> None:
    """Older compilers leave an unused name for each LDS variable."""
    is_undefined = list(map(not_, file.column(table.section, "H", 6)))
    if sum(is_undefined) < 2:  # The first symbol of every table is undefined and has no name.
        return
    rows = file.rows_where(table.section, is_undefined)
    names = file.names_of(table.section, rows)
    relocated = {row[2] for section in file.of_type(elf.SHT_RELA) for row in file.relocations(section)}
    for index, name, row in zip(compress(count(), is_undefined), names, rows, strict=True):
        if name and (index in relocated or row[_INFO] & 15 == elf.STT_OBJECT):
            image.undefined.add(name)
            if row[_INFO] >> 4 == elf.STB_WEAK:
                image.weak.add(name)
        elif name:
            image.exempted.append(Exempted(Exemption.NOT_RELOCATED, name))


def _kernel_code(image: Exports, rows: dict[str, Row]) -> set[str]:
    """The functions that alias a kernel, or that the metadata note lists as kernels."""
    kernels = image.kernels | {name for name, kind in image.local.items() if kind == "kernel"}
    places = {(rows[name][_SECTION], rows[name][_VALUE]) for name in kernels & rows.keys()}
    aliases = {name for name in image.functions if (rows[name][_SECTION], rows[name][_VALUE]) in places}
    return aliases | (image.functions & image.unexported)


DEVICE = DeviceFormat(lambda data, _: elf.header(data).e_machine == elf.EM_AMDGPU, read, "co")
