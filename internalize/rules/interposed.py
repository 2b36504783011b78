"""The dynamic linker binds one library's registration or launch to another file's copy of the function."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from ..base.names import demangle
from ..gpus.targets import select
from ..host.format import HostCode
from ..inputs.libraries import programs_among
from ..producers import producer_of
from ..programs.build import Build
from ..programs.images import CompiledImage
from .faults import Fault, FaultKind
from .rule import BuildCase, Rule

if TYPE_CHECKING:
    from ..host.elf.dynamic import Bindings

_MAY_TAKE_A_KERNEL = re.compile(r"\A(?!_Z)|[PR]F|PK?v")
"""A C function, or a C++ one whose name has a function pointer or `void *`."""
_LINKED_BINARY = "__cudaRegisterLinkedBinary_"


def _find(case: BuildCase) -> Iterator[Fault]:
    # The symbols are read again from the files, which only a program with two GPU libraries has a use for.
    hosts = [host for host in case.build.contents.hosts if host.dynamic and host.place.origin == host.place.input]
    if sum(bool(host.needs) for host in hosts) < 2:
        return
    from ..containers.objects.elf import Elf
    from ..host.elf.dynamic import Bindings
    from ..inputs.reopen import reopen

    bindings = cache(
        lambda host: Bindings(Elf(reopen(host.place.input, case.build.contents.systems, case.options.limits)))
    )
    yield from dict.fromkeys(
        fault for order in _load_orders(hosts, case.build) for fault in _in_process(order, case, bindings)
    )


def _fault(loser: HostCode, symbol: str, needed_by: str, cause: str, effect: str, fix: str) -> Fault:
    bind_locally = f"link {loser.place.input} with -Wl,-Bsymbolic, or keep the function out of its exports"
    return Fault(FaultKind.INTERPOSED, cause, (fix, bind_locally), symbol, needed_by, effect).in_file(loser.place)


def _load_orders(hosts: Sequence[HostCode], build: Build) -> Iterator[list[HostCode]]:
    """Each distinct order once, since an environment has many programs that load the same libraries."""
    orders: dict[tuple[HostCode, ...], None] = {}
    for program in programs_among(hosts):
        loaded = (library.host for search in build.contents.linker.searches(program) for library in search.found[:1])
        orders[tuple(host for host in dict.fromkeys((program, *loaded)) if host.needs)] = None
    return map(list, orders)


def _in_process(
    order: Sequence[HostCode], case: BuildCase, bindings: Callable[[HostCode], Bindings]
) -> Iterator[Fault]:
    for at, loser in enumerate(order[1:], 1):
        left = set(bindings(loser).preemptible)
        for winner in order[:at]:
            taken = left & bindings(winner).exported.keys()
            left -= taken
            if functions := sorted(name for name in taken if name.startswith(_LINKED_BINARY)):
                yield from _registrations(winner, loser, functions[0])
            if taken and all(
                producer_of(host.needs[0].language).may_link_runtime_statically for host in (winner, loser)
            ):
                yield from _other_runtime(winner, loser, taken, bindings)
            if taken and (gaps := _lacking(winner, loser, case)):
                for kernel, launcher in bindings(winner).launchers(taken, winner.handles, gaps).items():
                    yield from (_launch(winner, loser, kernel, launcher, target) for target in gaps[kernel])


def _registrations(winner: HostCode, loser: HostCode, function: str) -> Iterator[Fault]:
    """nvcc's device link registers its image once all its objects have called in, and this one calls elsewhere."""
    first, second = winner.place.input, loser.place.input
    cause = (
        f"one -rdc object is in both {first} and {second}, and both export its {function}. "
        f"The call in {second} binds to {first}, so the image of {second} is never registered"
    )
    fix = "device-link each -rdc object into one library only"
    effect = '"invalid device function" or "invalid device symbol" at its first use'
    served = {need.symbol for need in winner.needs}
    for need in loser.needs:
        if need.scope in loser.device_links and need.symbol not in served:
            yield _fault(loser, need.symbol, need.evidence, cause, effect, fix)


def _other_runtime(
    winner: HostCode, loser: HostCode, taken: set[str], bindings: Callable[[HostCode], Bindings]
) -> Iterator[Fault]:
    """A static CUDA runtime knows only the kernels of the file that it is linked into."""
    if not (bindings(winner).has_own_cuda_runtime or bindings(loser).has_own_cuda_runtime):
        return
    first, second, known = winner.place.input, loser.place.input, set(winner.handles.values())
    helpers = filter(_MAY_TAKE_A_KERNEL.search, taken)
    for kernel, helper in bindings(loser).handed_to(helpers, loser.handles).items():
        # A stub that both export binds to the winner too, and its runtime knows that one.
        is_shared = kernel in known and kernel in taken
        if not is_shared and bindings(winner).calls_cuda(helper):
            cause = (
                f"{first} and {second} each have their own CUDA runtime, and both export {demangle(helper)}. "
                f"The call in {second} binds to {first}, whose runtime does not know this kernel"
            )
            effect = '"invalid device function" from that call'
            yield _fault(loser, kernel, f"a call in {second}", cause, effect, "link both with -cudart shared")


def _lacking(winner: HostCode, loser: HostCode, case: BuildCase) -> dict[str, list[str]]:
    """For each kernel that both register, the GPUs on which only the loser's copy runs."""
    shared, deployment = set(winner.handles.values()) & set(loser.handles.values()), case.build.deployment
    if not shared:
        return {}
    ours, theirs = (_images_by_kernel(host, shared, case.build) for host in (loser, winner))
    lacking = {}
    for kernel, images in ours.items():
        gpus = {image.code.gpu for image in images if deployment.selects(image.code)}
        gpus = {gpu for gpu in deployment.gpus if select(images, gpu)} if deployment.has_machine else gpus
        if gaps := sorted(str(gpu) for gpu in gpus if not select(theirs.get(kernel, ()), gpu)):
            lacking[kernel] = gaps
    return lacking


def _images_by_kernel(host: HostCode, kernels: set[str], build: Build) -> dict[str, list[CompiledImage]]:
    found: dict[str, list[CompiledImage]] = {}
    for image in (image for program in build.programs if program.file == host.place.input for image in program.images):
        if isinstance(image, CompiledImage):
            for kernel in kernels.intersection(image.exports.kernels) | kernels.intersection(image.exports.local):
                found.setdefault(kernel, []).append(image)
    return found


def _launch(winner: HostCode, loser: HostCode, kernel: str, launcher: str, target: str) -> Fault:
    first, second = winner.place.input, loser.place.input
    cause = (
        f"{first} and {second} both export the weak symbol {demangle(launcher)}. "
        f"Its use in {second} binds to {first}, which has no code for {target}"
    )
    effect = '"no kernel image is available" or "invalid device function" from the launch'
    fault = _fault(loser, kernel, f"a launch in {second}", cause, effect, "build both for the same GPUs")
    return fault._replace(arch=target)


RULE = Rule(in_build=_find)
