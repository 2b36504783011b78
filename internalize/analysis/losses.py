"""Why a need does not resolve: the rule, the cause and the fix, read from what the passes recorded."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from ..model import DISCARDABLE, Decision, Need, Symbol
from ..names import demangle, listing
from ..native.image import NativeImage
from ..native.predicted import honours_visibility
from ..passes.llvm_link import BUILTIN
from ..policy.policies import FLAG
from ..results import User
from ..targets import family
from . import fixes
from .links import Link
from .nearest import NameIndex
from .simulator import Simulation
from .uses import DEAD, ELSEWHERE, Uses


class Loss(NamedTuple):
    rule: str
    cause: str
    fix: str
    nearest: str | None = None
    users: tuple[User, ...] = ()
    definition: Symbol | None = None
    certain: bool = True


def _wrong_kind(image: NativeImage, need: Need) -> Loss | None:
    """For a name that is exported, but not as what the host asks for."""
    name = need.symbol
    if name in image.functions and need.kind != "variable" and family(image.triple) == "amdgpu":
        if name not in image.undescribed:
            return Loss("no-descriptor", f"it is a plain function, so there is no {name}.kd", fixes.FOR_NOT_A_KERNEL)
        if image.format == "ir":
            return Loss(
                "no-descriptor",
                f"it is an alias of a kernel, and an alias gets no {name}.kd",
                fixes.FOR_KERNEL_ALIAS,
            )
        cause = f"its code is exported, but the runtime looks up {name}.kd, which is not"
        return Loss(
            "no-descriptor",
            cause,
            f"{fixes.FOR_LOST_DESCRIPTOR}; if it is an alias, {fixes.FOR_KERNEL_ALIAS}",
        )
    for kind, names in (
        ("kernel", image.kernels),
        ("variable", image.variables),
        ("function", image.functions),
    ):
        if name in names:
            return Loss(
                "missing",
                f"the host looks up a {need.kind}, but the device has a {kind} of this name",
                "declare it the same way on both sides",
            )
    return None


def _missing(index: NameIndex, need: Need, cause: str, fallback: str | None = None) -> Loss:
    near = index.nearest(need.symbol)
    if near is None:
        return Loss("missing", cause, fallback or fixes.for_missing(None))
    cause = f"{cause}; the nearest is {near.name}: {near.difference}"
    return Loss(
        "missing",
        cause,
        fallback if fallback and near.kind == "spelling" else fixes.for_missing(near),
        near.name,
    )


class ObservedLosses:
    def __init__(self, image: NativeImage, needed: set[str]) -> None:
        self._image = image
        self._needed = needed

    @cached_property
    def _index(self) -> NameIndex:
        # A name that the host finds for another need is not this one in disguise.
        return NameIndex(self._image.exports() - self._needed)

    def explain(self, need: Need) -> Loss:
        if loss := _wrong_kind(self._image, need):
            return loss
        if self._image.from_nvcc and need.source == "option" and self._image.local.get(need.symbol) == "variable":
            cause = "it is local, as nvcc's variables are, and whether the driver finds it unregistered is unverified"
            return Loss("not-exported", cause, "pass the host code too, if that registers it", certain=False)
        if need.symbol in self._image.local:
            cause = "the image has it only as a local symbol: it is static or hidden, or it was internalized"
            return Loss("not-exported", cause, fixes.FOR_UNKNOWN_LOSS)
        return _missing(self._index, need, "the finished image has no such symbol", fixes.FOR_UNKNOWN_LOSS)


class SimulatedLosses:
    def __init__(self, simulation: Simulation, link: Link, needed: set[str]) -> None:
        self._simulation = simulation
        self._link = link
        self._needed = needed
        self.uses = Uses(simulation)

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex(self._link.available - self._needed)

    @cached_property
    def _unlinked(self) -> dict[str, Symbol]:
        modules = (
            *(ir.unit.outline for ir in self._link.left_out),
            *(lib.outline for lib in self._link.builtins),
        )
        return {s.linker_name: s for m in reversed(modules) for s in m.symbols.values() if s.defined and not s.is_local}

    @cached_property
    def _listed(self) -> set[str]:
        return {info.name for module in self._link.outlines for info in module.offload_info}

    def definitions(self, name: str) -> list[Symbol]:
        """As the input files have them, before any builtin link, with the visible ones first."""
        copies = self._simulation.copies.get(name) or self._simulation.copies.get("\x01" + name, [])
        found = (self._link.modules[s.unit].symbols.get(s.source_name, s) for s in copies if s.defined)
        return sorted(found, key=lambda s: (s.is_local, not s.defined_for_linker, s.visibility == "hidden"))

    def explain(self, need: Need) -> Loss:
        definitions = self.definitions(need.symbol)
        if not definitions or (definitions[0].is_local and need.symbol in self._unlinked):
            return self._undefined(need)
        symbol = definitions[0]
        loss = _wrong_kind(self._simulation.exports, need) or self._defined(symbol, need)
        return loss._replace(definition=symbol, users=self.uses.of(symbol.name))

    def _undefined(self, need: Need) -> Loss:
        if symbol := self._unlinked.get(need.symbol):
            if symbol.unit in self._link.modules:
                cause = f"it is in the builtin library {symbol.unit}, from which only what device code uses is linked"
                return Loss("not-linked", cause, fixes.FOR_UNUSED_BUILTIN, definition=symbol)
            cause = f"it is in {symbol.unit}, and no device code refers to anything in that archive member"
            return Loss("not-linked", cause, fixes.FOR_NOT_LINKED, definition=symbol)
        if need.symbol in self._simulation.copies:
            return _missing(self._index, need, "the device code declares it, but none of these files defines it")
        if need.symbol in self._listed:
            cause = "!omp_offload.info lists it, but it is not in the IR: it was deleted when this was compiled"
            return Loss("missing", cause, f"compile without -mllvm {FLAG} or any other Internalize pass")
        return _missing(self._index, need, "the device code has no such symbol")

    def _defined(self, symbol: Symbol, need: Need) -> Loss:
        simulation = self._simulation
        if symbol.is_local:
            return Loss("not-exported", f"it has {symbol.linkage} linkage in {symbol.unit}", fixes.FOR_LOCAL)
        if symbol.is_shared_memory:
            return Loss(
                "not-exported",
                "it is in shared memory (LDS), which has no dynamic symbol",
                fixes.FOR_SHARED_MEMORY,
            )
        hiding = next((d for d in simulation.history.get(symbol.name, ()) if d.action == "hidden"), None)
        if symbol.visibility == "hidden" and (hiding or honours_visibility(self._link.triple)):
            # Nothing says that the host wants a symbol that its author hid.
            cause = f"it has hidden visibility in {symbol.unit}"
            return Loss("not-exported", cause, fixes.FOR_HIDDEN, certain=need.source != "inferred")
        if hiding:
            return Loss("not-exported", f"{hiding.reason}, and the least visible mention wins", fixes.FOR_HIDDEN)
        if decision := simulation.last(symbol.name, "internalized"):
            return self._internalized(symbol, need, decision)
        decision = simulation.last(symbol.name, "discarded") or simulation.last(symbol.name, "removed")
        if symbol.linkage in DISCARDABLE and decision:
            return Loss(
                "discarded",
                f"it is {symbol.linkage} and {decision.reason}, so {decision.step} drops it",
                fixes.for_discarded(symbol),
            )
        if symbol.linkage == "available_externally":
            return Loss(
                "discarded",
                "it is available_externally, so no code is emitted for it",
                fixes.for_discarded(symbol),
            )
        if decision:
            return Loss("discarded", decision.reason, "give the comdat the same members in every file")
        return Loss(
            "not-exported",
            "LLVM emits no symbol for it, because of its name or section",
            "rename it, or move it out of llvm.metadata",
        )

    def _internalized(self, symbol: Symbol, need: Need, decision: Decision) -> Loss:
        build = self._simulation.build
        history = self._simulation.history[symbol.name]
        removal = next((d for d in history[history.index(decision) :] if d.action == "removed"), None)
        outcome = f"{decision.step} makes it internal" + (f" and {removal.step} deletes it" if removal else "")
        from_clang = self._link.modules[symbol.unit].producer is not None
        if decision.step == BUILTIN:
            return Loss("internalized", f"{decision.reason}, so {outcome}", fixes.after_builtin(symbol))
        if build.uses_flag:
            fix = fixes.after_flag(symbol, need, from_clang=from_clang, at_link=build.stages[0] != "simplify")
        else:
            fix = fixes.after_generic(symbol, need, from_clang=from_clang)
        counts_uses = "has-uses" in build.predicates and symbol.kind != "function"
        return Loss("internalized", f"{self._no_use(symbol) if counts_uses else decision.reason}, so {outcome}", fix)

    def _no_use(self, symbol: Symbol) -> str:
        users = self.uses.of(symbol.name)
        if not users:
            live = "live " if any(module.partial for module in self._simulation.inputs) else ""
            folded = " (loads from a constant fold when it is compiled)" if symbol.constant and not symbol.refs else ""
            return f"no {live}device code uses it{folded}"
        names = listing([demangle(user.name) for user in users])
        if all(user.note.endswith(DEAD) for user in users):
            return f"its only user {names} is {users[0].note}" if len(users) == 1 else f"its users {names} are all dead"
        if elsewhere := [demangle(user.name) for user in users if user.note == ELSEWHERE]:
            return f"the pass sees one module at a time, and its use by {listing(elsewhere)} is in another"
        return f"its use by {names} is folded or optimized away before the pass runs"
