"""From a group of inputs to the images that its device links will make."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ..gpus.targets import CodeTarget, Gpu, select
from ..host.format import HostCode
from ..inputs.contents import DeviceIR
from ..inputs.outcomes import Diagnostic, Unchecked
from ..model import Need, NestedPath
from ..producers import producer_of
from .host_of_module import HostOfModule
from .images import SimulatedImage
from .link_inputs import LinkInputs
from .links import form_links


def _is_unbuilt(group: LinkInputs) -> bool:
    command = group.command
    return bool(command and ((command.missing and group.product) or (command.is_unbuilt and command.was_found)))


def can_link(group: LinkInputs) -> bool:
    return not _is_unbuilt(group) and not _skips_device_link(group)


def _skips_device_link(group: LinkInputs) -> bool:
    return bool(group.command and not (group.command.links_device_code or group.product or _is_unbuilt(group)))


def _wanted(group: LinkInputs) -> list[Gpu]:
    """The classic driver unbundles only the targets on its command line. The linker wrapper takes them all."""
    archs = group.command.archs if group.command and any(ir.place.driver == "bundler" for ir in group.ir) else ()
    return [Gpu.of(arch) for arch in archs if CodeTarget.of(arch).is_known]


def images_of(group: LinkInputs, host_of: HostOfModule, builtins: Sequence[DeviceIR]) -> Iterator[SimulatedImage]:
    targets: dict[str, list[str]] = {}
    for ir in (ir for ir in group.ir if ir in host_of.embedding):
        targets.setdefault(str(host_of.embedding[ir].place.origin), []).append(ir.arch or ir.triple)
    hosted = {ir for ir in group.ir if _has_stated_needs(ir, host_of)}
    formed, wanted = form_links(group.ir, builtins, group.is_lazy), _wanted(group)
    for link in (link for link in formed if not wanted or any(map(CodeTarget.of(link.arch).runs_on, wanted))):
        hosts = filter(None, map(host_of.embedding.get, (*link.taken, *link.left_out)))
        present = {str(host.place.origin) for host in hosts}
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


def _has_stated_needs(ir: DeviceIR, host_of: HostOfModule) -> bool:
    by_host = ir in host_of.of and producer_of(ir.place.language).host_object_lists_names
    return by_host or bool(ir.place.kernels or ir.place.variables)


def never_device_linked(groups: Sequence[LinkInputs], host_of: HostOfModule) -> list[tuple[HostCode, Sequence[Need]]]:
    """The fat objects that a link command takes as plain host objects, with the needs that will find no image."""
    hosts = (host for group in groups if _skips_device_link(group) for host in group.linked_hosts)
    return [(host, host.needs) for host in hosts if host in host_of.fat and host.needs]


def diagnostics(
    groups: Sequence[LinkInputs], links: Mapping[LinkInputs, Sequence[SimulatedImage]], judged: Collection[NestedPath]
) -> Iterator[Diagnostic]:
    """What keeps a link command from being simulated in full."""
    for command in (g.command for g in groups if g.command and g.command.is_its_output):
        yield from (Unchecked.of(command.origin, reason) for reason in command.missing)
    for group, command in ((g, g.command) for g in groups if g.command and not g.product):
        if _is_unbuilt(group):
            message = f"{command.output} is not built yet ({command.missing[0]}), so its link is not checked"
            files = tuple(host.place.input for host in group.hosts if host.needs and host.place.input not in judged)
            advice = "build it, or leave it out with --exclude"
            yield Unchecked(command.origin, f"{message}; {advice}", files) if files else message
            continue
        yield from (Unchecked.of(command.origin, reason) for reason in command.missing)
        for gpu in _wanted(group):
            if command.links_device_code and not select(links.get(group, ()), gpu):
                yield Unchecked(command.origin, f"it links for {gpu}, and no input has code for that")
