"""The reasons why a check is incomplete."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..containers.unpack import Unreadable
from ..errors import UsageError
from ..host.format import HostCode
from ..names import listing, plural
from ..options import Options, PathLike
from ..results import Image, Input
from ..targets import is_known, runs_on
from .contents import Contents
from .images import DeviceImage, FinishedImage
from .outcomes import Gap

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
    "it holds {} in ordinary data, such as {}, and the names that the host looks up there cannot be known. "
    "Name them with --need or --need-file, or leave the images out with --exclude"
)
_NOTHING_NEEDED = (
    "nothing to check: no host look-up was found. Pass the host's IR, object or executable too, "
    "or name the symbols with --need or --need-file"
)


def unreadable(parts: Iterable[Unreadable]) -> Iterator[Gap]:
    return (Gap(part.error.origin, part.error.cause, (part.place.file,)) for part in parts)


def no_device_code(contents: Contents) -> Gap:
    files = list(contents.files) or [item.path for item in contents.inputs]
    if loaded := _libraries_not_given(contents):
        return Gap(listing(files), _IN_LIBRARIES.format(listing(loaded, most=8)))
    return Gap(listing(files), _NO_DEVICE_CODE)


def _libraries_not_given(contents: Contents) -> list[str]:
    from . import libraries

    given = {name for host in contents.hosts for name in libraries.names_of(host)}
    return list(dict.fromkeys(name for host in contents.hosts for name in libraries.wanted(host) if name not in given))


def empty_folders(paths: Iterable[PathLike], contents: Contents, *, has_exclusions: bool) -> Iterator[Gap]:
    """A folder that was named and holds nothing of ours is more likely a wrong path than a clean build."""
    places = [*(code.place for code in contents.finished), *(part.place for part in contents.unreadable)]
    excluded = (item.path for item in contents.inputs if item.outcome == "excluded" and has_exclusions)
    met = {*contents.files, *contents.duplicates, *(place.file for place in places), *excluded}
    for path in [os.fspath(path) for path in paths]:
        inside = os.path.join(path, "")
        if os.path.isdir(path) and path not in met and not any(file.startswith(inside) for file in met):
            yield Gap(path, "this directory holds no IR, object, archive or fat binary", (path,))


def unmatched_archs(targets: Collection[tuple[str, bool]], options: Options) -> tuple[list[str], list[Gap]]:
    """Notes and gaps for each --arch that selects nothing. `targets` has each image's arch, and whether it is PTX."""
    unmatched = [a for a in options.arch if not any(runs_on(arch, a, is_ptx=is_ptx) for arch, is_ptx in targets)]
    found = ", ".join(sorted({arch or "no processor" for arch, _ in targets}))
    for arch in unmatched:
        if not is_known(arch):
            raise UsageError(f"--arch {arch}: no such processor is known, and the inputs have {found or 'no image'}")
    if not unmatched or not targets:
        return [], []
    message = f"no image for --arch {', '.join(unmatched)}; the inputs have {found}"
    if any(options.selects(arch, is_ptx=is_ptx) for arch, is_ptx in targets):
        return [message], []
    return [], [Gap("", message)]


def debug_files(hosts: Sequence[HostCode]) -> Iterator[Input | Gap]:
    programs = {host.layout: host for host in hosts if host.is_linked}
    for host in hosts:
        if host.is_debug_file and host.layout in programs:
            yield Input(host.place.file, "excluded", f"it is the debug file of {programs[host.layout].place.origin}")
        elif host.is_debug_file:
            message = "it is a file of debug symbols, with no contents; pass the program that it belongs to"
            yield Gap(str(host.place.origin), message, (host.place.file,))


def unregistered(host: HostCode, images: Sequence[FinishedImage]) -> Iterator[Gap]:
    """If an image has kernels and nothing seems to register them, the registration calls may have been missed."""
    unknown = [i for i in images if i.exports.kernels and not i.has_host and not host.fully_read & i.scopes]
    if count := sum(image.region != "data" for image in unknown):
        yield Gap(str(host.place.origin), _UNRECOVERED.format(plural(count, "image")), (host.place.file,))


def nothing_needed(images: Sequence[DeviceImage], results: Sequence[Image], options: Options) -> Iterator[Gap]:
    """An image that nothing was looked up in has not been checked, and must not pass as clean."""
    checked = {image.origin for image in results if any(need.source != "runtime" for need in image.needs or ())}
    requested = bool(checked) and bool(options.need or options.need_file)
    bare: list[DeviceImage] = []
    in_data: dict[str, list[DeviceImage]] = {}
    for image in images:
        if image.origin in checked or (checked and image.has_host) or requested:
            continue
        if image.region == "data":
            in_data.setdefault(image.places[0].file, []).append(image)
        elif not checked or not image.scopes:  # Beside checked ones, a fat binary may rightly register nothing.
            bare.append(image)
    for file, found in in_data.items():
        yield Gap(file, _IN_DATA.format(plural(len(found), "image"), found[0].origin), (file,))
    if bare:
        files = tuple(file for image in bare for file in image.inputs)
        hint = ". If nothing loads these, leave them out with --exclude" if checked else ""
        yield Gap(listing([image.origin for image in bare]), _NOTHING_NEEDED + hint, files)
