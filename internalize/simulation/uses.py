"""Who uses a symbol in the inputs, and why a use did not count."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..model import STRUCTOR_LISTS, USED_LISTS, Module, Symbol
from ..passes.global_dce import follow
from ..results import User, UseState

if TYPE_CHECKING:
    from .simulator import SimulatedLink


class Use(NamedTuple):
    user: Symbol
    state: UseState

    @property
    def note(self) -> str:
        if self.state is not UseState.DEAD:
            return self.state
        return f"{self.user.visibility if self.user.visibility == 'hidden' else self.user.linkage} and {self.state}"


def as_users(uses: Iterable[Use]) -> tuple[User, ...]:
    return tuple(User(use.user.name, use.note) for use in uses)


def _reachable(modules: Sequence[Module], is_start: Callable[[Symbol], bool]) -> set[str]:
    """Follows every copy of a name, since which one prevails depends on the policy."""
    refs: dict[str, list[str]] = {}
    for module in modules:
        for name, symbol in module.symbols.items():
            refs.setdefault(name, []).extend(symbol.refs)
    return follow(refs, (s.name for module in modules for s in module.symbols.values() if is_start(s)))


def _is_visible(symbol: Symbol) -> bool:
    return symbol.defined_for_linker and not symbol.is_local and symbol.visibility != "hidden"


def used_by_code(modules: Sequence[Module]) -> set[str]:
    """What kernels, constructors and exported functions lead to. Being in a used list is no use."""
    pinned = {name for module in modules for array in USED_LISTS for name in module.members(array)}

    def can_run(symbol: Symbol) -> bool:
        is_entry = symbol.is_kernel or symbol.name in pinned or _is_visible(symbol)
        return symbol.name in STRUCTOR_LISTS or (symbol.kind == "function" and is_entry)

    return _reachable(modules, can_run)


class Uses:
    def __init__(self, simulation: SimulatedLink) -> None:
        self._simulation = simulation

    @cached_property
    def _users(self) -> dict[str, list[Symbol]]:
        users: dict[str, list[Symbol]] = {}
        for module in self._simulation.inputs:
            for name, names in module.users.items():
                users.setdefault(name, []).extend(module.symbols[user] for user in names)
        return users

    @cached_property
    def _at_pass(self) -> dict[str, list[Module]]:
        """The modules that define each name when the pass runs, or at the end if there is none."""
        homes: dict[str, list[Module]] = {}
        for module in self._simulation.at_pass or (self._simulation.result,):
            for name, symbol in module.symbols.items():
                if symbol.defined_for_linker:
                    homes.setdefault(name, []).append(module)
        return homes

    @cached_property
    def _counted(self) -> set[tuple[str, str]]:
        modules = self._simulation.at_pass or (self._simulation.result,)
        return {(user, name) for module in modules for name, users in module.users.items() for user in users}

    @cached_property
    def _live(self) -> set[str]:
        return _reachable(self._simulation.inputs, _is_visible)

    def of(self, name: str) -> list[Use]:
        uses = (Use(user, self._state(user, name)) for user in self._users.get(name, ()))
        return list({(use.user.name, use.note): use for use in uses}.values())

    def _state(self, user: Symbol, name: str) -> UseState:
        homes = self._at_pass.get(user.name)
        if homes is None:
            return UseState.INLINED if user.name in self._live else UseState.DEAD
        if name in self._at_pass and not any(home is other for home in homes for other in self._at_pass[name]):
            return UseState.ELSEWHERE
        if (user.name, name) not in self._counted:
            return UseState.FOLDED
        kept = self._simulation.result.symbols.get(user.name)
        return UseState.LIVE if kept and kept.defined else UseState.DELETED_LATER
