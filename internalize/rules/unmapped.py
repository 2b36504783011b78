"""A `declare target` variable is hidden, so clang gives it no offload entry and says nothing."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from ..containers.format import ContainerContext
from ..inputs.contents import Contents
from ..model import Location
from ..producers import OPENMP
from . import locations
from .faults import Fault, FaultKind
from .fixes import Advice
from .rule import BuildCase, Rule

_ENTRY = ".offloading.entry."


def _hidden(contents: Contents) -> Iterator[tuple[ContainerContext, str, Location | None]]:
    for ir in contents.ir:
        module = ir.unit.outline
        for name, symbol in module.symbols.items() if "openmp-device" in module.flags else ():
            is_state = symbol.kind == "variable" and symbol.defined and not (symbol.constant or symbol.comdat)
            if is_state and symbol.visibility == "hidden" and not name.startswith(("__", ".", "_ZG", "_ZT")):
                yield ir.place, name, locations.of_symbol(symbol, {module.name: module})
    # Offload to the host processor puts machine code in the object, with entries of its own.
    for code in (
        code for code in contents.compiled if code.place.language == OPENMP.language and not code.place.linked_in
    ):
        names = (name.removeprefix(_ENTRY) for name in code.exports.variables if name.startswith(_ENTRY))
        yield from ((code.place, name, None) for name in sorted(names))


def _find(case: BuildCase) -> Iterator[Fault]:
    hosts = {host.scope: host for host in case.build.contents.hosts if host.table}
    unlisted = cache(lambda host: set(host.table.defined) - {need.symbol for need in host.needs})
    for place, name, location in _hidden(case.build.contents) if hosts else ():
        if (host := next(filter(None, map(hosts.get, place.scopes)), None)) and name in unlisted(host):
            cause = "it is declare target and hidden, as under -fvisibility=hidden, so it has no offload entry"
            effect = "no message; map and target update miss the device's copy, which keeps its old value"
            fault = Fault(FaultKind.UNMAPPED, cause, (Advice.HIDDEN,), name, "declare target", effect, "warning")
            yield fault._replace(location=location).in_file(host.place)


RULE = Rule(in_build=_find)
