"""Live device code uses a symbol that nothing defines."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ..model import USED_LISTS, Module, Symbol
from ..names import demangle, listing
from ..passes.global_dce import reachable
from ..passes.resolution import resolve
from ..policy.policies import FLAG
from ..results import Finding
from ..simulation.simulator import Simulation
from ..targets import family
from .rule import FinishedCase, LinkCase, PlannedCase, Rule, SimulatedCase

_LINKER_DEFINED = re.compile(
    r"__(?:start|stop)_\w+|__(?:init|fini)_array_(?:start|end)|__ehdr_start|__dso_handle|_DYNAMIC"
)
# The CUDA driver's system calls, and what the back end or ptxas replaces.
_NVPTX_SUPPLIED = re.compile(
    r"vprintf|malloc|free|__assertfail|__nvvm_\w+|cudaLaunchDevice\w*|cudaGetParameterBuffer\w*|cnp\w+"
)
_OPENMP_RUNTIME = re.compile(
    r"(?:__kmpc|ompx?|_*llvm_omp|__omp_rtl)_\w+|_ZN4ompx\w+|v?printf|malloc|free|__assert_fail"
)
_LOAD_FAILS = "the loader refuses the whole image (HSA_STATUS_ERROR_VARIABLE_UNDEFINED), or a call to it faults"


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
            or symbol.linkage == "extern_weak"
            or symbol.is_shared_memory  # Dynamic shared memory, sized at launch.
            or _LINKER_DEFINED.fullmatch(name)
            or (target == "nvptx" and _NVPTX_SUPPLIED.fullmatch(name))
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
        return Finding(
            "undefined-reference", "error", symbol.name, "", needed_by, cause, effect, fix, step=decision.step
        )
    cause = "none of these files defines it"
    if any(copy.linkage == "available_externally" for copy in simulation.copies.get(symbol.name, ())):
        cause = "it has only an available_externally body, which is never emitted"
    fix = "add the library that defines it to the device link, and to these inputs"
    return Finding("undefined-reference", "warning", symbol.name, "", needed_by, cause, effect, fix)


def _is_optimizer_artefact(simulation: Simulation, name: str) -> bool:
    """llvmlite's openmp-opt does not know that the link is over, and may call a function that has been deleted."""
    is_linked = name.startswith("__kmpc_") and any(copy.defined for copy in simulation.copies.get(name, ()))
    return is_linked and simulation.pipeline.has_full_lto and not simulation.last(name, "internalized")


def _without_foreign_bodies(module: Module) -> Module:
    return module.with_symbols(s if s.defined_for_linker else s.declaration() for s in module.symbols.values())


def _in_finished(case: FinishedCase) -> Iterator[Finding]:
    image, supplied = case.image.exports, case.supplied
    if image.format == "code-object" and not image.relocatable:
        for name in sorted(image.undefined):
            if not supplied.match(name):
                fix = "link the library that defines it; if the host defines it at load time, pass --supplied"
                cause = "it is an undefined dynamic symbol of the code object"
                yield Finding("undefined-reference", "error", name, "", "device code", cause, _LOAD_FAILS, fix)


RULE = Rule(
    summaries={"undefined-reference": "Live device code uses a symbol that nothing defines."},
    title="device code refers to {}, which is undefined",
    in_finished=_in_finished,
    in_simulation=_in_simulation,
    surely_silent=_surely_silent,
    ignores_dead_code=lambda _: True,
)
