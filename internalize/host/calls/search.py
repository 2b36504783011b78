"""Finds every place in a host file's code that may call some named functions, by a search of its bytes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from .space import AddressSpace


class Mentions(NamedTuple):
    """Each mapping gives a function's name. One search serves several questions, since it reads all of the code."""

    addresses: Mapping[int, str]
    """By the address of the function, or of a PLT entry for it."""
    direct: Mapping[int, str]
    """By the end of an instruction that branches there."""
    indirect: Mapping[int, str]
    """By the end of an instruction that reads its GOT slot."""

    def only(self, wanted: Callable[[str], bool]) -> Mentions:
        names = set(filter(wanted, set(self.addresses.values())))
        return Mentions(*({at: name for at, name in found.items() if name in names} for found in self))


NO_MENTIONS = Mentions({}, {}, {})


def search(space: AddressSpace, functions: Mapping[int, str]) -> Mentions:
    tracker, addresses, indirect = space.tracker(), dict(functions), {}
    slots = {slot: functions[target] for slot, target in space.got.items() if target in functions}
    for code in space.code:
        for end, slot, entries in tracker.loads_of(code.data, code.address, slots.keys()):
            if code.is_plt:
                addresses.update(dict.fromkeys(entries, slots[slot]))
            else:
                indirect[end] = slots[slot]
    branches = (tracker.branches_to(c.data, c.address, addresses.keys()) for c in space.code if not c.is_plt)
    return Mentions(addresses, {end: addresses[target] for found in branches for end, target in found}, indirect)
