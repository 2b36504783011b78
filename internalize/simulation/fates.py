"""What became of every symbol of a link."""

from __future__ import annotations

from ..device.predicted import is_exported, structor_kernels
from ..model import USED_LISTS, Symbol
from ..passes.llvm_link import BUILTIN
from ..results import Fate, SymbolResult
from .simulator import SimulatedLink


def simulated(simulation: SimulatedLink) -> tuple[SymbolResult, ...]:
    # The last link renames local symbols again, so they are found by where they came from.
    local = {(s.unit, s.source_name): s for s in simulation.result.symbols.values() if s.is_local}
    rows = {name: _row(simulation, name, copies, local) for name, copies in simulation.copies.items()}
    for name in structor_kernels(simulation.result):
        rows[name] = SymbolResult(name, "kernel", "preserved", True, "the back end makes it from the constructor lists")
    return tuple(rows[name] for name in sorted(rows))


def _row(
    simulation: SimulatedLink, name: str, copies: list[Symbol], local: dict[tuple[str, str], Symbol]
) -> SymbolResult:
    definitions = [symbol for symbol in copies if symbol.defined]
    first = (definitions or copies)[0]
    final = simulation.result.symbols.get(name)
    survives = final is not None and final.defined and not final.is_local
    loss = simulation.last(name, "internalized", "hidden", "discarded")
    fate: Fate
    if not definitions:
        fate, reason = "declared", "none of these files defines it"
    elif final and survives:
        fate, reason = "preserved", _why_preserved(simulation, final)
    elif not any((symbol.unit, symbol.source_name) in local for symbol in definitions):
        removal = simulation.last(name, "removed")
        fate, reason = "removed", f"{removal.step}: {removal.reason}" if removal else "the link leaves it out"
        reason = f"{loss.step}: {loss.reason}; then {reason}" if loss else reason
    elif loss:
        fate, reason = "internalized", f"{loss.step}: {loss.reason}"
    else:
        fate, reason = "local", f"it is {first.linkage} in {first.unit}"
    exported = bool(final and survives and is_exported(simulation.emitted, simulation.emitted.symbols[name]))
    return SymbolResult(name, "kernel" if first.is_kernel else first.kind, fate, exported, reason)


def _why_preserved(simulation: SimulatedLink, symbol: Symbol) -> str:
    decisions = [each for each in simulation.history.get(symbol.name, ()) if each.action == "preserved"]
    by_passes = [each for each in decisions if each.step in (BUILTIN, simulation.pipeline.step)]
    decision = next(reversed(by_passes or decisions), None)
    reason = decision.reason if decision else "nothing in this build internalizes it"
    if is_retained_unused(simulation, symbol.name):
        reason += "; no device code uses it, and that is what retain costs"
    return reason + (
        ", but it is hidden" if symbol.visibility == "hidden" and not is_exported(simulation.result, symbol) else ""
    )


def is_retained_unused(simulation: SimulatedLink, name: str) -> bool:
    """A builtin library's symbol that is in the program only because the library lists it in llvm.used."""
    history = simulation.history.get(name)
    if not history or history[0].step != BUILTIN or history[0].action != "preserved":
        return False
    users = [user for module in simulation.inputs for user in module.users.get(name, ())]
    return "llvm.used" in users and all(user in USED_LISTS for user in users)
