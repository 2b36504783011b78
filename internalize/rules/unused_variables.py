"""nvJitLink's -optimize-unused-variables deletes each variable that kernels do not use, or only read."""

from __future__ import annotations

from collections.abc import Iterator

from ..base.names import demangle, listing
from ..device.nvidia_lto import OPTIMIZE_UNUSED_VARIABLES
from ..producers import CUDA
from .faults import Fault, FaultKind
from .rule import CompiledCase, Rule


def _find(case: CompiledCase) -> Iterator[Fault]:
    unused = case.image.exports.unused_variables
    needs = [need for need in case.needs if need.symbol in unused] if unused else []
    if needs and not case.options.optimize_unused_variables:
        names = listing([demangle(need.symbol) for need in needs])
        advice = f"pass -{OPTIMIZE_UNUSED_VARIABLES} if you link that way"
        case.diagnostics.append(f"nvJitLink's {OPTIMIZE_UNUSED_VARIABLES} would delete {names}; {advice}")
        return
    cause = f"under {OPTIMIZE_UNUSED_VARIABLES}, nvJitLink assumes that the host leaves it alone, and deletes it"
    for need in needs:
        fixes = f"link with -variables-used={need.symbol} too", f"link without {OPTIMIZE_UNUSED_VARIABLES}"
        yield Fault(FaultKind.INTERNALIZED, cause, fixes, need.symbol, need.evidence, CUDA.on_lost_variable, need=need)


RULE = Rule(in_compiled=_find)
