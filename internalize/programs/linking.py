"""From a group of inputs to the images that its device links will make."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ..gpus.targets import CodeTarget, Gpu, select
from ..inputs.contents import DeviceIR
from ..inputs.outcomes import Diagnostic, Unchecked
from ..model import NestedPath
from .host_of_module import HostOfModule
from .images import SimulatedImage
from .link_inputs import LinkInputs
from .links import form_links


def _is_unbuilt(group: LinkInputs) -> bool:
    command = group.command
    return bool(command and ((command.missing and group.product) or (command.is_unbuilt and command.was_found)))


def can_link(group: LinkInputs) -> bool:
    return not _is_unbuilt(group) and not skips_device_link(group)


def skips_device_link(group: LinkInputs) -> bool:
    return bool(group.command and not (group.command.links_device_code or group.product or _is_unbuilt(group)))


def _wanted(group: LinkInputs) -> list[Gpu]:
    """The classic driver unbundles only the targets on its command line. The linker wrapper takes them all."""
    archs = group.command.archs if group.command and any(ir.place.driver == "bundler" for ir in group.ir) else ()
    return [Gpu.of(arch) for arch in archs if CodeTarget.of(arch).is_known]


def images_of(group: LinkInputs, owners: HostOfModule, builtins: Sequence[DeviceIR]) -> Iterator[SimulatedImage]:
    targets: dict[str, list[str]] = {}
    for ir in group.ir:
        if host := owners.embedding.get(ir):
            targets.setdefault(str(host.place.origin), []).append(ir.arch or ir.triple)
    listing = (ir for ir in group.ir if ir.place.kernels or ir.place.variables)
    hosted = {*listing, *(ir for ir in group.ir if ir in owners.of and ir.place.language != "sycl")}
    formed, wanted = form_links(group.ir, builtins, group.is_lazy), _wanted(group)
    for link in formed:
        if not wanted or any(map(CodeTarget.of(link.arch).runs_on, wanted)):
            hosts = (owners.embedding.get(ir) for ir in (*link.taken, *link.left_out))
            present = {str(host.place.origin) for host in hosts if host}
            absent = {origin: archs for origin, archs in targets.items() if origin not in present}
            link = replace(
                link,
                hosted=hosted,
                absent=absent,
                command=group.command,
                targets=formed,
                flag_is_unused=group.flag_is_unused,
            )
            yield SimulatedImage.of(link, group.product.scope if group.product else None)


def remarks_on(
    group: LinkInputs, images: Sequence[SimulatedImage], judged: Collection[NestedPath]
) -> Iterator[Diagnostic]:
    if (command := group.command) is None or group.product:
        return
    if _is_unbuilt(group):
        message = f"{command.output} is not built yet ({command.missing[0]}), so its link is not checked"
        files = tuple(host.place.input for host in group.hosts if host.needs and host.place.input not in judged)
        yield (
            Unchecked(command.origin, f"{message}; build it, or leave it out with --exclude", files)
            if files
            else message
        )
        return
    yield from (Unchecked.of(command.origin, reason) for reason in command.missing)
    for gpu in _wanted(group):
        if command.links_device_code and not select(images, gpu):
            yield Unchecked(command.origin, f"it links for {gpu}, and no input has code for that")
