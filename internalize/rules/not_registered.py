"""The host launches a kernel that it never registers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..base.names import demangle, listing
from ..host.format import HostCode, Launch
from ..programs.images import CompiledImage, DeviceImage
from .faults import Fault, FaultKind
from .rule import BuildCase, Rule

_EMPTY_STUB = "its launch stub is empty and is never registered"
_FOR_GUARD = (
    "make the launch visible to every device pass: move the #if on __CUDA_ARCH__ into the kernel's body, "
    "or instantiate the kernel explicitly outside it"
)


def _cause_and_fix(launch: Launch, host: HostCode, images: Sequence[DeviceImage]) -> tuple[str, str]:
    if not launch.by_nvcc:
        return (
            "it has a launch stub that is never registered: its file was compiled with no device code",
            "compile that file for the GPU too, without --offload-host-only or --cuda-host-only",
        )
    registered = set(host.handles.values())
    if launch.name in registered:
        return (
            "it is registered, but the launch goes through a second stub that is not: nvcc makes one "
            "when the declarations of a template kernel differ in const on a parameter",
            "write the parameters the same way, const included, in every declaration and in the definition",
        )
    cause = f"{_EMPTY_STUB}: nvcc takes the stubs from its last device pass, which did not instantiate the kernel"
    if targets := sorted({i.target for i in images if launch.name in {*i.definitions(), *i.other_names()}}):
        return f"{cause}, though there is code for it on {listing(targets, most=8)}", _FOR_GUARD
    kernels = {name for image in images if isinstance(image, CompiledImage) for name in image.exports.kernels}
    if spare := sorted(map(demangle, kernels - registered)):
        cause += f". The stub may have been inlined here; {listing(spare)} has code and no registration"
    return cause, f"{_FOR_GUARD}; or, if its declarations differ in const on a parameter, make them the same"


def _find(case: BuildCase) -> Iterator[Fault]:
    effect = '"invalid device function" from the launch, on every GPU'
    for host in case.build.contents.hosts:
        images = [image for image in case.build.all_images if host.scope in image.scopes] if host.unregistered else []
        for launch in host.unregistered:
            cause, fix = _cause_and_fix(launch, host, images)
            needed_by = f"a launch in {host.place.origin}"
            yield Fault(FaultKind.NOT_REGISTERED, cause, (fix,), launch.name, needed_by, effect).in_file(host.place)


RULE = Rule(in_build=_find)
