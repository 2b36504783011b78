"""Shrinks a link for as long as two policies still differ on one symbol. Each step is confirmed by simulation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence, Set
from typing import NamedTuple, TypeVar

import networkx as nx

from ...errors import InputError
from ...ir import shrink
from ...ir.optimizer import serialize
from ...ir.reader import read_whole
from ...model import USED_LISTS, Module
from ...options import Options
from ...passes.llvm_link import llvm_link
from ...passes.rename import separate_locals
from ...programs.links import DeviceLink
from ...simulation.graph import ReferenceGraph
from ...simulation.pipeline import Pipeline
from ...simulation.simulator import SimulatedLink, Simulator

T = TypeVar("T")
_MOST_USERS_TRIED = 8


class Outcome(NamedTuple):
    """A smaller link has to lose the symbol in the same step, or it would test something else."""

    is_exported: bool
    lost_in: str = ""

    @classmethod
    def of(cls, simulated: SimulatedLink, symbol: str) -> Outcome:
        if symbol in simulated.exports.names():
            return cls(True)
        losses = (each for each in simulated.history.get(symbol, ()) if each.action != "preserved")
        return cls(False, next((decision.step for decision in losses), ""))


class Source(NamedTuple):
    text: str
    is_builtin: bool = False

    def name(self, position: int) -> str:
        return f"{'builtin' if self.is_builtin else 'unit'}{position + 1}.ll"


class Reducer:
    def __init__(
        self, link: DeviceLink, symbol: str, pipelines: Sequence[Pipeline], needs: Set[str], options: Options
    ) -> None:
        self._link, self._symbol, self._needs, self._options = link, symbol, needs, options
        # Without these controls, the search could drift to a symbol that the optimizer deletes by itself.
        self._pipelines = [*pipelines, *(_without_the_pass(p) for p in pipelines if p.flag_acts)]
        self.simulations = self._simulate(link)
        self.outcomes = [Outcome.of(simulated, symbol) for simulated in self.simulations]
        """Under each of the two policies, and then under the controls."""
        self._tried: dict[tuple[Source, ...], bool] = {}
        self._parsed: dict[tuple[str, int], Module] = {}

    def _simulate(self, link: DeviceLink) -> list[SimulatedLink]:
        simulator = Simulator(link, self._options, self._pipelines, {*self._needs, self._symbol}, "needs")
        return list(map(simulator.run, self._pipelines))

    def _modules(self, sources: Sequence[Source]) -> list[Module]:
        for number, source in enumerate(sources):
            if (source.text, number) not in self._parsed:
                self._parsed[source.text, number] = read_whole(source.text, source.name(number), self._options.limits)
        return [self._parsed[source.text, number] for number, source in enumerate(sources)]

    def simulate(self, sources: Sequence[Source]) -> list[SimulatedLink]:
        pairs = list(zip(self._modules(sources), sources, strict=True))
        units, builtins = ([module for module, source in pairs if source.is_builtin == role] for role in (False, True))
        return self._simulate(DeviceLink.of(units, builtins, self._options.limits, self._link.arch)) if units else []

    def _holds(self, sources: Sequence[Source]) -> bool:
        if (key := tuple(sources)) not in self._tried:
            self._options.progress(f"reducing: try {len(self._tried) + 1}")
            try:
                is_defined = any(self._symbol in module.symbols for module in self._modules(sources))
                simulations = self.simulate(sources) if is_defined else []
                self._tried[key] = [Outcome.of(each, self._symbol) for each in simulations] == self.outcomes
            except InputError:  # The edit made the IR invalid.
                self._tried[key] = False
        return self._tried[key]

    def run(self) -> list[Source] | None:
        """None if the difference does not show in the IR alone."""
        if not (sources := next(filter(self._holds, self._slices()), None)):
            return None
        size = math.inf
        while size > (size := sum(len(source.text) for source in sources)):
            sources = self._with_simpler_text(self._with_fewer_symbols(self._with_fewer_files(sources)))
            sources = self._first([self._reprinted(sources)], sources)
        return sources

    def _first(self, candidates: Sequence[list[Source]], otherwise: list[Source]) -> list[Source]:
        return next(filter(self._holds, candidates), otherwise)

    def _slices(self) -> Iterator[list[Source]]:
        """The parts of the reference graph that can explain the symbol's fate, the smallest first."""
        units = [*(ir.unit for ir in self._link.taken), *self._link.builtins]
        roles = [at >= len(self._link.taken) for at in range(len(units))]

        def cut(modules: Sequence[Module], names: Set[str]) -> list[Source]:
            wanted = (_with_companions(module, names) for module in modules)
            return [Source(shrink.only(m, each), role) for m, each, role in zip(modules, wanted, roles, strict=True)]

        yield cut([unit.outline for unit in units], {self._symbol})  # This needs no function's body.
        modules = [unit.whole() for unit in units]
        graph = nx.compose_all([module.graph() for module in modules])
        live = ReferenceGraph(self.simulations[0].at_link[0]) if len(self.simulations[0].at_link) == 1 else None
        users = sorted(graph.predecessors(self._symbol), key=lambda user: _size(modules, user))
        for user in users[:_MOST_USERS_TRIED]:
            yield cut(modules, {self._symbol, user})
            yield cut(modules, {self._symbol, user, *(live.chain(user) if live else ())})
        above = {self._symbol, *nx.ancestors(graph, self._symbol)}
        yield cut(modules, above)
        yield cut(modules, {name for layer in nx.bfs_layers(graph, sorted(above)) for name in layer})
        yield cut(modules, set(graph))

    def _with_fewer_files(self, sources: list[Source]) -> list[Source]:
        sources = _fewest(sources, self._holds)
        units = [module for module, s in zip(self._modules(sources), sources, strict=True) if not s.is_builtin]
        if len(units) == 1:
            return sources
        try:
            merged = serialize(llvm_link(separate_locals(units), "")[0], self._options.limits, bitcode=False).decode()
        except InputError:
            return sources
        return self._first([[Source(merged), *(source for source in sources if source.is_builtin)]], sources)

    def _with_fewer_symbols(self, sources: list[Source]) -> list[Source]:
        modules = self._modules(sources)

        def keeping(kept: Sequence[tuple[int, str]]) -> list[Source]:
            names = [{name for where, name in kept if where == at} for at in range(len(modules))]
            return [s._replace(text=shrink.only(m, n)) for s, m, n in zip(sources, modules, names, strict=True)]

        every = [(at, name) for at, module in enumerate(modules) for name in module.symbols]
        kept = _fewest(every, lambda kept: self._holds(keeping(kept)))
        return sources if kept == every else keeping(kept)

    def _with_simpler_text(self, sources: list[Source]) -> list[Source]:
        for simplify in shrink.SIMPLIFICATIONS:
            sources = self._first([[source._replace(text=simplify(source.text)) for source in sources]], sources)
        for at in range(len(sources)):
            sources = self._with_fewer_lines(sources, at)
        return sources

    def _with_fewer_lines(self, sources: list[Source], at: int) -> list[Source]:
        every = list(shrink.removable_lines(text := sources[at].text))

        def keeping(kept: Sequence[int]) -> list[Source]:
            smaller = sources[at]._replace(text=shrink.without_lines(text, set(every) - set(kept)))
            return [*sources[:at], smaller, *sources[at + 1 :]]

        return keeping(_fewest(every, lambda kept: self._holds(keeping(kept))))

    def _reprinted(self, sources: Sequence[Source]) -> list[Source]:
        """LLVM's printer leaves out the types, attributes and metadata that nothing uses any more."""
        printed = (serialize(module, self._options.limits, bitcode=False).decode() for module in self._modules(sources))
        return [source._replace(text=shrink.tidied(text)) for source, text in zip(sources, printed, strict=True)]


def _without_the_pass(pipeline: Pipeline) -> Pipeline:
    return pipeline._replace(predicates={"control": lambda *_: "the pass does not run"})


def _size(modules: Sequence[Module], name: str) -> tuple[int, str]:
    return max(module.symbols[name].instructions for module in modules if name in module.symbols), name


def _with_companions(module: Module, names: Set[str]) -> set[str]:
    """What an alias stands for, and the lists that may preserve a symbol."""
    symbols = [module.symbols[name] for name in names if name in module.symbols]
    aliasees = (module.base_object(symbol).name for symbol in symbols)
    siblings = (member for s in symbols if s.comdat for member in module.comdat_members[s.comdat])
    return {*names, *aliasees, *siblings, *USED_LISTS}


def _fewest(items: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """Drops ever shorter runs of items, as delta debugging does."""
    kept, length = list(items), len(items)
    while length:
        for end in range(len(kept), 0, -length):
            if holds(fewer := kept[: max(end - length, 0)] + kept[end:]):
                kept = fewer
        length = min(length // 2, len(kept))
    return kept
