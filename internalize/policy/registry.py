"""Finds predicates and policies by name. Third-party code is imported only when it is named."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, cast

from ..base.names import did_you_mean
from ..errors import PluginError, UsageError
from ..model import Symbol
from . import policies, predicates
from .policies import Policy
from .predicates import Context, Predicate, PredicateLike, name_of

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")


class RegistryEntry(NamedTuple):
    name: str
    description: str
    plugin: bool
    predicates: tuple[str, ...] = ()


class Registry(Generic[T]):
    def __init__(self, noun: str, group: str, built_in: Mapping[str, T], accepts: Callable[[object], bool]) -> None:
        self._noun = noun
        self._group = group
        self._accepts = accepts
        self.built_in = built_in

    @cached_property
    def _installed(self) -> dict[str, list[EntryPoint]]:
        from importlib.metadata import entry_points

        found: dict[str, list[EntryPoint]] = {}
        for point in entry_points(group=self._group):
            found.setdefault(point.name, []).append(point)
        return found

    def get(self, name: str) -> T:
        if name in self.built_in:
            return self.built_in[name]
        target = name if ":" in name else self._installed_target(name)
        module, _, attribute = target.partition(":")
        try:
            value = reduce(getattr, attribute.split("."), cast("object", importlib.import_module(module)))
        except (Exception, SystemExit) as error:
            raise PluginError(f"{self._noun} {name} did not load: {type(error).__name__}: {error}") from error
        if not self._accepts(value):
            raise PluginError(f"{name} is a {type(value).__name__}, not a {self._noun}")
        return cast("T", value)

    def _installed_target(self, name: str) -> str:
        targets = sorted({f"{point.module}:{point.attr}" for point in self._installed.get(name, ())})
        if not targets:
            known = [*self.built_in, *self._installed]
            raise UsageError(f"unknown {self._noun} '{name}'{did_you_mean(name, known)}; known: {', '.join(known)}")
        if len(targets) > 1:
            raise PluginError(f"two plugins claim the {self._noun} {name}: {' and '.join(targets)}")
        return targets[0]

    def entries(self) -> list[RegistryEntry]:
        listed = [
            RegistryEntry(name, value.description, False, tuple(map(name_of, value.predicates)))
            if isinstance(value, Policy)
            else RegistryEntry(name, value.__doc__ or "", False)
            for name, value in self.built_in.items()
        ]
        for name, points in sorted(self._installed.items()):
            ignored = "; ignored, since a built-in one has this name" if name in self.built_in else ""
            listed += (RegistryEntry(name, f"plugin: {point.value}{ignored}", True) for point in points)
        return listed


PREDICATES = Registry("predicate", "internalize.predicates", predicates.BUILT_IN, callable)
POLICIES = Registry("policy", "internalize.policies", policies.BUILT_IN, lambda value: isinstance(value, Policy))


def get_policy(name: str | Policy) -> Policy:
    """A built-in or installed policy, or one that is derived from it as in `BASE+PREDICATE+no-PREDICATE`."""
    if isinstance(name, Policy):
        return name
    if not isinstance(name, str):
        raise UsageError(f"a policy is a name such as 'amdgpu-lto' or a Policy, not {type(name).__name__}")
    base, *changes = name.split("+")
    policy = POLICIES.get(base)
    for change in changes:
        PREDICATES.get(predicate := change.removeprefix("no-"))
        if change != predicate and not policy.asks(predicate):
            raise UsageError(f"{name}: {policy.name} has no predicate {predicate} to drop")
        policy = policy.plus(predicate) if change == predicate else policy.minus(predicate)
    return policy


def is_built_in(name: str) -> bool:
    """Whether a policy can be had without running anyone else's code."""
    base, *changes = name.split("+")
    return base in POLICIES.built_in and all(change.removeprefix("no-") in PREDICATES.built_in for change in changes)


def by_name(given: Iterable[PredicateLike]) -> dict[str, Predicate]:
    """Functions that share a name, as lambdas do, are numbered. Only a built-in one has a built-in name."""
    found: dict[str, Predicate] = {}
    for predicate in dict.fromkeys(given):
        name = name_of(predicate)
        function = PREDICATES.get(predicate) if isinstance(predicate, str) else predicate
        if function is not PREDICATES.built_in.get(name):
            name = f"{name} #{len(found) + 1}" if name in found or name in PREDICATES.built_in else name
            function = _guarded(function, name)
        found[name] = function
    return found


def _guarded(function: Predicate, name: str) -> Predicate:
    """So that the faults of a user's predicate carry its name."""

    def guarded(symbol: Symbol, context: Context) -> str | None:
        try:
            reason: object = function(symbol, context)
        except (Exception, SystemExit) as error:
            raise PluginError(f"predicate {name} raised {type(error).__name__} on {symbol.name}: {error}") from error
        if reason is not None and not (isinstance(reason, str) and reason):
            raise PluginError(f"predicate {name} returned {reason!r} for {symbol.name}, not a reason or None")
        return reason

    return guarded
