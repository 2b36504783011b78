"""A need does not resolve. The six ids are one rule, since each need gets exactly one of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...errors import InputError
from ...model import Need
from ...results import Finding
from .. import locations
from ..rule import CompiledCase, PlannedCase, Rule, SimulatedCase
from .effects import effect_of

if TYPE_CHECKING:
    from .causes import Cause


def _finding(need: Need, cause: Cause) -> Finding:
    # A HIP host registers profile names without knowing whether the device has them.
    doubtful = not (need.certain and cause.certain) or (need.role == "profile" and cause.rule == "missing")
    return Finding(
        cause.rule,
        "warning" if doubtful else "error",
        need.symbol,
        "",
        need.evidence,
        cause.cause,
        effect_of(need),
        cause.fix,
        nearest=cause.nearest,
        users=cause.users,
        step=cause.step,
    )


def _in_finished(case: CompiledCase) -> Iterator[Finding]:
    if case.lost:
        from .observed import ObservedCauses

        causes = ObservedCauses(case)
        yield from (_finding(need, causes.explain(need)) for need in case.lost)


def _in_simulation(case: SimulatedCase) -> Iterator[Finding]:
    from .simulated import SimulatedCauses

    link = case.link
    causes = SimulatedCauses(case.simulation, link, {need.symbol for need in case.needs if need.source != "inferred"})
    for need in case.lost:
        cause = causes.explain(need)
        if cause.rule == "missing" and need.symbol in link.assembly:
            message = f"{need.symbol} may be defined by module asm, which is not read; check the code object"
            raise InputError(link.name, message)
        location = locations.of_symbol(cause.definition, link.modules) if cause.definition else None
        yield _finding(need, cause)._replace(location=location)


def _surely_silent(case: PlannedCase) -> bool:
    worst = case.simulator.worst_case(case.pipeline)
    return worst is not None and all(map(worst.exports.resolves, case.needs))


RULE = Rule(
    summaries={
        "internalized": "A policy or builtin link made the symbol local.",
        "discarded": "The symbol's linkage lets the optimizer or LTO drop it.",
        "not-exported": "The symbol was local or hidden to begin with.",
        "missing": "The image has no such symbol.",
        "no-descriptor": "The AMDGPU kernel has no .kd descriptor.",
        "not-linked": "The symbol is in a library member that the device link does not take.",
    },
    title="the host cannot resolve {}",
    in_finished=_in_finished,
    in_simulation=_in_simulation,
    is_failed_lookup=True,
    surely_silent=_surely_silent,
    ignores_dead_code=lambda _: True,
)
