"""Findings that are not about a failed look-up: undefined references, twins and duplicates."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from ..model import USED_LISTS, Module, Need, Symbol
from ..names import demangle, listing
from ..native.image import NativeImage
from ..passes.global_dce import reachable
from ..passes.resolution import resolve
from ..policy.glob import GlobList
from ..policy.policies import FLAG
from ..results import Finding, Severity
from ..targets import family
from .links import Link
from .simulator import Simulation
from .uses import used_by_code

_LINKER_DEFINED = re.compile(
    r"__(?:start|stop)_\w+|__(?:init|fini)_array_(?:start|end)|__ehdr_start|__dso_handle|_DYNAMIC"
)
# The CUDA driver's system calls, and what the back end or ptxas replaces.
_NVPTX_SUPPLIED = re.compile(
    r"vprintf|malloc|free|__assertfail|__nvvm_\w+|cudaLaunchDevice\w*|cudaGetParameterBuffer\w*|cnp\w+"
)
_LOAD_FAILS = "the loader refuses the whole image (HSA_STATUS_ERROR_VARIABLE_UNDEFINED), or a call to it faults"
_TWIN_EFFECT = "no message; that code never sees what the host writes, and the host never sees what it writes"
_TWIN_FIX = "replace the local definition with an extern declaration, or rename it if the two are meant to differ"
_RENAMED = re.compile(r"\.\d+\Z")


def _finding(rule: str, severity: Severity, symbol: str, needed_by: str, cause: str, effect: str, fix: str) -> Finding:
    return Finding(rule, severity, symbol, "", needed_by, cause, effect, fix)


def _must_be_defined(triple: str, modules: Sequence[Module], supplied: GlobList) -> Callable[[Symbol], bool]:
    target = family(triple)
    lowers_printf = target == "amdgpu" and not any("openmp" in module.flags for module in modules)

    def must_be_defined(symbol: Symbol) -> bool:
        name = symbol.name
        return not (
            symbol.defined_for_linker
            or target in ("cpu", "spir")  # The C library, or the driver's built-ins, supply those.
            or name.startswith("llvm.")
            or symbol.linkage == "extern_weak"
            or symbol.is_shared_memory  # Dynamic shared memory, sized at launch.
            or _LINKER_DEFINED.fullmatch(name)
            or (target == "nvptx" and _NVPTX_SUPPLIED.fullmatch(name))
            or (name == "printf" and lowers_printf)
            or supplied.match(name)
        )

    return must_be_defined


def may_be_undefined(link: Link, supplied: GlobList, *, stays_linked: bool) -> bool:
    """Judged by the symbol tables alone. `stays_linked` says that any definition will serve a reference."""
    must_be_defined = _must_be_defined(link.triple, link.outlines, supplied)
    declared = {n for module in link.outlines for n, s in module.symbols.items() if must_be_defined(s)}
    return bool(declared - resolve(link.outlines).prevailing.keys() if declared and stays_linked else declared)


def undefined_references(simulation: Simulation, supplied: GlobList) -> Iterator[Finding]:
    module = simulation.emitted
    must_be_defined = _must_be_defined(module.triple, simulation.inputs, supplied)
    # A reference is weak only if every file's mention of the name is.
    candidates = [
        symbol
        for name, symbol in module.symbols.items()
        if not symbol.defined_for_linker
        and any(must_be_defined(copy.declaration()) for copy in simulation.copies.get(name, [symbol]))
    ]
    roots = (name for name, s in module.symbols.items() if s.defined_for_linker and not s.is_local)
    live = reachable(_without_foreign_bodies(module), roots) if candidates else set()
    for symbol in candidates:
        users = [
            demangle(user) for user in module.users.get(symbol.name, ()) if user in live and user not in USED_LISTS
        ]
        if symbol.name in live and users and not _is_optimizer_artefact(simulation, symbol.name):
            yield _undefined(simulation, symbol, f"device code: {listing(users)}")


def _undefined(simulation: Simulation, symbol: Symbol, needed_by: str) -> Finding:
    effect = f"the link fails, or {_LOAD_FAILS}"
    if symbol.visibility != "default":
        effect = f'the link fails with "undefined {symbol.visibility} symbol"'
    if decision := simulation.last(symbol.name, "internalized"):
        cause = f"{decision.step} makes its definition internal to one module, while another still refers to it"
        fix = "link the library into every file that uses it"
        if decision.step == FLAG:
            fix = f"use full LTO, or build without {FLAG}"
        return _finding("undefined-reference", "error", symbol.name, needed_by, cause, effect, fix)
    cause = "none of these files defines it"
    if any(copy.linkage == "available_externally" for copy in simulation.copies.get(symbol.name, ())):
        cause = "it has only an available_externally body, which is never emitted"
    fix = "add the library that defines it to the device link, and to these inputs"
    return _finding("undefined-reference", "warning", symbol.name, needed_by, cause, effect, fix)


def _is_optimizer_artefact(simulation: Simulation, name: str) -> bool:
    """llvmlite's openmp-opt does not know that the link is over, and may call a function that has been deleted."""
    is_linked = name.startswith("__kmpc_") and any(copy.defined for copy in simulation.copies.get(name, ()))
    return is_linked and "lto-link" in simulation.build.stages and not simulation.last(name, "internalized")


def _without_foreign_bodies(module: Module) -> Module:
    return module.with_symbols(s if s.defined_for_linker else s.declaration() for s in module.symbols.values())


def undefined_in_image(image: NativeImage, supplied: GlobList) -> Iterator[Finding]:
    if image.format == "code-object" and not image.relocatable:
        for name in sorted(image.undefined):
            if not supplied.match(name):
                fix = "link the library that defines it; if the host defines it at load time, pass --supplied"
                cause = "it is an undefined dynamic symbol of the code object"
                yield _finding("undefined-reference", "error", name, "device code", cause, _LOAD_FAILS, fix)


def twins(modules: Sequence[Module], needs: Sequence[Need]) -> list[tuple[Need, Symbol]]:
    """Local variables that have the name of one that the host looks up."""
    variables = {need.symbol: need for need in needs if need.kind != "kernel"}
    return [
        (variables[name], symbol)
        for module in modules
        for symbol in module.symbols.values()
        # llvm-link has already renamed a twin to name.N in a module that it linked.
        if symbol.kind == "variable" and symbol.is_local and (name := _RENAMED.sub("", symbol.source_name)) in variables
    ]


def shadowed(simulation: Simulation, resolved: Sequence[Need]) -> Iterator[Finding]:
    found = twins(simulation.inputs, resolved)
    live = used_by_code(simulation.inputs) if found else set()
    for need, twin in {need.symbol: (need, twin) for need, twin in found if twin.name in live}.values():
        if need.symbol in simulation.exports.variables:
            cause = f"{twin.unit} has its own {twin.linkage} variable of this name, and its code uses that one"
            yield _finding("shadowed", "warning", need.symbol, need.evidence, cause, _TWIN_EFFECT, _TWIN_FIX)


def shadowed_in_image(image: NativeImage, resolved: Sequence[Need]) -> Iterator[Finding]:
    local = {_RENAMED.sub("", name): name for name, kind in image.local.items() if kind == "variable"}
    for need in resolved if local else ():
        if need.symbol in local and need.symbol in image.variables:
            cause = f"the image also has a local variable {local[need.symbol]}"
            yield _finding("shadowed", "warning", need.symbol, need.evidence, cause, _TWIN_EFFECT, _TWIN_FIX)


def duplicates(modules: Sequence[Module]) -> Iterator[Finding]:
    files: dict[str, list[str]] = {}
    for name, first, second in resolve(modules).duplicates if len(modules) > 1 else ():
        files.setdefault(name, [modules[first].name]).append(modules[second].name)
    for name, units in files.items():
        yield _finding(
            "duplicate-definition",
            "error",
            name,
            "the device link",
            f"{listing(units)} each define it, and no definition is weak",
            'the link fails with "duplicate symbol"',
            "keep one definition, or check the files separately if they are not linked together",
        )
