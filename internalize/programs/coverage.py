"""The reasons why a check is incomplete."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set

from ..base.names import listing, plural
from ..base.textio import PathLike
from ..containers.format import InputFile
from ..containers.unpack import Unreadable
from ..errors import TooNewError
from ..facts.exemptions import Exempted, Exemption
from ..gpus.parse import unknown_gpu
from ..gpus.targets import CodeTarget, Gpu
from ..host.format import HostCode
from ..inputs import libraries
from ..inputs.contents import Contents
from ..inputs.indexes import IndexKinds
from ..inputs.machines import Deployment
from ..inputs.outcomes import Diagnostic, Unchecked
from ..model import LookupScope, Need, NestedPath
from ..options import Options
from .images import CompiledImage, DeviceImage, SimulatedImage
from .never_looked_up import as_a_tool

_NO_DEVICE_CODE = (
    "no device code found. Pass device bitcode or IR, a code object, cubin or PTX, or an object, "
    "archive, library or executable that embeds them. `internalize run -- COMMAND` finds the code that a job loads"
)
_IN_LIBRARIES = (
    "no device code found. Its kernels may be in the libraries that it loads ({}); --with-libraries checks those too"
)
_UNRECOVERED = (
    "the check is incomplete: no registration could be recovered for {}; pass the unstripped file or its objects"
)
_IN_DATA = (
    "it holds {} in its data, such as {}, and the names that the host looks up there cannot be known. "
    "Name them with --need or --need-file, or leave the images out with --exclude"
)
_NOTHING_NEEDED = (
    "nothing to check: no host look-up was found. Pass the host's IR, object or executable too, "
    "or name the symbols with --need or --need-file"
)


def _unreadable(part: Unreadable) -> Unchecked:
    return Unchecked(part.error.origin, part.error.cause, (part.place.input,))


def builtins(libraries: Mapping[str, Contents]) -> Iterator[Unchecked]:
    for path, library in libraries.items():
        yield from map(_unreadable, library.unreadable)
        if not library.ir and not library.unreadable:
            yield Unchecked.of(path, "--builtin takes a library of device bitcode")


def unreadable(contents: Contents, deployment: Deployment, options: Options) -> Iterator[Diagnostic]:
    spare = _objects_of_programs(contents.hosts) if contents.unreadable and not options.policy else set()
    dispatchers = {host.place.input for host in contents.hosts if host.is_dispatcher}
    for part in contents.unreadable:
        if part.place.region == "data" and part.place.input in dispatchers:
            yield Exempted(Exemption.DISPATCHER, str(part.place.input))
        elif isinstance(part.error, TooNewError) and spare.intersection(part.place.scopes):
            yield InputFile(part.place.input, "excluded", Exemption.TOO_NEW.reason)
        elif any(deployment.selects(CodeTarget.of(part.place.arch, format)) for format in _formats(deployment)):
            yield _unreadable(part)


def _objects_of_programs(hosts: Sequence[HostCode]) -> set[LookupScope]:
    """An object whose IR is too new to read gives way to a finished program that looks up all of its names."""
    objects = [host for host in hosts if host.needs and not host.is_linked and not host.problems]
    programs = [{need.symbol for need in host.needs} for host in hosts if host.is_linked and objects]
    return {host.scope for host in objects if any(names.issuperset(n.symbol for n in host.needs) for names in programs)}


def _formats(deployment: Deployment) -> tuple[str, ...]:
    """What an unreadable image may be. If it is PTX, a later GPU of a real machine would load it."""
    return ("", "ptx") if deployment.has_machine else ("",)


def registrations(hosts: Sequence[HostCode], images: Sequence[DeviceImage]) -> Iterator[Diagnostic]:
    """If an image has kernels and nothing seems to register them, the registration calls may have been missed."""
    by_scope: dict[LookupScope, list[CompiledImage]] = {}
    for image in (image for image in images if isinstance(image, CompiledImage)):
        for scope in image.scopes:
            by_scope.setdefault(scope, []).append(image)
    for host in hosts:
        origin, inside = str(host.place.origin), by_scope.get(host.scope, [])
        unknown = [i for i in inside if i.exports.kernels and not i.has_host and not host.fully_read & i.scopes]
        if host.is_dispatcher:
            yield Exempted(Exemption.DISPATCHER, origin)
        elif not host.problems and (count := sum(image.region != "data" for image in unknown)):
            yield Unchecked(origin, _UNRECOVERED.format(plural(count, "image")), (host.place.input,), in_needs=True)
        elif host.unpaired and len({image.places[0].scopes for image in inside}) > 1:
            yield (
                f"{origin}: {plural(host.unpaired, 'registration')} could not be tied to one fat "
                "binary, so any image of the same target may resolve them"
            )


def libraries_left_out(contents: Contents) -> Iterator[str]:
    if found := contents.linker.left_out(contents.hosts):
        yield f"the device code in {listing(found)} is loaded too, and was not checked; --with-libraries checks it"


def looked_up_by_string(contents: Contents, images: Sequence[DeviceImage]) -> Iterator[Diagnostic]:
    """A note on the host files that look names up with strings of their own, which a check cannot follow."""
    if searching := [host for host in contents.hosts if host.by_string and not (host.is_dispatcher or as_a_tool(host))]:
        files = listing(list(dict.fromkeys(str(host.place.input) for host in searching)))
        functions = listing(sorted({name for host in searching for name in host.by_string}))
        but = ", except in the indexes" if any(image.is_indexed and image.has_host for image in images) else ""
        yield f"names are also looked up by string in {files}, with {functions}, and those were not checked{but}"


def only_variables(hosts: Sequence[HostCode]) -> Iterator[str]:
    linked = (host for host in hosts if host.is_linked and host.needs and not (host.problems or host.is_dispatcher))
    if bare := [str(host.place.input) for host in linked if all(need.kind == "variable" for need in host.needs)]:
        yield f"no kernel was checked in {listing(bare)}, which registers only variables"


def nothing_found(
    contents: Contents, named: Sequence[str], images: Sequence[DeviceImage], options: Options, *, has_needs: bool
) -> list[Unchecked]:
    if not images and not has_needs:
        files = listing(list(named or contents.files) or [str(item.file) for item in contents.inputs])
        wanted = (name for host in contents.hosts for name in libraries.wanted(host))
        loaded = [*contents.linker.left_out(contents.hosts), *contents.linker.not_found(contents.hosts)]
        if compiler := next((name for name in wanted if re.match(r"lib(?:nv|hip)rtc", name)), None):
            return [
                Unchecked(
                    files, f"no device code found. It loads {compiler}, and so may compile its kernels as it runs"
                )
            ]
        return [Unchecked(files, _IN_LIBRARIES.format(listing(loaded, most=8)) if loaded else _NO_DEVICE_CODE)]
    if options.builtin and not any(isinstance(image, SimulatedImage) and image.link.builtins for image in images):
        return [Unchecked("", "no device IR among the inputs has the target of the --builtin libraries")]
    return []


def empty_folders(paths: Iterable[PathLike], contents: Contents, *, has_exclusions: bool) -> Iterator[Unchecked]:
    """A folder that was named and holds nothing of ours is more likely a wrong path than a clean build."""
    places = [*(code.place for code in contents.compiled), *(part.place for part in contents.unreadable)]
    excluded = (item.file.file for item in contents.inputs if item.outcome == "excluded" and has_exclusions)
    met = {*contents.files, *contents.duplicates, *(place.input.file for place in places), *excluded}
    for path in [os.fspath(path) for path in paths]:
        inside = os.path.join(path, "")
        if os.path.isdir(path) and path not in met and not any(file.startswith(inside) for file in met):
            yield Unchecked.of(path, "this directory holds no IR, object, archive or fat binary")


def unmatched_archs(targets: Collection[CodeTarget], deployment: Deployment, options: Options) -> Iterator[Diagnostic]:
    """For each --arch that selects nothing. A name that neither the table nor the inputs have is a usage error."""
    unmatched = [arch for arch in options.arch if not any(code.runs_on(Gpu.of(arch).device) for code in targets)]
    found = ", ".join(sorted({str(code) or "no processor" for code in targets}))
    for flag, names in (("--arch", unmatched), ("--require-arch", options.require_arch)):
        for gpu in map(Gpu.of, names):
            if not CodeTarget(gpu.processor).is_known and not any(code.processor == gpu.processor for code in targets):
                raise unknown_gpu(flag, str(gpu), found)
    if unmatched and targets:
        message = f"no image for --arch {', '.join(unmatched)}; the inputs have {found}"
        yield message if any(map(deployment.arch_selects, targets)) else Unchecked("", message)


def debug_files(hosts: Sequence[HostCode]) -> Iterator[Diagnostic]:
    programs = {host.layout: host.place.origin for host in hosts if host.is_linked}
    for host in hosts:
        if host.is_debug_file and host.layout in programs:
            yield InputFile(host.place.input, "excluded", f"it is the debug file of {programs[host.layout]}")
        elif host.is_debug_file:
            message = "it is a file of debug symbols, with no contents; pass the program that it belongs to"
            yield Unchecked(str(host.place.origin), message, (host.place.input,))


def _searched_together(image: DeviceImage, kinds: IndexKinds) -> object:
    """Some loaders search all the files of their library for each name."""
    return image.places[0].scopes[-1] if image.is_indexed and kinds.owns(image.inputs[0]) else image.inputs


def _has_requests(image: DeviceImage) -> bool:
    return any(need.source == "option" for need in image.needs)


def nothing_needed(
    needs: Mapping[DeviceImage, Sequence[Need]], unchecked: Set[NestedPath], contents: Contents
) -> Iterator[Diagnostic]:
    """An image that nothing was looked up in has not been checked, and must not pass as clean."""
    checked = {image for image in needs if any(need.source != "runtime" for need in needs[image])}
    # A name that was asked for in one image of a file shows that the user knows what that file is for.
    requested = {_searched_together(image, contents.index_kinds) for image in filter(_has_requests, needs)}
    unchecked = unchecked | {host.place.input for host in contents.hosts if host.is_dispatcher}
    idle = (i for i in needs if i not in checked and not (checked and i.has_host) and unchecked.isdisjoint(i.inputs))
    left = [image for image in idle if _searched_together(image, contents.index_kinds) not in requested]
    yield from _in_data([image for image in left if image.region == "data"])
    hosts = {host.scope for host in contents.hosts} if checked else set()
    yield from _with_no_lookups([image for image in left if image.region != "data"], hosts)


def _in_data(images: Iterable[DeviceImage]) -> Iterator[Unchecked]:
    by_file: dict[NestedPath, list[DeviceImage]] = {}
    for image in images:
        by_file.setdefault(image.inputs[0], []).append(image)
    for file, found in by_file.items():
        yield Unchecked.of(file, _IN_DATA.format(plural(len(found), "image"), found[0].origin))


def _with_no_lookups(images: Sequence[DeviceImage], hosts: Set[LookupScope]) -> Iterator[Diagnostic]:
    """`hosts` is empty if nothing at all was checked."""
    yield from (Exempted(Exemption.NOTHING_REGISTERED, i.origin) for i in images if not hosts.isdisjoint(i.scopes))
    if bare := [image for image in images if hosts.isdisjoint(image.scopes)]:
        files = tuple(file for image in bare for file in image.inputs)
        hint = ". If nothing loads these, leave them out with --exclude" if hosts else ""
        yield Unchecked(listing([image.origin for image in bare]), _NOTHING_NEEDED + hint, files)
