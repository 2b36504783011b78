"""The symbols that the back end and the linker would make of a module."""

from __future__ import annotations

from ..gpus.triples import family
from ..ir.constants import is_empty_array
from ..model import Module, Symbol
from .exports import Exports, SymbolKind

STRUCTOR_KERNELS = {
    "amdgpu": {"llvm.global_ctors": "amdgcn.device.init", "llvm.global_dtors": "amdgcn.device.fini"},
    "nvptx": {"llvm.global_ctors": "nvptx$device$init", "llvm.global_dtors": "nvptx$device$fini"},
}


def honours_visibility(triple: str) -> bool:
    """PTX and SPIR-V have no visibility: a hidden symbol is as visible as any other."""
    return family(triple) not in ("nvptx", "spir")


def kind_of(module: Module, symbol: Symbol) -> SymbolKind:
    """An alias of a kernel is only a function: it gets no descriptor."""
    if symbol.is_kernel:
        return "kernel"
    return "variable" if module.base_object(symbol).kind == "variable" else "function"


def is_exported(module: Module, symbol: Symbol) -> bool:
    if not symbol.defined_for_linker or symbol.is_local or symbol.section == "llvm.metadata":
        return False
    if symbol.linkage == "appending" and symbol.name.startswith("llvm."):
        return False
    if symbol.is_shared_memory and family(module.triple) != "cpu":
        return False
    return symbol.visibility != "hidden" or not honours_visibility(module.triple)


def structor_kernels(module: Module) -> list[str]:
    """The kernels that the back end adds after Internalize, so that no policy can lose them."""
    return [name for array, name in STRUCTOR_KERNELS.get(family(module.triple), {}).items() if module.members(array)]


def predict(module: Module) -> Exports:
    image = Exports("ir", module.triple, module.arch)
    for symbol in module.symbols.values():
        if symbol.visibility == "hidden" and honours_visibility(module.triple):
            continue  # By far the most common case in a library.
        if is_exported(module, symbol):
            image.add(symbol.linker_name, kind_of(module, symbol), exported=True)
            if symbol.kind == "variable" and is_empty_array(symbol):
                image.sizes[symbol.linker_name] = 0
            if symbol.kind == "alias" and module.base_object(symbol).is_kernel:
                image.undescribed.add(symbol.linker_name)
    image.kernels.update(structor_kernels(module))
    return image
