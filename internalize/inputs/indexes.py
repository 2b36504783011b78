"""Reads index files, and finds the files that they name."""

from __future__ import annotations

import glob
import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ..containers.budget import Budget
from ..containers.format import ContainerContext
from ..containers.reader import Bytes, Stream
from ..errors import PluginError
from ..indexes import INDEXES
from ..indexes.format import Index, Lookup
from ..model import NestedPath

_HEAD = 4096


class IndexFile(NamedTuple):
    place: ContainerContext
    lookups: tuple[Lookup, ...]
    depth: int

    def beside(self, name: str) -> NestedPath:
        index = self.place.input
        return index.with_path(os.path.normpath(os.path.join(os.path.dirname(index.path), name)))

    def on_disk(self) -> Iterator[str]:
        """The files that it may name, for an index that was given without them."""
        folder = glob.escape(os.path.dirname(self.place.input.file))
        patterns = {name.replace("{gpu}", lookup.gpu or "gfx*") for lookup in self.lookups for name in lookup.files}
        for pattern in sorted(patterns) if not self.place.is_packaged else ():
            yield from filter(os.path.isfile, sorted(glob.glob(os.path.join(folder, pattern))))


class IndexKinds(NamedTuple):
    """What the built-in kinds of index, and the plugins, know of files and kernels by their names."""

    plugins: Sequence[Index] = ()

    def owns(self, file: NestedPath) -> bool:
        return any(index.owns(file.path) for index in chain(self.plugins, INDEXES))

    def gpu_for(self, kernel: str) -> str | None:
        answers = (index.gpu_for(kernel) for index in chain(self.plugins, INDEXES))
        return next((gpu for gpu in answers if gpu is not None), None)


class IndexReader:
    def __init__(self, plugins: Sequence[str]) -> None:
        self._plugins: dict[Index, str] = {}
        if plugins:
            from ..policy.registry import Registry

            registry = Registry[Index]("index", "internalize.indexes", {}, lambda value: isinstance(value, Index))
            self._plugins = {registry.get(name): name for name in plugins}
        self.kinds = IndexKinds(tuple(self._plugins))

    def recognise(self, data: Bytes, place: ContainerContext) -> Index | None:
        path, head = place.origin.path, data.head(_HEAD)
        for index in chain(self._plugins, INDEXES) if place.origin == place.input else ():
            try:
                if index.recognise(path, head):
                    return index
            except (Exception, SystemExit) as error:
                raise PluginError(f"index {self._plugins.get(index)} raised {error!r} on {place.origin}") from error
        return None

    def read(self, index: Index, data: Bytes, place: ContainerContext, budget: Budget) -> IndexFile:
        path = place.origin.path if place.is_packaged else os.path.abspath(place.origin.file)
        if path.endswith(".zlib"):
            data = budget.decompress(data, "zlib", None)
        lookups = []
        try:
            for lookup in index.read(path, io.BufferedReader(Stream(data), 1 << 16)):
                budget.count(data)
                lookups.append(_checked(lookup))
        except ValueError as error:
            raise data.error(f"this index is damaged: {error or 'it cannot be decoded'}") from None
        except (TypeError, LookupError, AttributeError, OverflowError) as error:
            raise data.error(f"this index is damaged: a value is missing or of the wrong kind ({error})") from None
        return IndexFile(place, tuple(lookups), index.depth)


def _checked(lookup: Lookup) -> Lookup:
    lists = (lookup.names, lookup.files, lookup.unused)
    if any(isinstance(items, str) for items in lists) or not all(
        isinstance(s, str) for s in chain(*lists, [lookup.gpu])
    ):
        raise ValueError("a name, a file or a GPU in it is not text")
    if not lookup.files or any(os.path.isabs(name) or ".." in name.split("/") or "\0" in name for name in lookup.files):
        raise ValueError("it names a file outside its own folder")
    return replace(lookup, names=tuple(lookup.names), files=tuple(lookup.files))
