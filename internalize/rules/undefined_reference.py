"""Live device code uses a symbol that nothing defines."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ..model import USED_LISTS, Module, Symbol
from ..names import demangle, listing
from ..passes.global_dce import reachable
from ..passes.resolution import resolve
from ..policy.policies import FLAG
from ..results import Finding, Severity
from ..simulation.simulator import Simulation
from ..targets import NVPTX_SUPPLIED, family
from .rule import FinishedCase, LinkCase, PlannedCase, Rule, SimulatedCase

_LINKER_DEFINED = re.compile(
    r"__(?:start|stop)_\w+|__(?:init|fini)_array_(?:start|end)|__ehdr_start|__dso_handle|_DYNAMIC"
)
_OPENMP_RUNTIME = re.compile(
    r"(?:__kmpc|ompx?|_*llvm_omp|__omp_rtl)_\w+|_ZN4ompx\w+|v?printf|malloc|free|__assert_fail"
)
_LOAD_FAILS = "the loader refuses the whole image (HSA_STATUS_ERROR_VARIABLE_UNDEFINED), or a call to it faults"
_WEAK = "it is weak, but the loader refuses a relocation against any undefined name"
_FOR_WEAK = 'define it in device code, or declare it __attribute__((visibility("hidden"))) so that lld makes it null'


def _must_be_defined(case: LinkCase) -> Callable[[Symbol], bool]:
    target, modules, supplied = family(case.link.triple), case.link.outlines, case.supplied
    lacks_runtime = case.link.lacks_openmp_runtime  # One note says so, in place of a warning for each name.
    lowers_printf = target == "amdgpu" and not any("openmp" in module.flags for module in modules)

    def must_be_defined(symbol: Symbol) -> bool:
        name = symbol.name
        return not (
            symbol.defined_for_linker
            or target in ("cpu", "spir")  # The C library, or the driver's built-ins, supply those.
            or name.startswith("llvm.")
            # lld makes a hidden weak reference null. Any other is left to ROCr, to which weak means nothing.
            or (symbol.linkage == "extern_weak" and (target != "amdgpu" or symbol.visibility != "default"))
            or symbol.is_shared_memory  # Dynamic shared memory, sized at launch.
            or _LINKER_DEFINED.fullmatch(name)
            or (target == "nvptx" and NVPTX_SUPPLIED.fullmatch(name))
            or (name == "printf" and lowers_printf)
            or supplied.match(name)
            or (lacks_runtime and _OPENMP_RUNTIME.fullmatch(name))
        )

    return must_be_defined


def _surely_silent(case: PlannedCase) -> bool:
    modules = case.link.outlines
    must_be_defined = _must_be_defined(case)
    declared = {name for module in modules for name, symbol in module.symbols.items() if must_be_defined(symbol)}
    # In other pipelines, a pass can make the definition local before another file's reference reaches it.
    return not declared or (case.pipeline.starts_with_lto and declared <= resolve(modules).prevailing.keys())


def _in_simulation(case: SimulatedCase) -> Iterator[Finding]:
    simulation = case.simulation
    module = simulation.emitted
    must_be_defined = _must_be_defined(case)
    # A reference is weak only if every file's mention of the name is, and hidden if any is.
    candidates = [
        symbol
        for name, symbol in module.symbols.items()
        if not symbol.defined_for_linker and must_be_defined(_as_linked(symbol, simulation))
    ]
    roots = (name for name, s in module.symbols.items() if s.defined_for_linker and not s.is_local)
    live = reachable(_without_foreign_bodies(module), roots) if candidates else set()
    for symbol in candidates:
        users = [
            demangle(user) for user in module.users.get(symbol.name, ()) if user in live and user not in USED_LISTS
        ]
        if symbol.name in live and users and not _is_optimizer_artefact(simulation, symbol.name):
            yield _undefined(simulation, symbol, f"device code: {listing(users)}")


def _as_linked(symbol: Symbol, simulation: Simulation) -> Symbol:
    copies = [copy.declaration() for copy in simulation.copies.get(symbol.name, [symbol])]
    strong = next((copy for copy in copies if copy.linkage != "extern_weak"), None)
    return strong or next((copy for copy in copies if copy.visibility != "default"), copies[0])


def _undefined(simulation: Simulation, symbol: Symbol, needed_by: str) -> Finding:
    effect = f"the link fails, or {_LOAD_FAILS}"
    if symbol.visibility != "default":
        effect = f'the link fails with "undefined {symbol.visibility} symbol"'
    if decision := simulation.last(symbol.name, "internalized"):
        cause = f"{decision.step} makes its definition internal to one module, while another still refers to it"
        fix = "link the library into every file that uses it"
        if decision.step == FLAG:
            fix = f"use full LTO, or build without {FLAG}"
        return Finding(
            "undefined-reference", "error", symbol.name, "", needed_by, cause, effect, fix, step=decision.step
        )
    cause = "none of these files defines it"
    if any(copy.linkage == "available_externally" for copy in simulation.copies.get(symbol.name, ())):
        cause = "it has only an available_externally body, which is never emitted"
    fix = "add the library that defines it to the device link, and to these inputs"
    if _as_linked(symbol, simulation).linkage == "extern_weak":
        cause, effect, fix = f"{cause}; {_WEAK}", _LOAD_FAILS, _FOR_WEAK
    return Finding("undefined-reference", "warning", symbol.name, "", needed_by, cause, effect, fix)


def _is_optimizer_artefact(simulation: Simulation, name: str) -> bool:
    """llvmlite's openmp-opt does not know that the link is over, and may call a function that has been deleted."""
    is_linked = name.startswith("__kmpc_") and any(copy.defined for copy in simulation.copies.get(name, ()))
    return is_linked and simulation.pipeline.has_full_lto and not simulation.last(name, "internalized")


def _without_foreign_bodies(module: Module) -> Module:
    return module.with_symbols(s if s.defined_for_linker else s.declaration() for s in module.symbols.values())


def _in_finished(case: FinishedCase) -> Iterator[Finding]:
    exports = case.image.exports
    names = [name for name in sorted(exports.undefined) if not case.supplied.match(name)]
    if names and exports.format == "ptx":
        yield from _in_ptx(case, names)
    elif exports.format == "code-object" and not exports.relocatable:
        for name in names:
            cause = "it is an undefined dynamic symbol of the code object"
            fix = "link the library that defines it; if the host defines it at load time, pass --supplied"
            if name in exports.weak:
                cause, fix = _WEAK, _FOR_WEAK
            yield Finding("undefined-reference", "error", name, "", "device code", cause, _LOAD_FAILS, fix)


def _in_ptx(case: FinishedCase, names: list[str]) -> Iterator[Finding]:
    image = case.image
    if image.is_link_input:
        return
    if not image.scopes:  # Loose files may be linked with each other at run time.
        others = [other for other in case.program.finished if not other.scopes]
        names = [name for name in names if not any(name in other.definitions() for other in others)]
    fix = "link in the code that defines it; if the program adds that at run time (cuLinkAddData), pass --supplied"
    for name in names:
        cause = "the PTX declares it .extern, and nothing defines it"
        effect = """the driver cannot compile the PTX ("Unresolved extern function"), so every kernel goes with it"""
        if name in image.exports.weak:
            effect = "ptxas ignores the .extern, and gives this module a variable of its own"
        # What a program does with a string in its data cannot be seen.
        severity: Severity = "warning" if name in image.exports.weak or image.region == "data" else "error"
        yield Finding("undefined-reference", severity, name, "", "device code", cause, effect, fix)


RULE = Rule(
    summaries={"undefined-reference": "Live device code uses a symbol that nothing defines."},
    title="device code refers to {}, which is undefined",
    in_finished=_in_finished,
    breaks_image=True,
    in_simulation=_in_simulation,
    surely_silent=_surely_silent,
    ignores_dead_code=lambda _: True,
)
