"""Why a need does not resolve in a link of IR, read from what the passes recorded."""

from __future__ import annotations

from functools import cached_property

from ...base.names import demangle, listing
from ...device.predicted import honours_visibility
from ...model import DISCARDABLE, Decision, Need, Symbol
from ...passes.llvm_link import BUILTIN
from ...policy.policies import AMDGPU_FLAG
from ...programs.links import DeviceLink
from ...results import UseState
from ...simulation.simulator import LINKER_OPTION, SimulatedLink
from ...simulation.uses import Uses, as_users
from .. import locations
from ..faults import Fault, FaultKind
from ..fixes import Advice
from . import fixes
from .causes import absent, lacks_target, missing, not_exported, on_some_targets, wrong_kind
from .nearest import NameIndex


class SimulatedCauses:
    def __init__(self, simulation: SimulatedLink, link: DeviceLink, needed: set[str]) -> None:
        self._simulation = simulation
        self._link = link
        self._needed = needed
        self.uses = Uses(simulation)

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(self._link.available - self._needed)

    @cached_property
    def _unlinked(self) -> dict[str, Symbol]:
        modules = (*(ir.unit.outline for ir in self._link.left_out), *(lib.outline for lib in self._link.builtins))
        return {s.linker_name: s for m in reversed(modules) for s in m.symbols.values() if s.defined and not s.is_local}

    @cached_property
    def _listed(self) -> set[str]:
        return {info.name for module in self._link.outlines for info in module.offload_info}

    def _definitions(self, name: str) -> list[Symbol]:
        """The definitions of a name as the input files have them, with the visible ones first."""
        copies = self._simulation.copies.get(name) or self._simulation.copies.get("\x01" + name, [])
        found = (self._link.modules[s.unit].symbols.get(s.source_name, s) for s in copies if s.defined)
        return sorted(found, key=lambda s: (s.is_local, not s.defined_for_linker, s.visibility == "hidden"))

    def explain(self, need: Need) -> Fault:
        definitions = self._definitions(need.symbol)
        if not definitions or (definitions[0].is_local and need.symbol in self._unlinked):
            return self._undefined(need)
        symbol = definitions[0]
        fault = wrong_kind(self._simulation.exports, need) or self._invisible(symbol, need) or self._lost(symbol, need)
        location = locations.of_symbol(symbol, self._link.modules)
        return fault._replace(location=location, users=as_users(self.uses.of(symbol.name)))

    def _undefined(self, need: Need) -> Fault:
        link = self._link
        if targets := link.absent.get(need.origin):
            return lacks_target(need.origin, targets, link.arch or link.triple)
        if symbol := self._unlinked.get(need.symbol):
            cause = f"it is in {symbol.unit}, and no device code refers to anything in that archive member"
            fix = "link the archive with --whole-archive, or pass that member's object to the device link"
            if symbol.unit in link.modules:
                cause = f"it is in the builtin library {symbol.unit}, from which only what device code uses is linked"
                fix = f"{Advice.RETAIN} in the library, or link the library with -mlink-bitcode-file"
            return Fault(FaultKind.NOT_LINKED, cause, (fix,), location=locations.of_symbol(symbol, link.modules))
        if need.symbol in self._simulation.copies:
            return absent(self._index, need, "the device code declares it, but none of these files defines it")
        if need.symbol in self._listed:
            cause = "!omp_offload.info lists it, but it is not in the IR: it was deleted when this was compiled"
            return missing(cause, f"compile without -mllvm {AMDGPU_FLAG} or any other Internalize pass")
        if having := [other.arch or other.triple for other in link.targets if need.symbol in other.defined]:
            return on_some_targets(having, link.triple)
        return absent(self._index, need, "the device code has no such symbol")

    def _invisible(self, symbol: Symbol, need: Need) -> Fault | None:
        """For a symbol that no link would export."""
        if symbol.is_local:
            return not_exported(f"it has {symbol.linkage} linkage in {symbol.unit}", Advice.LOCAL)
        if symbol.is_shared_memory:
            fix = "move it to global memory; the host cannot address shared memory"
            return not_exported("it is in shared memory (LDS), which has no dynamic symbol", fix)
        hiding = next((d for d in self._simulation.history.get(symbol.name, ()) if d.action == "hidden"), None)
        if symbol.visibility == "hidden" and (hiding or honours_visibility(self._link.triple)):
            fault = not_exported(f"it has hidden visibility in {symbol.unit}", Advice.HIDDEN)
            # Without host code, a symbol that its author hid is probably not meant for the host.
            return fault._replace(severity="warning") if need.source == "inferred" else fault
        if hiding and hiding.step == LINKER_OPTION:
            return not_exported(hiding.reason, Advice.VERSION_SCRIPT)
        return not_exported(f"{hiding.reason}, and the least visible mention wins", Advice.HIDDEN) if hiding else None

    def _lost(self, symbol: Symbol, need: Need) -> Fault:
        simulation = self._simulation
        if decision := simulation.last(symbol.name, "internalized"):
            return self._internalized(symbol, need, decision)
        decision = simulation.last(symbol.name, "discarded") or simulation.last(symbol.name, "removed")
        if symbol.linkage == "available_externally":
            cause = "it is available_externally, so no code is emitted for it"
            fix = "link the file that has its real definition"
        elif symbol.linkage in DISCARDABLE and decision:
            cause = f"it is {symbol.linkage} and {decision.reason}, so {decision.step} drops it"
            fix = "give it one ordinary definition (not inline, not a template), or instantiate the template explicitly"
        elif decision:
            cause, fix = decision.reason, "give the comdat the same members in every file"
        else:
            cause = "LLVM emits no symbol for it, because of its name or section"
            return not_exported(cause, "rename it, or move it out of llvm.metadata")
        return Fault(FaultKind.DISCARDED, cause, (fix,))

    def _internalized(self, symbol: Symbol, need: Need, decision: Decision) -> Fault:
        pipeline, history = self._simulation.pipeline, self._simulation.history[symbol.name]
        removal = next((d for d in history[history.index(decision) :] if d.action == "removed"), None)
        outcome = f"{decision.step} makes it internal" + (f" and {removal.step} deletes it" if removal else "")
        from_clang = self._link.modules[symbol.unit].producer is not None
        counts_uses = "has-uses" in pipeline.predicates and symbol.kind != "function" and decision.step != BUILTIN
        if decision.step == BUILTIN:
            cures = fixes.after_builtin(symbol)
        elif pipeline.uses_flag:
            cures = fixes.after_flag(symbol, need, pipeline, from_clang=from_clang)
        else:
            cures = fixes.after_generic(symbol, need, from_clang=from_clang)
        cause = f"{self._no_use(symbol) if counts_uses else decision.reason}, so {outcome}"
        return Fault(FaultKind.INTERNALIZED, cause, tuple(cures), step=decision.step)

    def _no_use(self, symbol: Symbol) -> str:
        users = self.uses.of(symbol.name)
        if not users:
            live = "live " if any(module.partial for module in self._simulation.inputs) else ""
            folded = " (loads from a constant fold when it is compiled)" if symbol.constant and not symbol.refs else ""
            return f"no {live}device code uses it{folded}"
        names = listing([demangle(use.user.name) for use in users])
        if all(use.state is UseState.DEAD for use in users):
            return f"its only user {names} is {users[0].note}" if len(users) == 1 else f"its users {names} are all dead"
        if elsewhere := [demangle(use.user.name) for use in users if use.state is UseState.ELSEWHERE]:
            return f"the pass sees one module at a time, and its use by {listing(elsewhere)} is in another"
        return f"its use by {names} is folded or optimized away before the pass runs"
