"""The reasons why a check is incomplete."""

from __future__ import annotations

import os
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
from ..indexes.tensile import is_module
from ..inputs.contents import Contents
from ..inputs.machines import Deployment
from ..inputs.outcomes import Diagnostic, Unchecked
from ..model import LookupScope, NestedPath
from ..options import Options
from ..results import Image
from .images import CompiledImage, DeviceImage, SimulatedImage
from .lineage import is_older

_NO_DEVICE_CODE = (
    "no device code found. Pass device bitcode or IR, a code object, cubin or PTX, or an object, "
    "archive, library or executable that embeds them"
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


def _gap(part: Unreadable) -> Unchecked:
    return Unchecked(part.error.origin, part.error.cause, (part.place.input,))


def builtins(libraries: Mapping[str, Contents]) -> Iterator[Unchecked]:
    for path, library in libraries.items():
        yield from map(_gap, library.unreadable)
        if not library.ir and not library.unreadable:
            yield Unchecked.of(path, "--builtin takes a library of device bitcode")


def unreadable(contents: Contents, deployment: Deployment) -> Iterator[Diagnostic]:
    """An object that cannot be read is no gap if its finished program is checked in its place."""
    programs = [
        (h, {n.symbol for n in h.needs}) for h in contents.hosts if h.is_linked and not deployment.options.policy
    ]
    spare = {
        host.scope
        for host in contents.hosts
        if host.needs and not host.is_linked and not host.problems
        if any(
            names.issuperset(n.symbol for n in host.needs) and not is_older(p.place, host.place)
            for p, names in programs
        )
    }
    for part in contents.unreadable:
        if isinstance(part.error, TooNewError) and spare.intersection(part.place.scopes):
            yield InputFile(part.place.input, "excluded", Exemption.TOO_NEW.reason)
        elif any(deployment.selects(CodeTarget.of(part.place.arch, format)) for format in _formats(deployment)):
            yield _gap(part)


def _formats(deployment: Deployment) -> tuple[str, ...]:
    """What an unreadable image may be. If it is PTX, a later GPU of a real machine would load it."""
    return ("", "ptx") if deployment.is_real else ("",)


def registrations(hosts: Sequence[HostCode], images: Sequence[DeviceImage]) -> Iterator[Diagnostic]:
    """If an image has kernels and nothing seems to register them, the registration calls may have been missed."""
    by_scope: dict[LookupScope, list[CompiledImage]] = {}
    for image in (image for image in images if isinstance(image, CompiledImage)):
        for scope in image.scopes:
            by_scope.setdefault(scope, []).append(image)
    for host in hosts:
        origin, own = str(host.place.origin), by_scope.get(host.scope, [])
        unknown = [i for i in own if i.exports.kernels and not i.has_host and not host.fully_read & i.scopes]
        if not host.problems and (count := sum(image.region != "data" for image in unknown)):
            yield Unchecked(origin, _UNRECOVERED.format(plural(count, "image")), (host.place.input,), in_needs=True)
        elif host.unpaired and len({image.places[0].scopes for image in own}) > 1:
            yield (
                f"{origin}: {plural(host.unpaired, 'registration')} could not be tied to one fat "
                "binary, so any image of the same target may resolve them"
            )


def of_inputs(
    paths: Sequence[PathLike],
    contents: Contents,
    images: Sequence[DeviceImage],
    options: Options,
    *,
    has_exclusions: bool,
) -> Iterator[Diagnostic]:
    yield from _empty_folders(paths, contents, has_exclusions=has_exclusions)
    yield from _debug_files(contents.hosts)
    if images and not options.with_libraries and any(host.dynamic for host in contents.hosts):
        from ..inputs import libraries

        if found := list(libraries.left_out(contents.hosts)):
            yield f"the device code in {listing(found)} is loaded too, and was not checked; --with-libraries checks it"
    unread = (CodeTarget.of(part.place.arch) for part in contents.unreadable if part.place.arch)
    yield from unmatched_archs({*(image.code for image in images), *unread}, options)


def without_runtimes(
    images: Sequence[DeviceImage], contents: Contents, paths: Sequence[PathLike]
) -> Sequence[DeviceImage]:
    """A package may hold a copy of a runtime, which keeps kernels of its own in its data."""
    named = {os.fspath(path) for path in paths}
    files = {host.place.input for host in contents.hosts if _is_runtime(host) and str(host.place.input) not in named}
    return [image for image in images if image.region != "data" or image.inputs[0] not in files] if files else images


def _is_runtime(host: HostCode) -> bool:
    return bool(host.dynamic and not host.needs and Exemption.RUNTIME_LIBRARY.covers(host.dynamic.soname))


def by_string(contents: Contents, images: Sequence[DeviceImage]) -> Iterator[Diagnostic]:
    """What a pass leaves out, where the rest of the report would not show it."""
    with_images = {image.inputs[0] for image in images}
    searching = []
    for host in contents.hosts:
        if _is_runtime(host) and host.place.input not in with_images:
            yield InputFile(host.place.input, "excluded", Exemption.RUNTIME_LIBRARY.reason)
        elif host.by_string:
            searching.append(host)
    if searching:
        files = listing(list(dict.fromkeys(str(host.place.input) for host in searching)))
        functions = listing(sorted({name for host in searching for name in host.by_string}))
        but = ", except in the indexes" * any(image.is_indexed and image.has_host for image in images)
        yield f"names are also looked up by string in {files}, with {functions}, and those were not checked{but}"
    linked = (host for host in contents.hosts if host.is_linked and host.needs and not host.problems)
    if bare := [str(host.place.input) for host in linked if all(need.kind == "variable" for need in host.needs)]:
        yield f"no kernel was checked in {listing(bare)}, which registers only variables"


def nothing_found(
    contents: Contents, images: Sequence[DeviceImage], options: Options, *, has_needs: bool
) -> list[Unchecked]:
    if not images and not has_needs:
        from ..inputs import libraries

        files = listing(list(contents.files) or [str(item.file) for item in contents.inputs])
        given = {name for host in contents.hosts for name in libraries.names_of(host)}
        names = (name for host in contents.hosts for name in libraries.wanted(host) if name not in given)
        loaded = dict.fromkeys(name for name in names if not Exemption.RUNTIME_LIBRARY.covers(name))
        return [Unchecked(files, _IN_LIBRARIES.format(listing(list(loaded), most=8)) if loaded else _NO_DEVICE_CODE)]
    if options.builtin and not any(isinstance(image, SimulatedImage) and image.link.builtins for image in images):
        return [Unchecked("", "no device IR among the inputs has the target of the --builtin libraries")]
    return []


def _empty_folders(paths: Iterable[PathLike], contents: Contents, *, has_exclusions: bool) -> Iterator[Unchecked]:
    """A folder that was named and holds nothing of ours is more likely a wrong path than a clean build."""
    places = [*(code.place for code in contents.finished), *(part.place for part in contents.unreadable)]
    excluded = (item.file.file for item in contents.inputs if item.outcome == "excluded" and has_exclusions)
    met = {*contents.files, *contents.duplicates, *(place.input.file for place in places), *excluded}
    for path in [os.fspath(path) for path in paths]:
        inside = os.path.join(path, "")
        if os.path.isdir(path) and path not in met and not any(file.startswith(inside) for file in met):
            yield Unchecked.of(path, "this directory holds no IR, object, archive or fat binary")


def unmatched_archs(targets: Collection[CodeTarget], options: Options) -> Iterator[Diagnostic]:
    """For each --arch that selects nothing. A name that neither the table nor the inputs have is a usage error."""
    unmatched = [arch for arch in options.arch if not any(code.runs_on(Gpu.of(arch).device) for code in targets)]
    found = ", ".join(sorted({str(code) or "no processor" for code in targets}))
    for flag, names in (("--arch", unmatched), ("--require-arch", options.require_arch)):
        for gpu in map(Gpu.of, names):
            if not CodeTarget(gpu.processor).is_known and not any(code.processor == gpu.processor for code in targets):
                raise unknown_gpu(flag, str(gpu), found)
    if unmatched and targets:
        message = f"no image for --arch {', '.join(unmatched)}; the inputs have {found}"
        yield message if any(map(options.selects, targets)) else Unchecked("", message)


def _debug_files(hosts: Sequence[HostCode]) -> Iterator[Diagnostic]:
    programs = {host.layout: host.place.origin for host in hosts if host.is_linked}
    for host in hosts:
        if host.is_debug_file and host.layout in programs:
            yield InputFile(host.place.input, "excluded", f"it is the debug file of {programs[host.layout]}")
        elif host.is_debug_file:
            message = "it is a file of debug symbols, with no contents; pass the program that it belongs to"
            yield Unchecked(str(host.place.origin), message, (host.place.input,))


def _unit(image: DeviceImage) -> object:
    """Tensile searches all the files of a library for each name."""
    is_searched = image.is_indexed and is_module(image.inputs[0].path)
    return image.places[0].scopes[-1] if is_searched else image.inputs


def nothing_needed(
    images: Sequence[DeviceImage], results: Sequence[Image], hosts: Set[LookupScope]
) -> Iterator[Diagnostic]:
    """An image that nothing was looked up in has not been checked, and must not pass as clean."""
    checked = {image.origin for image in results if any(need.source != "runtime" for need in image.needs or ())}
    # A name that was asked for in one image of a file shows that the user knows what that file is for.
    asked = (image for image in images if any(need.source == "option" for need in image.needs))
    requested = set(map(_unit, asked))
    bare: list[DeviceImage] = []
    in_data: dict[NestedPath, list[DeviceImage]] = {}
    for image in images:
        if image.origin in checked or (checked and image.has_host) or _unit(image) in requested:
            continue
        if image.region == "data":
            in_data.setdefault(image.inputs[0], []).append(image)
        elif not checked or hosts.isdisjoint(image.scopes):
            bare.append(image)
        else:
            yield Exempted(Exemption.NOTHING_REGISTERED, image.origin)
    for file, found in in_data.items():
        yield Unchecked(str(file), _IN_DATA.format(plural(len(found), "image"), found[0].origin), (file,))
    if bare:
        files = tuple(file for image in bare for file in image.inputs)
        hint = ". If nothing loads these, leave them out with --exclude" if checked else ""
        yield Unchecked(listing([image.origin for image in bare]), _NOTHING_NEEDED + hint, files)
