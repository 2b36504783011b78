"""Explicit lists of modules, each imported only when it is reached."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class LazyList(Generic[T]):
    """The value named `attribute` in each of a package's listed modules, in the order of the list."""

    def __init__(self, package: str, attribute: str, modules: list[str]) -> None:
        self._package = package
        self._attribute = attribute
        self._modules = modules
        self._loaded: dict[str, T] = {}

    def __iter__(self) -> Iterator[T]:
        for name in self._modules:
            if name not in self._loaded:
                self._loaded[name] = getattr(importlib.import_module(f"{self._package}.{name}"), self._attribute)
            yield self._loaded[name]
