"""The dynamic linker binds one library's registration or launch to another file's copy of the function."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from ..base.names import demangle
from ..gpus.targets import CodeTarget, select
from ..host.format import HostCode
from ..programs.build import Build
from ..programs.images import CompiledImage
from ..results import Finding
from .rule import BuildCase, Rule, in_file

if TYPE_CHECKING:
    from ..host.elf.dynamic import Bindings

_LINKED_BINARY = "__cudaRegisterLinkedBinary_"
_BIND_LOCALLY = "link {} with -Wl,-Bsymbolic, or keep the function out of its exports"


def _find(case: BuildCase) -> Iterator[Finding]:
    # The symbols are read again from the files, which only a program with two GPU libraries has a use for.
    hosts = [host for host in case.build.contents.hosts if host.dynamic and not host.place.origin.parts]
    if sum(bool(host.needs) for host in hosts) < 2:
        return
    from ..containers.objects.elf import Elf
    from ..containers.reader import map_file
    from ..host.elf.dynamic import Bindings

    bindings = cache(lambda host: Bindings(Elf(map_file(host.place.input.file))))
    found = (f for order in _load_orders(hosts) for f in _in_process(order, case, bindings))
    yield from dict.fromkeys(found)


def _load_orders(hosts: Sequence[HostCode]) -> Iterator[list[HostCode]]:
    from ..inputs import libraries

    by_name = {name: host for host in reversed(hosts) for name in libraries.names_of(host)}
    loaded = {by_name.get(name) for host in hosts for name in libraries.wanted(host)}
    for root in hosts:
        if root not in loaded:
            order = libraries.load_order(root, lambda name, _: by_name.get(name))
            yield [host for host in order if host.needs and os.path.isfile(host.place.input.file)]


def _in_process(
    order: Sequence[HostCode], case: BuildCase, bindings: Callable[[HostCode], Bindings]
) -> Iterator[Finding]:
    for at, loser in enumerate(order[1:], 1):
        left = set(bindings(loser).preemptible)
        for winner in order[:at]:
            taken = left & bindings(winner).exported.keys()
            left -= taken
            if functions := sorted(name for name in taken if name.startswith(_LINKED_BINARY)):
                yield from _registrations(winner, loser, functions[0])
            if taken and all(any(need.language == "cuda" for need in host.needs) for host in (winner, loser)):
                yield from _other_runtime(winner, loser, taken, bindings)
            if taken and (gaps := _lacking(winner, loser, case)):
                for kernel, launcher in bindings(winner).launchers(taken, winner.handles, gaps).items():
                    yield from (_launch(winner, loser, kernel, launcher, target) for target in gaps[kernel])


def _registrations(winner: HostCode, loser: HostCode, function: str) -> Iterator[Finding]:
    """nvcc's device link registers its image once all its objects have called in, and this one calls elsewhere."""
    first, second = winner.place.input.file, loser.place.input.file
    cause = (
        f"one -rdc object is in both {first} and {second}, and both export its {function}. "
        f"The call in {second} binds to {first}, so the image of {second} is never registered"
    )
    fix = f"device-link each -rdc object into one library only, or {_BIND_LOCALLY.format(second)}"
    effect = '"invalid device function" or "invalid device symbol" at its first use'
    served = {need.symbol for need in winner.needs}
    for need in loser.needs:
        if need.scope in loser.device_links and need.symbol not in served:
            yield in_file(
                Finding("interposed", "error", need.symbol, "", need.evidence, cause, effect, fix), loser.place
            )


def _other_runtime(
    winner: HostCode, loser: HostCode, taken: set[str], bindings: Callable[[HostCode], Bindings]
) -> Iterator[Finding]:
    """A static CUDA runtime knows only the kernels of the file that it is linked into."""
    if not (bindings(winner).has_own_cuda_runtime or bindings(loser).has_own_cuda_runtime):
        return
    first, second, known = winner.place.input.file, loser.place.input.file, set(winner.handles.values())
    for kernel, helper in bindings(loser).handed_to(taken, loser.handles).items():
        # A stub that both export binds to the winner too, and its runtime knows that one.
        is_shared = kernel in known and kernel in taken
        if not is_shared and bindings(winner).calls_cuda(helper):
            cause = (
                f"{first} and {second} each have their own CUDA runtime, and both export {demangle(helper)}. "
                f"The call in {second} binds to {first}, whose runtime does not know this kernel"
            )
            fix = f"link both with -cudart shared, or {_BIND_LOCALLY.format(second)}"
            effect = '"invalid device function" from that call'
            finding = Finding("interposed", "error", kernel, "", f"a call in {second}", cause, effect, fix)
            yield in_file(finding, loser.place)


def _lacking(winner: HostCode, loser: HostCode, case: BuildCase) -> dict[str, list[str]]:
    """For each kernel that both register, the targets on which only the loser's copy runs."""
    shared = set(winner.handles.values()) & set(loser.handles.values())
    ours, theirs = (_images_by_kernel(host, shared, case.build) for host in (loser, winner))
    lacking = {}
    for kernel, images in ours.items():
        targets = sorted({image.arch for image in images if case.deployment.selects(image.code)})
        if gaps := [target for target in targets if not select(theirs.get(kernel, ()), CodeTarget.of(target).gpu)]:
            lacking[kernel] = gaps
    return lacking


def _images_by_kernel(host: HostCode, kernels: set[str], build: Build) -> dict[str, list[CompiledImage]]:
    found: dict[str, list[CompiledImage]] = {}
    for image in build.all_images:
        if isinstance(image, CompiledImage) and host.scope in image.scopes:
            for kernel in kernels.intersection(image.exports.kernels) | kernels.intersection(image.exports.local):
                found.setdefault(kernel, []).append(image)
    return found


def _launch(winner: HostCode, loser: HostCode, kernel: str, launcher: str, target: str) -> Finding:
    first, second = winner.place.input.file, loser.place.input.file
    cause = (
        f"{first} and {second} both export the weak symbol {demangle(launcher)}. "
        f"Its use in {second} binds to {first}, which has no code for {target}"
    )
    fix = f"build both for the same GPUs, or {_BIND_LOCALLY.format(second)}"
    effect = '"no kernel image is available" or "invalid device function" from the launch'
    finding = Finding("interposed", "error", kernel, target, f"a launch in {second}", cause, effect, fix)
    return in_file(finding, loser.place)


RULE = Rule(
    summaries={"interposed": "The dynamic linker binds one library's registration or launch to another's."},
    title="{} is interposed by another library",
    in_build=_find,
)
