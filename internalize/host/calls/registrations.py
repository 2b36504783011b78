"""Turns a host file's registration calls into needs, and accounts for every fat binary in it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ...base.names import plural
from ...errors import InputError
from ...model import LookupScope
from .. import entries
from ..entries import REGISTER_FAT_BINARY, REGISTRATION, SYCL_REGISTER
from ..format import HostCode
from .finder import CallFinder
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


def with_registrations(
    host: HostCode, space: AddressSpace, mentions: Mentions, imported: Collection[str], *, has_table: bool
) -> HostCode:
    """`mentions` is of the runtime's functions, and `imported` is those that the file must call.

    `has_table` says that it has a section for offload entries.
    """
    # A loop passes the CUDA or HIP names in such a table to the runtime, so those calls have no constant arguments.
    tabled = has_table and {need.language for need in host.needs} != {"openmp"}
    origin = str(host.place.origin)
    finder = CallFinder(space, mentions)
    sites = finder.find()
    unread, needs, descriptors, unpaired = list(finder.unread), [], [], 0
    handles = dict(host.handles)
    for site in (site for site in sites if site.function not in REGISTER_FAT_BINARY):
        first, second, _, fourth, _, size = site.arguments
        if site.function == SYCL_REGISTER and first:
            descriptors.append(first)
        elif site.function != SYCL_REGISTER and fourth and (name := space.text_at(fourth)) is not None:
            scope = LookupScope(host.place.origin) if site.wrapper is None else space.wrappers[site.wrapper].scope
            needs.append(entries.from_call(site.function, name, origin, scope, size))
            unpaired += site.wrapper is None
            if site.function.endswith("Function"):
                handles[second or 0] = name
        elif site.function == SYCL_REGISTER or not tabled:
            unread.append(site.address)
    problems = _unrecovered(space, finder, unread, set(imported) - {site.function for site in sites})
    # If the runtime's functions have names, the search has found every call, and silence means no registration.
    is_named = not set(REGISTER_FAT_BINARY).isdisjoint(mentions.addresses.values())
    complete = not problems and not finder.inferred and is_named
    return replace(
        host,
        needs=(*host.needs, *needs),
        problems=(*host.problems, *(InputError(origin, problem) for problem in problems)),
        unpaired=unpaired,
        handles=handles,
        descriptors=tuple(descriptors),
        device_links=frozenset(wrapper.scope for wrapper in space.wrappers.values() if wrapper.is_device_link),
        fully_read=frozenset(wrapper.scope for wrapper in space.wrappers.values() if complete),
    )
