"""Who uses a symbol in the inputs, and why a use did not count."""

from __future__ import annotations

from functools import cached_property

from ..model import STRUCTOR_LISTS, USED_LISTS, Module, Symbol
from ..passes.global_dce import is_root, reachable
from ..results import User
from .simulator import OPTIMIZER, Simulation

DEAD, FOLDED, ELSEWHERE = "dead", "the optimizer removes this use", "in another file"


def used_by_code(modules: tuple[Module, ...]) -> set[str]:
    """What kernels, constructors and exported functions lead to. Being in a used list is no use."""
    merged: dict[str, Symbol] = {}
    for module in modules:
        for name, symbol in module.symbols.items():
            refs = merged[name].refs if name in merged else ()
            if symbol.defined or name not in merged:
                merged[name] = symbol._replace(
                    kind="function" if symbol.kind == "alias" else symbol.kind,
                    comdat=None,
                    refs=refs + symbol.refs,
                )
    pinned = {name for array in USED_LISTS if array in merged for name in merged[array].refs}
    entries = [
        name
        for name, s in merged.items()
        if s.is_kernel
        or name in STRUCTOR_LISTS
        or (s.kind == "function" and (name in pinned or (is_root(s) and s.visibility != "hidden")))
    ]
    return reachable(Module("", merged), entries)


class Uses:
    def __init__(self, simulation: Simulation) -> None:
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

    def of(self, name: str) -> tuple[User, ...]:
        return tuple(dict.fromkeys(User(user.name, self._note(user, name)) for user in self._users.get(name, ())))

    def _note(self, user: Symbol, name: str) -> str:
        homes = self._at_pass.get(user.name)
        if homes is None:
            removal = self._simulation.last(user.name, "removed")
            if removal is None or removal.step == OPTIMIZER:
                return "inlined or deleted by the optimizer"
            return f"{user.visibility if user.visibility == 'hidden' else user.linkage} and {DEAD}"
        if name in self._at_pass and not any(home is other for home in homes for other in self._at_pass[name]):
            return ELSEWHERE
        if (user.name, name) not in self._counted:
            return FOLDED
        kept = self._simulation.result.symbols.get(user.name)
        return "live" if kept and kept.defined else "deleted after the pass"
