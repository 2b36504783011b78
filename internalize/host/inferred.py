"""What device IR itself shows of the host's needs, for when no host code is given."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat

from ..gpus.triples import family
from ..model import Language, Module, Need, NeedKind
from .entries import role_of


def language_of(module: Module) -> Language:
    if "openmp-device" in module.flags or module.offload_info:
        return "openmp"
    if "sycl-device" in module.flags:
        return "sycl"
    if any(map(str.startswith, module.symbols, repeat("__hip_cuid_"))):
        return "hip"
    return "cuda" if "nvvm-reflect-ftz" in module.flags else ""


def inferred_needs(module: Module) -> Iterator[Need]:
    language = language_of(module)

    def need(name: str, kind: NeedKind, clue: str, flags: int = 0) -> Need:
        evidence = f"inferred from {clue} in {module.name}"
        return Need(name, kind, evidence, "inferred", language, role_of(name, flags), origin=module.name)

    for name, kind, flags in module.offload_info:
        symbol = module.symbols.get(name)
        # The metadata also lists static variables, which get no entry, and those of other units.
        if kind == "kernel" or symbol is None or (symbol.defined and not symbol.is_local):
            yield need(name, kind, "!omp_offload.info", flags)
    for name in module.device_globals:  # The host registers every one, even if it is static.
        if module.symbols[name].defined:
            yield need(name, "variable", "device_global")
    hides = family(module.triple) not in ("nvptx", "spir")
    for symbol in [s for s in module.symbols.values() if s.externally_initialized or s.calling_convention]:
        # What its author made local or hidden is not meant for the host.
        if not symbol.defined_for_linker or symbol.is_local or (hides and symbol.visibility == "hidden"):
            continue
        if symbol.is_kernel:
            yield need(symbol.linker_name, "kernel", f"the {symbol.calling_convention} convention")
        elif symbol.externally_initialized and not symbol.is_shared_memory:
            yield need(symbol.linker_name, "variable", "externally_initialized")
