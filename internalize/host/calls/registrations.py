"""Turns a host file's registration calls into needs, and accounts for every fat binary in it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from ...base.names import plural
from ...errors import InputError
from ...model import LookupScope, Need, NestedPath
from .. import entries
from ..entries import REGISTER_FAT_BINARY, REGISTRATION, SYCL_REGISTER
from ..format import HostCode
from .finder import CallFinder, CallSite
from .search import Mentions
from .space import AddressSpace


def is_runtime_function(name: str) -> bool:
    return bool(REGISTRATION.fullmatch(name)) or name in (*REGISTER_FAT_BINARY, SYCL_REGISTER)


def _unrecovered(space: AddressSpace, finder: CallFinder, unread: list[int], uncalled: set[str]) -> list[str]:
    """What shows that some registrations were missed: calls, fat binaries or imports that nothing accounts for."""
    if unread:
        where = f"the first before {min(unread):#x}"
        return [f"the arguments of {plural(len(unread), 'registration call')} ({where}) cannot be recovered"]
    if lost := [at for at, w in space.wrappers.items() if at not in finder.registered and not w.is_device_link]:
        return [f"the code that registers {len(lost):,} of its {len(space.wrappers):,} fat binaries cannot be found"]
    return [f"it imports {name}, but no call to it can be recovered" for name in sorted(uncalled)]


class _Registered(NamedTuple):
    needs: list[Need]
    handles: dict[int, str]
    descriptors: list[int]
    unread: list[CallSite]


def _read_sites(sites: Iterable[CallSite], space: AddressSpace, origin: NestedPath) -> _Registered:
    found = _Registered([], {}, [], [])
    for site in (site for site in sites if site.function not in REGISTER_FAT_BINARY):
        first, second, _, fourth, _, size = site.arguments
        if site.function == SYCL_REGISTER and first:
            found.descriptors.append(first)
        elif site.function != SYCL_REGISTER and fourth and (name := space.text_at(fourth)) is not None:
            scope = LookupScope(origin) if site.wrapper is None else space.wrappers[site.wrapper].scope
            found.needs.append(entries.from_call(site.function, name, str(origin), scope, size))
            if site.function.endswith("Function"):
                found.handles[second or 0] = name
        else:
            found.unread.append(site)
    return found


def with_registrations(
    host: HostCode, space: AddressSpace, mentions: Mentions, imported: Collection[str], *, has_table: bool
) -> HostCode:
    """`mentions` is of the runtime's functions, and `imported` is those that the file must call.

    `has_table` says that it has a section for offload entries.
    """
    # A loop passes the CUDA or HIP names in such a table to the runtime, so those calls have no constant arguments.
    tabled = has_table and {need.language for need in host.needs} != {"openmp"}
    finder = CallFinder(space, mentions)
    sites = finder.find()
    found = _read_sites(sites, space, host.place.origin)
    unread = [*finder.unread, *(site.address for site in found.unread if site.function == SYCL_REGISTER or not tabled)]
    without_wrapper = {site.address for site in sites if site.wrapper is None and REGISTRATION.fullmatch(site.function)}
    problems = _unrecovered(space, finder, unread, set(imported) - {site.function for site in sites})
    # If the runtime's functions have names, the search has found every call, and silence means no registration.
    is_named = not set(REGISTER_FAT_BINARY).isdisjoint(mentions.addresses.values())
    complete = not problems and not finder.inferred and is_named
    return replace(
        host,
        needs=(*host.needs, *found.needs),
        problems=(*host.problems, *(InputError(str(host.place.origin), problem) for problem in problems)),
        unpaired=len(without_wrapper - {site.address for site in found.unread}),
        handles={**host.handles, **found.handles},
        has_unnamed_runtime=bool(space.wrappers) and not is_named,
        descriptors=tuple(found.descriptors),
        device_links=frozenset(wrapper.scope for wrapper in space.wrappers.values() if wrapper.is_device_link),
        fully_read=frozenset(wrapper.scope for wrapper in space.wrappers.values() if complete),
    )
