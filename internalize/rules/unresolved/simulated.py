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
from ...simulation.simulator import LINKER_OPTION, Simulation
from ...simulation.uses import Uses, as_users
from . import fixes
from .causes import Cause, lacks_target, missing, on_some_targets, wrong_kind
from .fixes import Fix
from .nearest import NameIndex


class SimulatedCauses:
    def __init__(self, simulation: Simulation, link: DeviceLink, needed: set[str]) -> None:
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

    def definitions(self, name: str) -> list[Symbol]:
        """The definitions of a name as the input files have them, with the visible ones first."""
        copies = self._simulation.copies.get(name) or self._simulation.copies.get("\x01" + name, [])
        found = (self._link.modules[s.unit].symbols.get(s.source_name, s) for s in copies if s.defined)
        return sorted(found, key=lambda s: (s.is_local, not s.defined_for_linker, s.visibility == "hidden"))

    def explain(self, need: Need) -> Cause:
        definitions = self.definitions(need.symbol)
        if not definitions or (definitions[0].is_local and need.symbol in self._unlinked):
            return self._undefined(need)
        symbol = definitions[0]
        found = wrong_kind(self._simulation.exports, need) or self._defined(symbol, need)
        return found._replace(definition=symbol, users=as_users(self.uses.of(symbol.name)))

    def _undefined(self, need: Need) -> Cause:
        if targets := self._link.absent.get(need.origin):
            return lacks_target(need.origin, targets, self._link.arch or self._link.triple)
        if symbol := self._unlinked.get(need.symbol):
            if symbol.unit in self._link.modules:
                cause = f"it is in the builtin library {symbol.unit}, from which only what device code uses is linked"
                return Cause("not-linked", cause, Fix.UNUSED_BUILTIN, definition=symbol)
            cause = f"it is in {symbol.unit}, and no device code refers to anything in that archive member"
            return Cause("not-linked", cause, Fix.NOT_LINKED, definition=symbol)
        if need.symbol in self._simulation.copies:
            return missing(self._index, need, "the device code declares it, but none of these files defines it")
        if need.symbol in self._listed:
            cause = "!omp_offload.info lists it, but it is not in the IR: it was deleted when this was compiled"
            return Cause("missing", cause, f"compile without -mllvm {AMDGPU_FLAG} or any other Internalize pass")
        if having := [link.arch or link.triple for link in self._link.targets if need.symbol in link.defined]:
            return on_some_targets(having, self._link.triple)
        return missing(self._index, need, "the device code has no such symbol")

    def _defined(self, symbol: Symbol, need: Need) -> Cause:
        simulation = self._simulation
        if symbol.is_local:
            return Cause("not-exported", f"it has {symbol.linkage} linkage in {symbol.unit}", Fix.LOCAL)
        if symbol.is_shared_memory:
            return Cause("not-exported", "it is in shared memory (LDS), which has no dynamic symbol", Fix.SHARED_MEMORY)
        hiding = next((d for d in simulation.history.get(symbol.name, ()) if d.action == "hidden"), None)
        if symbol.visibility == "hidden" and (hiding or honours_visibility(self._link.triple)):
            # Without host code, a symbol that its author hid is probably not meant for the host.
            cause = f"it has hidden visibility in {symbol.unit}"
            return Cause("not-exported", cause, Fix.HIDDEN, certain=need.source != "inferred")
        if hiding and hiding.step == LINKER_OPTION:
            return Cause("not-exported", hiding.reason, Fix.VERSION_SCRIPT)
        if hiding:
            return Cause("not-exported", f"{hiding.reason}, and the least visible mention wins", Fix.HIDDEN)
        if decision := simulation.last(symbol.name, "internalized"):
            return self._internalized(symbol, need, decision)
        decision = simulation.last(symbol.name, "discarded") or simulation.last(symbol.name, "removed")
        if symbol.linkage in DISCARDABLE and decision:
            return Cause(
                "discarded",
                f"it is {symbol.linkage} and {decision.reason}, so {decision.step} drops it",
                fixes.for_discarded(symbol),
            )
        if symbol.linkage == "available_externally":
            return Cause(
                "discarded", "it is available_externally, so no code is emitted for it", fixes.for_discarded(symbol)
            )
        if decision:
            return Cause("discarded", decision.reason, "give the comdat the same members in every file")
        return Cause(
            "not-exported",
            "LLVM emits no symbol for it, because of its name or section",
            "rename it, or move it out of llvm.metadata",
        )

    def _internalized(self, symbol: Symbol, need: Need, decision: Decision) -> Cause:
        pipeline = self._simulation.pipeline
        history = self._simulation.history[symbol.name]
        removal = next((d for d in history[history.index(decision) :] if d.action == "removed"), None)
        outcome = f"{decision.step} makes it internal" + (f" and {removal.step} deletes it" if removal else "")
        from_clang = self._link.modules[symbol.unit].producer is not None
        if decision.step == BUILTIN:
            return Cause("internalized", f"{decision.reason}, so {outcome}", fixes.after_builtin(symbol), step=BUILTIN)
        if pipeline.uses_flag:
            fix = fixes.after_flag(
                symbol,
                need,
                from_clang=from_clang,
                at_link=not pipeline.internalizes_at_compile,
                in_full_lto=pipeline.starts_with_lto,
            )
        else:
            fix = fixes.after_generic(symbol, need, from_clang=from_clang)
        counts_uses = "has-uses" in pipeline.predicates and symbol.kind != "function"
        return Cause(
            "internalized",
            f"{self._no_use(symbol) if counts_uses else decision.reason}, so {outcome}",
            fix,
            step=decision.step,
        )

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
