"""SPIR-V modules of compute kernels (Khronos SPIR-V specification, sections 2.4 and 3)."""

from __future__ import annotations

from typing import NamedTuple

from ..containers.objects import spirv
from ..containers.reader import Bytes
from ..gpus.processors import SPIR
from .exports import Exports
from .format import DeviceFormat

_OP_MEMORY_MODEL, _OP_ENTRY_POINT, _OP_VARIABLE, _OP_DECORATE = 14, 15, 59, 71
_OPENCL_MODEL = 2
_BUILT_IN, _LINKAGE, _IMPORT = 11, 41, 1
_HOST_ACCESS = (6147, 6188)  # SPV_INTEL_global_variable_decorations, and SPV_INTEL_global_variable_host_access.
_FUNCTION_END = (1 << 16 | spirv.OP_FUNCTION_END).to_bytes(4, "little")


class _Decorations(NamedTuple):
    names: list[tuple[int, str]]
    imports: dict[int, str]
    built_in: set[int]

    def add(self, instruction: Bytes) -> None:
        target, decoration = instruction.unpack("II", 4, "")
        if decoration == _BUILT_IN:
            self.built_in.add(target)
        elif instruction.size == 16:
            return
        elif decoration in _HOST_ACCESS:  # A SYCL device_global is looked up by this name, even if it is static.
            self.names.append((target, instruction.string(16, "a variable's name")))
        elif decoration == _LINKAGE and instruction.unpack("I", instruction.size - 4, "")[0] != _IMPORT:
            self.names.append((target, instruction.string(12, "a symbol's name")))
        elif decoration == _LINKAGE:
            self.imports[target] = instruction.string(12, "a symbol's name")


def read(data: Bytes) -> Exports:
    minor, major = data.unpack("xBB13x", 4, "the SPIR-V header")
    image = Exports("spirv", f"{SPIR}-unknown-unknown", SPIR, version=f"{major}.{minor}")
    decorations, variables, seen, end = _Decorations([], {}, set()), set(), set(), 0
    for opcode, at, size in spirv.instructions(data):
        seen.add(opcode)
        end = at + size
        if opcode == spirv.OP_FUNCTION:
            break  # Everything that has a name is declared before the first function.
        if opcode == _OP_ENTRY_POINT:
            image.kernels.add(data.slice(at, size, "").string(12, "a kernel's name"))
        elif opcode == _OP_MEMORY_MODEL:
            image.is_shader = data.unpack("I", at + 8, "the memory model")[0] != _OPENCL_MODEL
        elif opcode == _OP_VARIABLE:
            variables.add(data.unpack("I", at + 8, "a variable")[0])
        elif opcode == _OP_DECORATE and size >= 16:
            decorations.add(data.slice(at, size, ""))
    image.undefined = {name for target, name in decorations.imports.items() if target not in decorations.built_in}
    image.variables = {name for target, name in decorations.names if target in variables}
    image.functions = {name for target, name in decorations.names if target not in variables} - image.kernels
    if not _is_whole(data, image, seen, end):
        raise data.error("truncated or damaged SPIR-V: it ends in the middle of the module")
    return image


def _is_whole(data: Bytes, image: Exports, opcodes: set[int], end: int) -> bool:
    """`opcodes` are those up to the first function, which starts before `end`."""
    if _OP_MEMORY_MODEL not in opcodes:
        return False
    if spirv.OP_FUNCTION in opcodes:
        return (data.rest(max(data.size - 4096, 0)).all().rstrip(b"\0") + b"\0").endswith(_FUNCTION_END)
    return not (image.kernels or image.functions or any(data.rest(end).head(4)))


DEVICE = DeviceFormat(lambda data, _: data.starts_with(spirv.MAGIC), read, "spv")
