"""Live device code uses a symbol that nothing defines."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from ..base.names import demangle, listing
from ..facts.exemptions import Exemption
from ..gpus.processors import AMD_SPIRV
from ..gpus.triples import family
from ..model import USED_LISTS, Module, Symbol
from ..passes.global_dce import reachable
from ..passes.symbol_resolution import resolve
from ..policy.policies import AMDGPU_FLAG
from ..producers import producer_of
from ..programs.images import CompiledImage
from ..programs.links import DeviceLink, is_openmp_runtime
from ..results import Severity
from .faults import Fault, FaultKind
from .fixes import DropFlag, Fix
from .rule import CompiledCase, LinkCase, PlannedCase, Rule, SimulatedCase

if TYPE_CHECKING:
    from ..simulation.simulator import SimulatedLink

_LOAD_FAILS = "the loader refuses the whole image (HSA_STATUS_ERROR_VARIABLE_UNDEFINED), or a call to it faults"
_WEAK = "it is weak, but the loader refuses a relocation against any undefined name"
_FOR_WEAK = 'define it in device code, or declare it __attribute__((visibility("hidden"))) so that lld makes it null'
_SYCL_EFFECT = 'the link only warns, and the driver then refuses the whole module ("Unresolved Symbol")'
_FOR_SYCL = (
    "mark its definition SYCL_EXTERNAL and compile that file with -fsycl; if a shared library's device code "
    "defines it, add --with-libraries"
)


def _fault(name: str, cause: str, effect: str, fix: Fix, severity: Severity = "error") -> Fault:
    return Fault(FaultKind.UNDEFINED_REFERENCE, cause, (fix,), name, "device code", effect, severity)


def _driver_adds_libraries(link: DeviceLink) -> bool:
    return any(producer_of(ir.place.language).driver_adds_libraries for ir in link.taken)


def _exemptions(case: LinkCase) -> Callable[[Symbol], Exemption | None]:
    """Says why nothing has to define a declared symbol."""
    target, supplied = family(case.link.triple), case.supplied
    gets_libraries = _driver_adds_libraries(case.link)
    applies = {
        Exemption.INTRINSIC: True,
        Exemption.LINKER_DEFINED: True,
        Exemption.CUDA_BUILT_IN: target == "nvptx",
        Exemption.PRINTF: target == "amdgpu" and not any("openmp" in module.flags for module in case.link.outlines),
        Exemption.OPENMP_RUNTIME: case.link.lacks_openmp_runtime,  # One note says so.
    }

    def exemption(symbol: Symbol) -> Exemption | None:
        if by_name := next((e for e in applies if applies[e] and e.covers(symbol.name)), None):
            return by_name
        if target == "spir" and gets_libraries and _is_the_programs(symbol.name):
            return Exemption.SUPPLIED if supplied.match(symbol.name) else None
        if target in ("cpu", "spir"):
            return Exemption.BUILT_IN
        # Weak means nothing to ROCr, so there only a hidden reference becomes null.
        if symbol.linkage == "extern_weak" and (target != "amdgpu" or symbol.visibility != "default"):
            return Exemption.NULL_IF_WEAK
        if symbol.is_shared_memory:
            return Exemption.SHARED_MEMORY
        return Exemption.SUPPLIED if supplied.match(symbol.name) else None

    return exemption


def _is_the_programs(name: str) -> bool:
    """In SYCL's IR, a C name or a reserved one may be in the device libraries that the driver has yet to link."""
    return name.startswith("_Z") and not re.match(r"(?:\S+ )?(?:__|std::|sycl::)", demangle(name))


def _declared(case: LinkCase) -> set[str]:
    """The names that some file leaves for another to define. Those that are exempt are recorded."""
    exemption_of, declared = _exemptions(case), set()
    for symbol in (s for module in case.link.outlines for s in module.symbols.values() if not s.defined_for_linker):
        if (exemption := exemption_of(symbol)) is None:
            declared.add(symbol.name)
        elif symbol.name not in case.link.defined:
            case.exempt(exemption, symbol.name)
    return declared


def _surely_silent(case: PlannedCase) -> bool:
    modules, declared = case.link.outlines, _declared(case)
    # In other pipelines, a pass can make the definition local before another file's reference reaches it.
    if not declared or not case.pipeline.starts_with_lto:
        return not declared
    undefined = declared - resolve(modules).prevailing.keys()
    # LLVM 19's OpenMP runtime names the C library in its error paths, which fold away in nearly every program.
    mentioning = (module for module in modules if not undefined.isdisjoint(module.symbols))
    return not undefined or (
        all(map(is_openmp_runtime, mentioning)) and case.simulator.surely_unused(case.pipeline, undefined)
    )


def _in_simulation(case: SimulatedCase) -> Iterator[Fault]:
    simulation = case.simulation
    module = simulation.emitted
    exemption_of = _exemptions(case)
    _declared(case)
    # A reference is weak only if every file's mention of the name is, and hidden if any is.
    declared = (symbol for symbol in module.symbols.values() if not symbol.defined_for_linker)
    candidates = [symbol for symbol in declared if not exemption_of(_as_linked(symbol, simulation))]
    roots = (name for name, s in module.symbols.items() if s.defined_for_linker and not s.is_local)
    live = reachable(_without_foreign_bodies(module), roots) if candidates else set()
    for symbol in candidates:
        users = [
            demangle(user) for user in module.users.get(symbol.name, ()) if user in live and user not in USED_LISTS
        ]
        if symbol.name in live and users and _is_late_call(simulation, symbol.name):
            case.exempt(Exemption.LATE_RUNTIME_CALL, symbol.name)
        elif symbol.name in live and users:
            fault = _undefined(simulation, symbol)._replace(needed_by=f"device code: {listing(users)}")
            yield fault._replace(severity="error") if _knows_every_input(case, symbol.name) else fault


def _knows_every_input(case: LinkCase, name: str) -> bool:
    """A driver may add libraries of its own, but those define only reserved names."""
    command, link = case.link.command, case.link
    if not command or command.missing or command.doubts or family(link.triple) != "amdgpu":
        return False
    return not demangle(name).startswith("__") and not _driver_adds_libraries(link)


def _as_linked(symbol: Symbol, simulation: SimulatedLink) -> Symbol:
    copies = [copy.declaration() for copy in simulation.copies.get(symbol.name, [symbol])]
    strong = next((copy for copy in copies if copy.linkage != "extern_weak"), None)
    return strong or next((copy for copy in copies if copy.visibility != "default"), copies[0])


def _undefined(simulation: SimulatedLink, symbol: Symbol) -> Fault:
    effect = f"the link fails, or {_LOAD_FAILS}"
    if symbol.visibility != "default":
        effect = f'the link fails with "undefined {symbol.visibility} symbol"'
    if decision := simulation.last(symbol.name, "internalized"):
        cause = f"{decision.step} makes its definition internal to one module, while another still refers to it"
        fixes: tuple[Fix, ...] = ("link the library into every file that uses it",)
        if decision.step == AMDGPU_FLAG:
            fixes = ("use full LTO", DropFlag(at_link=simulation.pipeline.flag_acts_at_link))
        return _fault(symbol.name, cause, effect, "")._replace(fixes=fixes, step=decision.step)
    cause = "none of these files defines it"
    if any(copy.linkage == "available_externally" for copy in simulation.copies.get(symbol.name, ())):
        cause = "it has only an available_externally body, which is never emitted"
    fix = "add the library that defines it to the device link, and to these inputs"
    if family(simulation.result.triple) == "spir":
        effect, fix = _SYCL_EFFECT, _FOR_SYCL
    elif _as_linked(symbol, simulation).linkage == "extern_weak":
        cause, effect, fix = f"{cause}; {_WEAK}", _LOAD_FAILS, _FOR_WEAK
    return _fault(symbol.name, cause, effect, fix, "warning")


def with_compiled_definition(fault: Fault, compiled: Sequence[CompiledImage]) -> Fault:
    """Corrects a fault of a link if one of its objects does define the name, in code that is already compiled."""
    if fault.kind is not FaultKind.UNDEFINED_REFERENCE or fault.step:
        return fault
    objects = (i for i in compiled if i.scopes and not i.places[0].linked_in and i.arch == fault.arch)
    if not (image := next((i for i in objects if fault.symbol in (*i.definitions(), *i.other_names())), None)):
        return fault
    file = image.inputs[0]
    cause = f"{file} defines it, but was compiled without -fgpu-rdc, so the device link never sees its code"
    return fault._replace(severity="error", cause=cause, fixes=(f"compile {file} with -fgpu-rdc too",))


def _is_late_call(simulation: SimulatedLink, name: str) -> bool:
    is_linked = Exemption.LATE_RUNTIME_CALL.covers(name) and any(
        copy.defined for copy in simulation.copies.get(name, ())
    )
    return is_linked and simulation.pipeline.has_full_lto and not simulation.last(name, "internalized")


def _without_foreign_bodies(module: Module) -> Module:
    return module.with_symbols(s if s.defined_for_linker else s.declaration() for s in module.symbols.values())


def _in_compiled(case: CompiledCase) -> Iterator[Fault]:
    exports = case.image.exports
    names = _unless(case, Exemption.SUPPLIED, case.supplied.match, sorted(exports.undefined))
    if names and exports.format == "ptx":
        yield from _in_ptx(case, names)
    elif names and exports.format in ("spirv", "zebin") and exports.arch != AMD_SPIRV:  # HIP links in its libraries.
        yield from _in_intels(case, names)
    elif exports.format == "code-object" and not exports.relocatable:
        for name in names:
            cause = "it is an undefined dynamic symbol of the code object"
            fix = "link the library that defines it; if the host defines it at load time, pass --supplied"
            if name in exports.weak:
                cause, fix = _WEAK, _FOR_WEAK
            yield _fault(name, cause, _LOAD_FAILS, fix)


def _unless(case: CompiledCase, exemption: Exemption, applies: Callable[[str], object], names: list[str]) -> list[str]:
    for name in filter(applies, names):
        case.exempt(exemption, name)
    return [name for name in names if not applies(name)]


def _in_intels(case: CompiledCase, names: list[str]) -> Iterator[Fault]:
    image, hosts = case.image, case.build.contents.hosts
    names = _unless(case, Exemption.SYCL_BUILT_IN, Exemption.SYCL_BUILT_IN.covers, names)
    names = _unless(case, Exemption.INTRINSIC, Exemption.INTRINSIC.covers, names)
    if not names:
        return
    from ..inputs.libraries import names_of, wanted

    # The SYCL runtime links an image with the others of the program, and of the libraries that it loads.
    around = [host for host in hosts if host.scope in image.scopes]
    linked = (h for h in hosts for o in around if names_of(h) & {*wanted(o)} or names_of(o) & {*wanted(h)})
    files = {*image.inputs, *(host.place.input for host in linked)}
    others = [i.definitions() for i in case.build.compiled if i.inputs[0] in files or not (image.scopes or i.scopes)]
    is_object = any(not host.is_linked for host in around)
    for name in _unless(case, Exemption.LINKED_LATER, lambda n: is_object or any(n in o for o in others), names):
        # A reserved name may be the driver's own. Code in a host's data may be linked with anything.
        severity: Severity = "warning" if name.startswith("__") or image.region == "data" else "error"
        cause = "the image imports it, and no device code defines it"
        yield _fault(name, cause, _SYCL_EFFECT, _FOR_SYCL, severity)


def _in_ptx(case: CompiledCase, names: list[str]) -> Iterator[Fault]:
    image = case.image
    # Loose files may be linked with each other at run time.
    others = [other.definitions() for other in case.build.compiled if not image.scopes and not other.scopes]
    names = _unless(case, Exemption.LINKED_LATER, lambda n: image.is_link_input or any(n in o for o in others), names)
    fix = "link in the code that defines it; if the program adds that at run time (cuLinkAddData), pass --supplied"
    for name in names:
        cause = "the PTX declares it .extern, and nothing defines it"
        effect = """the driver cannot compile the PTX ("Unresolved extern function"), so every kernel goes with it"""
        if name in image.exports.weak:
            effect = "ptxas ignores the .extern, and gives this module a variable of its own"
        # What a program does with a string in its data cannot be seen.
        severity: Severity = "warning" if name in image.exports.weak or image.region == "data" else "error"
        yield _fault(name, cause, effect, fix, severity)


RULE = Rule(
    in_compiled=_in_compiled,
    in_simulation=_in_simulation,
    surely_silent=_surely_silent,
    ignores_dead_code=lambda _: True,
)
