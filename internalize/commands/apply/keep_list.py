"""The fewest names that let `opt -passes=internalize,globaldce` lose no need that it can keep."""

from __future__ import annotations

from collections.abc import Iterable

from ...base import glob
from ...model import Module
from ...policy import predicates
from ...rules.link_inspection import LinkInspector
from ...simulation.pipeline import Pipeline


def smallest_keep_list(inspector: LinkInspector, generic: Pipeline) -> tuple[list[str], set[str]]:
    """The patterns, and the needs that no list can save."""

    def lost_with(names: Iterable[str]) -> tuple[set[str], Module]:
        api_list = glob.GlobList(names, globs=False)
        pipeline = generic._replace(predicates={"api-list": predicates.api_list}, api_list=api_list)
        simulation = inspector.simulator.run(pipeline)
        return set(inspector.of_simulation(simulation).lost), simulation.at_pass[0]

    lost, module = lost_with([])
    candidates = [symbol for symbol in module.symbols.values() if symbol.linker_name in lost]
    beyond, _ = lost_with(symbol.name for symbol in candidates)
    names: dict[tuple[str, str], str] = {}
    for symbol in candidates:
        if symbol.linker_name not in beyond:
            comdat = module.comdat_of(symbol)  # Naming one member keeps the whole group.
            names.setdefault(("comdat", comdat) if comdat else ("symbol", symbol.name), symbol.name)
    return sorted(map(glob.escape, names.values())), beyond
