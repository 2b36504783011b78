"""Finds predicates and policies by name. Third-party code is imported only when it is named."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, cast

from ..base.names import did_you_mean
from ..errors import PluginError, UsageError
from ..model import Symbol
from . import policies, predicates
from .policies import Policy
from .predicates import Context, Predicate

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
            RegistryEntry(name, value.description, False, value.predicates)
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


def get_policy(name: str) -> Policy:
    """A built-in or installed policy, for a plugin to derive its own from."""
    return POLICIES.get(name)


def predicate(name: str) -> Predicate:
    """The named predicate. A plugin is wrapped, so that its faults carry its name."""
    function = PREDICATES.get(name)
    if name in PREDICATES.built_in:
        return function

    def guarded(symbol: Symbol, context: Context) -> str | None:
        try:
            reason: object = function(symbol, context)
        except (Exception, SystemExit) as error:
            raise PluginError(f"predicate {name} raised {type(error).__name__} on {symbol.name}: {error}") from error
        if reason is not None and not (isinstance(reason, str) and reason):
            raise PluginError(f"predicate {name} returned {reason!r} for {symbol.name}, not a reason or None")
        return reason

    return guarded
