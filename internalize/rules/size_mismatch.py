"""A variable has one size on the host and another on the device, and its runtime minds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ..gpus.triples import family
from ..model import Need, Symbol
from ..producers import producer_of
from . import locations
from .faults import Fault, FaultKind
from .rule import CompiledCase, LinkCase, Rule
from .unresolved import effect_of

_FIX = (
    "give it the same type on both sides: look for a macro, an #if or a compiler option that only one side has, "
    "or for two declarations that disagree"
)
_BY_POINTER = ("managed", "profile")


def _compared(needs: Iterable[Need], triple: str) -> list[Need]:
    if family(triple) not in ("amdgpu", "nvptx"):
        return []
    return [n for n in needs if n.size and n.role not in _BY_POINTER and producer_of(n.language).on_size_mismatch]


def _mismatches(needs: Iterable[Need], sizes: Mapping[str, int]) -> Iterator[Fault]:
    for need in needs:
        producer, host, device = producer_of(need.language), need.size, sizes.get(need.symbol)
        if host and device is not None and producer.refuses_size(host, device):
            cause = f"it is {host:,} bytes on the host and {device:,} bytes on the device"
            effect = producer.on_size_mismatch.format(host=host, device=device, lookup_fails=effect_of(need))
            yield Fault(FaultKind.SIZE_MISMATCH, cause, (_FIX,), need.symbol, need.evidence, effect)


def _in_compiled(case: CompiledCase) -> Iterator[Fault]:
    exports = case.image.exports
    variables = (need for need in case.needs if need.symbol in exports.variables) if exports.variables else ()
    return _mismatches(_compared(variables, exports.triple), exports.sizes)


def _in_link(case: LinkCase) -> Iterator[Fault]:
    needs, modules = _compared(case.needs, case.link.triple), case.link.outlines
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
    for fault in _mismatches(needs, {symbol.name: size for size, symbol in found}):
        yield fault._replace(location=locations.of_symbol(definitions[fault.symbol], case.link.modules))


RULE = Rule(
    in_compiled=_in_compiled,
    in_simulation=_in_link,
    surely_silent=lambda case: not any(_in_link(case)),
    ignores_dead_code=lambda _: True,
)
