"""Reaches LLVM's parser of pass pipelines inside llvmlite, which has no binding for it (numba/llvmlite issue 1423).

llvmlite's Linux wheels are not stripped, so the function is in .symtab. Its name spells out its parameters, so a
change to them makes the look-up miss, and is not a wrong call.
"""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

from ..containers.objects import elf
from ..containers.objects.elf_symbols import symbol_tables
from ..containers.reader import map_file
from ..errors import InputError

_PARSE = "_ZN4llvm11PassBuilder17parsePassPipelineERNS_11PassManager"
_PARSE += "INS_6ModuleENS_15AnalysisManagerIS2_JEEEJEEENS_9StringRefE"
_EXPORTED = "LLVMPY_CreatePassBuilder"
_WANTED = {elf.SHT_SYMTAB: _PARSE, elf.SHT_DYNSYM: _EXPORTED}


class _Error(ctypes.Structure):
    """llvm::Error comes back through a hidden pointer, which ctypes passes only for a structure this large."""

    _fields_ = (("words", ctypes.c_size_t * 3),)


@cache
def find(library: ctypes.CDLL) -> Any:
    """The function, or None if this build of llvmlite has lost it."""
    try:
        file = elf.Elf(map_file(library._name))
        found = (table.named(name) for kind, name in _WANTED.items() for table in symbol_tables(file, kind))
        values = {symbol.name: symbol.st_value for symbols in found for symbol in symbols}
    except InputError:
        return None
    if not (values.get(_PARSE) and values.get(_EXPORTED)):
        return None
    base = (ctypes.cast(getattr(library, _EXPORTED), ctypes.c_void_p).value or 0) - values[_EXPORTED]
    prototype = ctypes.CFUNCTYPE(_Error, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t)
    return prototype(base + values[_PARSE])


def add(parse: Any, builder: Any, manager: Any, pipeline: str) -> None:
    if parse(builder._ptr, manager._ptr, pipeline.encode(), len(pipeline)).words[0] & ~1:
        raise InputError("", f"llvmlite's LLVM does not know the pipeline {pipeline}")
