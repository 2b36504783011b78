"""A variable has one size on the host and another on the device.

libomptarget's AMDGPU and CUDA plugins compare the two (plugins-nextgen/{amdgpu,cuda}/src/rtl.cpp). HIP goes by the
device's size, and so refuses a copy of a variable that is larger on the host.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..gpus.triples import family
from ..model import Need, Symbol
from ..results import Finding
from . import locations
from .rule import Case, CompiledCase, LinkCase, Rule
from .unresolved.effects import effect_of

_FIX = (
    "give it the same type on both sides: look for a macro, an #if or a compiler option that only one side has, "
    "or for two declarations that disagree"
)


_BY_POINTER = ("managed", "profile")
_IN_HIP = '"invalid argument" from a copy of the whole variable'


def _compared(case: Case, triple: str) -> list[Need]:
    if family(triple) not in ("amdgpu", "nvptx"):
        return []
    return [
        need for need in case.needs if need.size and need.language in ("openmp", "hip") and need.role not in _BY_POINTER
    ]


def _mismatches(needs: list[Need], sizes: Mapping[str, int]) -> Iterator[Finding]:
    for need in needs:
        size = sizes.get(need.symbol, host := need.size or 0)
        if size < host or (size > host and need.language == "openmp"):
            cause = f"it is {need.size:,} bytes on the host and {size:,} bytes on the device"
            effect = f'"size mismatch ({size} != {need.size})", then {effect_of(need)}'
            yield Finding(
                "size-mismatch",
                "error",
                need.symbol,
                "",
                need.evidence,
                cause,
                _IN_HIP if need.language == "hip" else effect,
                _FIX,
            )


def _in_finished(case: CompiledCase) -> Iterator[Finding]:
    exports = case.image.exports
    if exports.variables:
        needs = [need for need in _compared(case, exports.triple) if need.symbol in exports.variables]
        yield from _mismatches(needs, exports.sizes)


def _in_link(case: LinkCase) -> Iterator[Finding]:
    needs, modules = _compared(case, case.link.triple), case.link.outlines
    if not needs:
        return
    from ..ir.sizes import sizes
    from ..passes.symbol_resolution import resolve

    prevailing = resolve(modules).prevailing
    variables: list[Symbol] = []
    for name in (need.symbol for need in needs if need.symbol in prevailing):
        symbol = modules[prevailing[name]].symbols[name]
        copies = [module.symbols[name] for module in modules if name in module.symbols]
        if symbol.kind == "variable":
            variables += (
                [copy for copy in copies if copy.linkage == "common"] if symbol.linkage == "common" else [symbol]
            )
    # Of several common symbols, the linker keeps the largest.
    found = sorted(zip(sizes(variables, case.options.limits), variables, strict=True), key=lambda pair: pair[0])
    definitions = {symbol.name: symbol for _, symbol in found}
    for finding in _mismatches(needs, {symbol.name: size for size, symbol in found}):
        yield finding._replace(location=locations.of_symbol(definitions[finding.symbol], case.link.modules))


RULE = Rule(
    summaries={"size-mismatch": "The runtime compares the variable's host and device sizes, and they differ."},
    title="{} differs in size between the host and the device",
    in_finished=_in_finished,
    in_simulation=_in_link,
    surely_silent=lambda case: not any(_in_link(case)),
    ignores_dead_code=lambda _: True,
)
