"""What a format of host code provides, and what is learned from one host file."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..containers.budget import Budget
from ..containers.format import ContainerContext, KpackReference, Part
from ..containers.reader import Bytes
from ..errors import InputError
from ..facts.libraries import LibraryKind
from ..model import Language, LookupScope, Module, Need
from ..passes.archives import LinkInput


class Dynamic(NamedTuple):
    """What the dynamic linker reads of a program or library."""

    machine: int
    soname: str = ""
    needed: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    kind: LibraryKind = ""


class Wrapper(NamedTuple):
    """The record that a constructor passes to the runtime to register one fat binary."""

    language: Language
    scope: LookupScope
    """The fat binary that it points to, or the whole file if the link has yet to supply one."""
    is_device_link: bool = False
    """It is the result of nvcc's device link, and is registered once all the objects in that link have asked."""


class Launch(NamedTuple):
    """Host code that launches a kernel that it never registers."""

    name: str
    """The kernel's or, if the compiler has inlined its stub, that of the function around the launch."""
    by_nvcc: bool


@dataclass(frozen=True, eq=False)
class HostCode:
    """One host object, library, executable or IR module."""

    place: ContainerContext
    offloads: bool = False
    """It has offload entries or calls a registration function."""
    needs: tuple[Need, ...] = ()
    problems: tuple[InputError, ...] = ()
    """Look-ups that could not be read."""
    table: LinkInput | None = None
    """Its symbols, if it has yet to go through the host link."""
    module: Module | None = None
    has_debug_info: bool = False
    unpaired: int = 0
    """How many registrations could not be tied to one fat binary."""
    fully_read: frozenset[LookupScope] = frozenset()
    """The fat binaries for which no registration can have been missed."""
    device_links: frozenset[LookupScope] = frozenset()
    """The fat binaries that nvcc's device link made."""
    is_linked: bool = False
    """It is an executable or shared library, and so has all the device code that it will ever have."""
    layout: int | None = None
    """A hash of where its sections are, which a program shares with its separate debug file."""
    is_debug_file: bool = False
    descriptors: tuple[int, ...] = ()
    """The addresses of its SYCL descriptors."""
    handles: Mapping[int, str] = field(default_factory=dict)
    """For each host address that is registered as a kernel, the kernel's name. A launch passes that address."""
    unregistered: tuple[Launch, ...] = ()
    dynamic: Dynamic | None = None
    kpack: KpackReference | None = None
    sources: Mapping[LookupScope, str] = field(default_factory=dict)
    """The source file of each fat binary, if the symbol table says."""
    by_string: tuple[str, ...] = ()
    """The functions that it imports to look device names up by its own strings."""
    has_unnamed_runtime: bool = False
    """The CUDA runtime is linked in statically, and its functions have lost their names."""
    by_clang: bool = False
    """Its CUDA code is known to be clang's, and not nvcc's."""

    @cached_property
    def real_path(self) -> str:
        """Where a linked file lies, as far as that is known before it is installed."""
        file = self.place.input
        return "" if not self.is_linked else file.member or os.path.realpath(file.file)

    @property
    def is_dispatcher(self) -> bool:
        return bool(self.dynamic and self.dynamic.kind == "dispatcher")

    @property
    def scope(self) -> LookupScope:
        """What the places of its own device code have among their scopes."""
        return (
            self.place.scopes[-1] if self.place.role == "host" and self.place.scopes else LookupScope(self.place.origin)
        )

    def __getstate__(self) -> dict[str, Any]:
        """A worker sends it back with tens of thousands of needs, which pickle five times as fast by the column."""
        return {**vars(self), "needs": list(zip(*self.needs, strict=True))}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, needs=tuple(map(Need._make, zip(*state["needs"], strict=True))))


class HostFormat(NamedTuple):
    recognise: Callable[[Bytes, ContainerContext], bool]
    read: Callable[[Bytes, ContainerContext], HostCode]
    """May run in a worker process."""
    images: Callable[[Bytes, HostCode, Budget], Iterable[Part]] = lambda *_: ()
    """The device images that can be found only by reading the host code first."""
