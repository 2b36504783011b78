"""Intel's zebin, the ELF format of code that is compiled ahead of time for its GPUs.

The driver (intel/compute-runtime) takes the kernels from .ze_info, and each one's code from the section .text.NAME.
It finds a variable by the host name that .ze_info gives it, or else by its symbol.
"""

from __future__ import annotations

import re

from ..base.names import decode
from ..containers.objects import elf
from ..containers.objects.elf import Elf
from ..containers.objects.elf_symbols import symbols_in
from ..containers.reader import Bytes
from ..gpus.processors import SPIR, intel_gpu
from .exports import Exports
from .format import DeviceFormat

_FAMILY_NOTE, _PRODUCT_NOTE = (b"IntelGT", 1), (b"IntelGT", 6)
_FAMILIES = {1210: "dg1", 1270: "acm_g10", 1271: "pvc"}  # As ocloc 22.43 writes them.
_HOLDS_FUNCTIONS = "Intel_Symbol_Table_Void_Program"
_KERNELS = re.compile(r"^kernels:.*\n((?:[ -].*\n)*)", re.M)
_KERNEL = re.compile(r"^ {0,2}- name: +'?(.*?)'? *$", re.M)
_HOST_ACCESS = re.compile(r"- device_name: +'?(.*?)'? *\n +host_name: +'?(.*?)'? *$", re.M)
_MEMBER = re.compile(r"64\.(\d+\.\d+\.\d+)")


def read(data: Bytes) -> Exports:
    file = Elf(data)
    sections = {section.name: section for section in file.sections}
    if ".ze_info" not in sections:
        raise data.error("this zebin has no .ze_info section, so its kernels cannot be known")
    info = decode(file.contents(sections[".ze_info"]).all())
    image = Exports("zebin", f"{SPIR}_gen-unknown-unknown", intel_gpu(_version(file)), has_spirv=".spv" in sections)
    listed = {name for block in _KERNELS.findall(info) for name in _KERNEL.findall(block)}
    image.kernels = {name for name in listed if f".text.{name}" in sections} - {_HOLDS_FUNCTIONS}
    for symbol in symbols_in(file, elf.SHT_SYMTAB):
        if symbol.type == elf.STT_OBJECT and symbol.st_shndx != elf.SHN_UNDEF:
            image.add(symbol.name, "variable", exported=symbol.binding != elf.STB_LOCAL)
        elif symbol.st_shndx == elf.SHN_UNDEF and symbol.name:
            image.undefined.add(symbol.name)
        elif symbol.type == elf.STT_FUNC and symbol.binding != elf.STB_LOCAL and symbol.name not in listed:
            image.functions.add(symbol.name)
    image.variables |= {host for device, host in _HOST_ACCESS.findall(info) if device in image.variables}
    return image


def _version(file: Elf) -> str:
    """Older compilers state the GPU's version only in the name of the archive member, or give only its family."""
    notes = {
        (owner, kind): int.from_bytes(data[:4], "little") for owner, kind, data in file.notes(".note.intelgt.compat")
    }
    if number := notes.get(_PRODUCT_NOTE):
        return f"{number >> 22}.{number >> 14 & 0xFF}.{number & 0x3F}"
    member = _MEMBER.fullmatch(file.data.origin.member)
    return member[1] if member else _FAMILIES.get(notes.get(_FAMILY_NOTE, 0), "")


DEVICE = DeviceFormat(lambda data, _: elf.header(data).e_machine == elf.EM_INTELGT, read, "zebin")
