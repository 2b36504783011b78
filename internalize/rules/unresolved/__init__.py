"""A need does not resolve. Each such need gets exactly one of the faults whose reach is a look-up."""

from __future__ import annotations

from collections.abc import Iterator

from ...errors import InputError
from ...model import Need
from ...producers import producer_of
from ..faults import Fault, FaultKind
from ..rule import CompiledCase, PlannedCase, Rule, SimulatedCase

_EFFECT_BY_ROLE = {
    "indirect": "libomptarget cannot build its table of indirect calls, and the image fails to load",
    "vtable": "libomptarget cannot map the class's virtual functions, and the image fails to load",
    "rpc-client": "no message; no RPC server starts, so device printf, malloc and host calls hang or do nothing",
    "device-environment": "no message; the device number, debug settings and indirect call table are never set",
    "kernel-environment": "no message; the kernel runs with a default configuration, not the one it was compiled for",
    "indexed": 'the library fails when it picks this kernel, with "named symbol not found" or "no such file"',
    "profile": "no message; the device's profile may be missing or incomplete",
    "structors": "no message; global constructors or destructors do not run",
}


def effect_of(need: Need) -> str:
    """What the program does when this look-up fails."""
    producer = producer_of(need.language if need.kind != "any" else "")
    usual = producer.on_lost_kernel if need.kind == "kernel" else producer.on_lost_variable
    return _EFFECT_BY_ROLE.get(need.role) or usual.format(need.symbol)


def _for_need(fault: Fault, need: Need) -> Fault:
    # A HIP host registers profile names without knowing whether the device has them.
    is_doubtful = not need.certain or (need.role == "profile" and fault.kind is FaultKind.MISSING)
    fault = fault._replace(symbol=need.symbol, needed_by=need.evidence, effect=effect_of(need), need=need)
    return fault._replace(severity="warning") if is_doubtful else fault


def _in_compiled(case: CompiledCase) -> Iterator[Fault]:
    if case.lost:
        from .observed import ObservedCauses

        causes = ObservedCauses(case)
        yield from (_for_need(causes.explain(need), need) for need in case.lost)


def _in_simulation(case: SimulatedCase) -> Iterator[Fault]:
    from .simulated import SimulatedCauses

    link = case.link
    causes = SimulatedCauses(case.simulation, link, {need.symbol for need in case.needs if need.source != "inferred"})
    for need in case.lost:
        fault = causes.explain(need)
        if fault.kind is FaultKind.MISSING and need.symbol in link.assembly:
            message = f"{need.symbol} may be defined by module asm, which is not read; check the code object"
            raise InputError(link.name, message)
        yield _for_need(fault, need)


def _surely_silent(case: PlannedCase) -> bool:
    worst = case.simulator.worst_case(case.pipeline)
    return worst is not None and all(map(worst.exports.resolves, case.needs))


RULE = Rule(_in_compiled, _in_simulation, surely_silent=_surely_silent, ignores_dead_code=lambda _: True)
