"""Finds the calls that register device symbols, and their arguments.

There are two ways in. Where the runtime's functions have names, a byte search finds every call to them. Each fat
binary's handle is also followed from the constructor that registers it. That finds the calls by their arguments when
the callee has no name, as in a stripped, statically linked CUDA runtime, or is reached through a thunk or --wrap.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from .constant_tracker import Call, Loaded, Parameter, Returned, Value
from .search import NO_MENTIONS, Mentions
from .space import AddressSpace, CodeSection

_SMALL_CONSTRUCTOR = 512
_LONGEST_THUNK, _LONGEST_REST, _FOR_EACH_CALL = 32, 4096, 512
_ARGUMENT_SETUP = 96
_NO_THREAD_LIMIT = 0xFFFFFFFF
_DEEPEST_CALLBACK, _DEEPEST_LAUNCH = 2, 3


class CallSite(NamedTuple):
    function: str
    address: int
    arguments: list[int | None]
    """Those that are constants."""
    wrapper: int | None
    """The wrapper that was registered to get the handle in the first argument."""


class CallFinder:
    def __init__(self, space: AddressSpace, mentions: Mentions = NO_MENTIONS) -> None:
        self._space = space
        self._code = sorted(space.code, key=lambda code: code.address)
        self._names = dict(mentions.addresses)
        self._direct, self._indirect = mentions.direct.keys(), mentions.indirect.keys()
        self._mentions = {**mentions.direct, **mentions.indirect}
        self._tracker = space.tracker()
        self._tracker.allowance += _FOR_EACH_CALL * (len(self._direct) + len(self._indirect))
        self._calls: dict[int, Call] = {}
        self._swept: dict[int, list[Call]] = {}
        self._thunks: dict[int, int] = {}
        self._forwarding: set[int] = set()
        """Calls that only pass their own arguments on, as a thunk does."""
        self._handles: dict[int, set[int]] = {}
        """For each function that is given a handle, the wrappers that the handle can stand for."""
        self._depth: dict[int, int] = {}
        self.registered: set[int] = set()
        """The wrappers whose registration was found."""
        self.unread: list[int] = []
        """Calls that the search found but the disassembly did not reach."""
        self.link_functions: dict[int, int] = {}
        """For each wrapper of a -rdc object, the function that registers it."""
        self.inferred: set[int] = set()
        """The registration functions that were recognised by their arguments."""

    def find(self) -> list[CallSite]:
        direct, indirect = self._direct, self._indirect
        self._sweep_mentions(direct | indirect)
        self._follow()
        for group in self._constructors() if self._has_unregistered() else ():
            for address in group:
                self._sweep_to(address)
            self._follow()
            if not self._has_unregistered():
                break
        calls = [call for call in self._calls.values() if call.callee in self._names]
        callers = {self._function_around(call.end - 1) for call in calls} if indirect else set()
        self.unread = sorted(direct - self._calls.keys() - self._forwarding)
        self.unread += sorted(end for end in indirect if self._function_around(end - 1) not in callers)
        wrappers = {handle: self._wrapper(handle) for handle in {call.arguments[0] for call in calls}}
        return [
            CallSite(
                self._names[callee], end, [a or None if type(a) is int else None for a in given], wrappers[given[0]]
            )
            for end, callee, given in calls
            if end not in self._forwarding and (_constant(given[3]) or not self._is_in_runtime(end))
        ]

    def _constructors(self) -> Iterator[list[int]]:
        """The likeliest to register come first. A library that holds LLVM has over a thousand others."""
        addresses = sorted(set(self._space.constructors()))
        yield list(filter(self._starts_with_a_wrapper, addresses))
        sizes = {address: len(range(*self._function_around(address))) for address in addresses}
        yield [address for address in addresses if sizes[address] <= _SMALL_CONSTRUCTOR]
        large = (address for address in addresses if sizes[address] > _SMALL_CONSTRUCTOR)
        yield from ([address] for address in sorted(large, key=sizes.__getitem__))

    def _starts_with_a_wrapper(self, address: int) -> bool:
        if not (code := self._code_at(address)):
            return False
        rest = code.data.rest(address - code.address)
        head = rest.slice(0, min(rest.size, _SMALL_CONSTRUCTOR), "a constructor")
        return self._tracker.may_mention(head, address, self._space.wrappers.keys())

    def callers(self) -> set[int]:
        """The functions that call one of the named ones."""
        return {self._function_around(end - 1)[0] for end in self._direct}

    def passing(self, is_wanted: Callable[[int, str], bool]) -> dict[int, int]:
        """The functions that call a named one with a wanted constant as its first argument, and that constant."""

        def may_pass(end: int, name: str) -> bool:
            if not (code := self._code_at(end - 1)):
                return False
            start = max(end - _ARGUMENT_SETUP, code.address)
            before = code.data.read(start - code.address, end - start, "a call")
            return any(is_wanted(first, name) for first in self._tracker.first_arguments(before, start))

        # A large library has tens of thousands of such calls, so the bytes are looked at before the instructions.
        self._sweep_mentions(end for end, name in self._mentions.items() if may_pass(end, name))
        return {
            self._function_around(end - 1)[0]: first
            for end, callee, (first, *_) in self._calls.values()
            if callee in self._names and type(first) is int and is_wanted(first, self._names[callee])
        }

    def taking(self, targets: Mapping[int, str]) -> dict[int, str]:
        """The functions that take one of these addresses, each with its name in `targets`."""
        found = (self._tracker.addresses_taken(code.data, code.address, targets.keys()) for code in self._code)
        return {self._function_around(end - 1)[0]: targets[target] for each in found for end, target in each}

    def passed_to_them(self, addresses: Container[int]) -> dict[int, str]:
        """For each of `addresses` that is an argument of a call to one of the named functions, that function."""
        self._sweep_mentions(self._direct | self._indirect)
        calls = ((self._names[call.callee], call) for call in self._calls.values() if call.callee in self._names)
        return {at: name for name, call in calls for at in map(_constant, call.arguments) if at and at in addresses}

    def mentioned_from(self, start: int, addresses: Container[int]) -> set[int]:
        """Those of `addresses` that a function calls or passes on, itself or through a few calls."""
        found, level = set(), {start}
        for _ in range(_DEEPEST_LAUNCH):
            calls = [call for function in level for call in self._sweep_to(function)]
            level = {self._through_thunks(call.callee) for call in calls}
            values = {*level, *(_constant(value) or 0 for call in calls for value in call.arguments)}
            found |= {value for value in values if value and value in addresses}
            level -= found
        return found

    def _has_unregistered(self) -> bool:
        return any(at not in self.registered and not w.is_device_link for at, w in self._space.wrappers.items())

    def _is_in_runtime(self, end: int) -> bool:
        """A --wrap function calls the real one with its own arguments."""
        return self._function_around(end - 1)[0] in self._names

    def _code_at(self, address: int) -> CodeSection | None:
        at = bisect_right(self._code, address, key=lambda code: code.address) - 1
        return self._code[at] if at >= 0 and address < self._code[at].address + self._code[at].data.size else None

    @cached_property
    def _starts(self) -> list[int]:
        return sorted([*self._space.function_starts(), *(code.address for code in self._code)])

    def _function_around(self, address: int) -> tuple[int, int]:
        code = self._code_at(address)
        if code is None:
            return address, address
        at = bisect_right(self._starts, address)
        return self._starts[at - 1], min([code.address + code.data.size, *self._starts[at : at + 1]])

    def _sweep_mentions(self, ends: Iterable[int]) -> None:
        ordered, at = sorted(ends), 0
        while at < len(ordered):
            at = max(bisect_right(ordered, self._function_around(ordered[at] - 1)[1]), at + 1)
            self._sweep_to(ordered[at - 1] - 1)

    def _sweep_to(self, address: int) -> list[Call]:
        """The function around an address. With no unwind table, the next known start may be megabytes away."""
        start, stop = self._function_around(address)
        return self._sweep(start, stop if stop - address <= _LONGEST_REST else address + 1)

    def _sweep(self, start: int, until: int = 0) -> list[Call]:
        if start not in self._swept and (code := self._code_at(start)):
            body = code.data.slice(start - code.address, self._function_around(start)[1] - start, "a function")
            calls = self._swept[start] = self._tracker.sweep(body, start, until=until)
            self._calls.update({call.end: call for call in calls})
        return self._swept.get(start, [])

    def _through_thunks(self, address: int) -> int:
        """Where a call ends up after any PLT entry or range extension thunk."""
        if address not in self._thunks:
            self._thunks[address] = address
            if address not in self._names and (code := self._code_at(address)):
                rest = code.data.rest(address - code.address)
                if jump := self._tracker.thunk(rest.slice(0, min(rest.size, _LONGEST_THUNK), "a thunk"), address):
                    self._forwarding.add(jump.end)
                    self._thunks[address] = self._through_thunks(jump.callee)
            if self._thunks[address] in self._names:
                self._names[address] = self._names[self._thunks[address]]
        return self._thunks[address]

    def _follow(self) -> None:
        """Sweeps each function that is given a handle, until nothing new is learned."""
        wrappers = self._space.wrappers
        # Most calls are to a known function and name no wrapper, so they have nothing more to show.
        done = {
            end
            for end, callee, given in self._calls.values()
            if callee in self._names and given[0] not in wrappers and given[1] not in wrappers
        }
        while fresh := [call for call in [*self._calls.values()] if call.end not in done and self._take_up(call)]:
            done.update(call.end for call in fresh)
            for function in self._handles.keys() - self._swept.keys():
                self._sweep(function)

    def _take_up(self, call: Call) -> bool:
        """Whether the call has to do with a fat binary. If it has, what it shows is recorded."""
        wrappers = self._space.wrappers
        first, second = _constant(call.arguments[0]) or 0, _constant(call.arguments[1]) or 0
        if first in wrappers:
            self.registered.add(first)
            self._through_thunks(call.callee)
        elif second in wrappers and first and self._code_at(first):
            self._take_up_callback(call, first, second)
        elif call.callee in self._names:
            return False
        elif handles := self._wrappers(call.first):
            self._take_up_handle(call, handles)
        else:
            return False
        return True

    def _take_up_callback(self, call: Call, callback: int, wrapper: int) -> None:
        """Under -rdc, each object hands __cudaRegisterLinkedBinary_* a callback for the linked image's handle."""
        function = self._through_thunks(call.callee)
        self.link_functions[wrapper] = function
        self.registered.add(wrapper)
        level = {function}
        for _ in range(_DEEPEST_CALLBACK):
            calls = [call for start in level for call in self._sweep(start)]
            found = (_constant(call.first) or 0 for call in calls)
            if linked := [at for at in found if at in self._space.wrappers and self._space.wrappers[at].is_device_link]:
                wrapper = linked[0]
                break
            level = {call.callee for call in calls} - self._names.keys()
        self._handles.setdefault(self._through_thunks(callback), set()).add(wrapper)

    def _take_up_handle(self, call: Call, wrappers: set[int]) -> None:
        function = self._through_thunks(call.callee)
        if function in self._names:
            return
        _, _, third, fourth, fifth, _ = map(_constant, call.arguments)
        language = self._space.wrappers[min(wrappers)].language
        # Every registration names the symbol twice, except HIP's for a managed variable.
        if fourth and (third == fourth or (third and language == "hip")) and self._space.text_at(fourth):
            is_kernel = (fifth or 0) & _NO_THREAD_LIMIT == _NO_THREAD_LIMIT
            kind = "Function" if is_kernel else "Var" if third == fourth else "ManagedVar"
            self._names[function] = self._names[call.callee] = f"__{language}Register{kind}"
            self.inferred.add(function)
            return
        depth = self._depth.get(call.first.function, 0) + 1 if isinstance(call.first, Parameter) else 0
        if depth < _DEEPEST_CALLBACK:
            self._depth[function] = min(depth, self._depth.get(function, depth))
            self._handles.setdefault(function, set()).update(wrappers)

    def _wrappers(self, handle: Value) -> set[int]:
        if isinstance(handle, Parameter):
            return self._handles.get(handle.function, set())
        if isinstance(handle, Loaded):
            handle = self._tracker.globals.get(handle.address)
        if (
            isinstance(handle, Returned)
            and isinstance(handle.argument, int)
            and handle.argument in self._space.wrappers
        ):
            return {handle.argument}
        return set()

    def _wrapper(self, handle: Value) -> int | None:
        wrappers = self._wrappers(handle)
        return min(wrappers) if len({self._space.wrappers[at].scope for at in wrappers}) == 1 else None


def _constant(value: Value) -> int | None:
    return value if isinstance(value, int) and value != 0 else None
