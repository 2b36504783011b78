"""An ELF file that only wraps SPIR-V, as Intel's ocloc and LLVM's OpenMP offload write it."""

from __future__ import annotations

from collections.abc import Iterator

from ..budget import Budget
from ..format import Container, Part
from ..reader import Bytes
from . import elf, spirv

_ET_OPENCL_OBJECTS = 0xFF02
_OPENMP_SECTION = b"__openmp_offload_spirv_"


def _recognise(data: Bytes) -> bool:
    e_type, e_machine = elf.header(data)
    if e_machine == elf.EM_INTELGT:
        return e_type != elf.ET_REL and data.find(_OPENMP_SECTION) >= 0
    return (e_type, e_machine) == (_ET_OPENCL_OBJECTS, 0)


def _modules(data: Bytes, budget: Budget) -> Iterator[Part]:
    file = elf.Elf(data)
    modules = [section for section in file.sections if file.contents(section).starts_with(spirv.MAGIC)]
    if not modules:
        raise data.error("this Intel device file holds no SPIR-V")
    return (Part(section.name, file.contents(section)) for section in modules)


CONTAINER = Container(_recognise, _modules)
