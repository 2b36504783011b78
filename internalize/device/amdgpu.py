"""AMDGPU code objects, as the ROCr loader sees them: no local symbols, and kernels only as `K.kd`."""

from __future__ import annotations

import sys

from ..containers import elf
from ..containers.elf import Elf, ElfSymbol
from ..containers.reader import Bytes
from ..names import decode
from .exports import Exports
from .format import DeviceFormat

DESCRIPTOR = ".kd"
_METADATA_NOTE = (b"AMDGPU", 32)  # NT_AMDGPU_METADATA
_STT_COMMON, _STT_AMDGPU_HSA_KERNEL = 5, 10
# EF_AMDGPU_MACH in llvm/include/llvm/BinaryFormat/ELF.h, from 0x20 on.
_PROCESSORS = """
    600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906 908 909 90c 1010 1011 1012 1030 1031 1032 1033
    602 705 805 1035 1034 90a 940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950 1310
    9-generic 10-1-generic 10-3-generic 11-generic 1152 - - 1153 12-generic 1251 - - - - 9-4-generic
""".split()  # noqa: SIM905


def _target_id(file: Elf) -> str:
    index = (file.e_flags & 0xFF) - 0x20
    if not 0 <= index < len(_PROCESSORS) or _PROCESSORS[index] == "-":
        return f"mach-{file.e_flags & 0xFF:#x}"
    settings = {"sramecc": file.e_flags >> 10 & 3, "xnack": file.e_flags >> 8 & 3}
    # Before code object v4 the flags cannot say "any", so they are left out.
    features = [name + "-+"[value - 2] for name, value in settings.items() if value > 1 and file.abi_version > 1]
    return ":".join(("gfx" + _PROCESSORS[index], *features))


def read(data: Bytes) -> Exports:
    file = Elf(data)
    image = Exports("code-object", "amdgcn-amd-amdhsa", _target_id(file), file.e_type == elf.ET_REL)
    tables = [file.symbols(table) for kind in (elf.SHT_DYNSYM, elf.SHT_SYMTAB) for table in file.of_type(kind)]
    if not tables:
        raise file.data.error("this code object has no symbol table")
    # ROCr reads .symtab, and libomptarget .dynsym, so a name has to be in both.
    exported = [{s.name: s for s in table if s.st_shndx != elf.SHN_UNDEF and s.is_exported} for table in tables]
    code: dict[str, ElfSymbol] = {}
    for name in set(exported[0]).intersection(*exported[1:]):
        symbol = exported[0][name]
        if symbol.type == elf.STT_FUNC:
            code[name] = symbol
        elif symbol.type == _STT_AMDGPU_HSA_KERNEL or (symbol.type == elf.STT_OBJECT and name.endswith(DESCRIPTOR)):
            image.kernels.add(sys.intern(name.removesuffix(DESCRIPTOR)))  # Every target has the same names.
        elif symbol.type in (elf.STT_OBJECT, _STT_COMMON):
            image.variables.add(name)
    image.functions = code.keys() - image.kernels
    image.undefined = _undefined(file, tables[0])
    local = [s for s in tables[-1] if s.st_shndx != elf.SHN_UNDEF and not s.is_exported]
    image.local = {s.name: "function" for s in local if s.type == elf.STT_FUNC}
    for symbol in local:
        if symbol.type == elf.STT_OBJECT:
            name = symbol.name.removesuffix(DESCRIPTOR)
            image.local[name] = "variable" if name == symbol.name else "kernel"
    if image.functions:
        image.undescribed = _kernel_code(file, image, tables[-1], code)
    return image


def _undefined(file: Elf, table: list[ElfSymbol]) -> set[str]:
    """ROCr ignores an untyped name that no relocation uses. Older compilers leave one per LDS variable."""
    relocated = {row[2] for section in file.of_type(elf.SHT_RELA) for row in file.relocations(section)}
    return {
        symbol.name
        for index, symbol in enumerate(table)
        if symbol.st_shndx == elf.SHN_UNDEF and symbol.name and symbol.binding != elf.STB_WEAK
        if index in relocated or symbol.type == elf.STT_OBJECT
    }


def _kernel_code(file: Elf, image: Exports, table: list[ElfSymbol], code: dict[str, ElfSymbol]) -> set[str]:
    """The functions that alias a kernel, or that the metadata note lists as kernels."""
    kernels = image.kernels | {name for name, kind in image.local.items() if kind == "kernel"}
    places = {(s.st_shndx, s.st_value) for s in table if s.type == elf.STT_FUNC and s.name in kernels}
    listed = _listed_kernels(file)
    return {name for name in image.functions if name in listed or (code[name].st_shndx, code[name].st_value) in places}


def _listed_kernels(file: Elf) -> set[str]:
    """The kernels in the metadata note, which is MessagePack since code object version 3."""
    import msgpack

    names = set()
    for owner, kind, contents in file.notes():
        if (owner, kind) == _METADATA_NOTE:
            try:
                kernels = msgpack.unpackb(contents, raw=True, strict_map_key=False).get(b"amdhsa.kernels", ())
                names |= {decode(kernel[b".symbol"]).removesuffix(DESCRIPTOR) for kernel in kernels}
            except (ValueError, TypeError, KeyError, AttributeError) as error:
                raise file.data.error(f"damaged: its metadata note cannot be read: {error}") from None
    return names


DEVICE = DeviceFormat(lambda data, _: elf.header(data).e_machine == elf.EM_AMDGPU, read, "co")
