"""The steps from input files to a `Build`. Start here to follow a check."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..base import log
from ..base.textio import label
from ..containers.format import InputFile
from ..host.lists import requested_needs
from ..inputs.commands import Commands
from ..inputs.contents import Contents, DeviceIR
from ..inputs.load import Job, load
from ..inputs.machines import Deployment, files_of
from ..inputs.outcomes import Diagnostic, Unchecked
from ..inputs.patterns import FilePatterns
from ..inputs.shares import Share, check_paths
from ..ir import llvm
from ..model import NestedPath
from ..options import Options
from . import coverage, linking
from .build import Build
from .by_design import without_designed_absences
from .by_products import with_by_products
from .host_of_module import HostOfModule
from .images import CompiledImage, DeviceImage, SimulatedImage
from .link_inputs import LinkInputs, sort_into_links
from .never_looked_up import without_unsearched
from .outcomes import outcomes
from .pairing import Paired, pair
from .requests import with_requested


class _Read(NamedTuple):
    contents: Contents
    builtins: Mapping[str, Contents]
    commands: Commands
    patterns: FilePatterns


def assemble(share: Share, deployment: Deployment, *, keep_data: bool = False) -> Build:
    """Reads the inputs, works out which images the programs have or will have, and gives each image its needs."""
    options, requested = share.options, requested_needs(share.options)
    read = _read(share, deployment, keep_data)
    contents = read.contents
    prelinked = tuple(CompiledImage.of(code) for code in contents.compiled if code.place.region == "prelink")
    paired = _pair_with_hosts(read, share)
    images, on_unsearched = (
        (paired.images, []) if keep_data else without_unsearched(paired.images, contents, share.paths)
    )
    images, on_indexes = _with_indexes(images, contents, deployment)
    images = with_by_products(images, prelinked, contents.hosts)
    judged = [image for image in images if options.policy or not image.product]
    images = with_requested(images, requested, judged, share.paths, contents.index_kinds)
    images, on_absences = without_designed_absences(images)

    diagnostics = [
        *outcomes(contents, read.builtins.values(), read.commands.read, images, deployment, options),
        *on_unsearched,
        *on_indexes,
        *paired.diagnostics,
        *on_absences,
        *_coverage(read, share, images, deployment),
    ]
    is_explained = any(isinstance(item, Unchecked) and not item.in_needs for item in diagnostics)
    if not is_explained and (requested or options.builtin or not share.is_partial):
        named = [] if share.is_partial else list(map(label, share.paths))
        diagnostics += coverage.nothing_found(contents, named, images, options, has_needs=bool(paired.without_image))
    return Build(
        contents=contents,
        every_image=images,
        prelinked=prelinked,
        without_image=paired.without_image,
        deployment=deployment,
        judged_sources=frozenset(image for image in images if image.product and options.policy),
        diagnostics=[d for d in diagnostics if not (isinstance(d, InputFile) and share.leaves_out(d.file))],
        files=_files(read, options),
    )


def _files(read: _Read, options: Options) -> tuple[str, ...]:
    lists = (os.fspath(path) for path in (*options.keep_file, *options.need_file, *files_of(options)))
    inputs = (file for contents in (read.contents, *read.builtins.values()) for file in contents.files)
    return *inputs, *read.commands.read, *lists


def _read(share: Share, deployment: Deployment, keep_data: bool) -> _Read:
    paths, options = share.paths, share.options
    check_paths(paths, options)
    llvm.choose(options.llvm_library, options.limits)
    patterns = FilePatterns(options.exclude, (*paths, *options.builtin))

    def excluded(file: NestedPath) -> str | None:
        return "another share has it" if share.leaves_out(file) else patterns.excludes(file)

    wants_every_image = keep_data or options.need or options.need_file or share.has_more_needs
    job = Job(deployment.gpus if deployment.has_machine and not wants_every_image else (), deployment.library_paths)
    commands = Commands(options, excluded)
    with log.step("reading the inputs"):
        contents = load(paths, options, excluded, job, keep_data=keep_data, more=commands.files)
    builtins = {os.fspath(path): load([path], options, patterns.excludes) for path in options.builtin}
    return _Read(contents, builtins, commands, patterns)


def _pair_with_hosts(read: _Read, share: Share) -> Paired:
    """Makes an image of each piece of compiled code and of each link of IR, with the needs of its host code."""
    contents, hosts = read.contents, HostOfModule(read.contents)
    builtins: list[DeviceIR] = [ir for library in read.builtins.values() for ir in library.ir]
    groups, on_groups = sort_into_links(contents, read.commands, hosts, share)
    links = {group: list(linking.images_of(group, hosts, builtins)) for group in groups if linking.can_link(group)}
    in_programs = LinkInputs((), [ir for ir in contents.ir if ir.place.linked_in])
    images: list[DeviceImage] = [image for made in links.values() for image in made]
    images += linking.images_of(in_programs, hosts, builtins)
    images += (CompiledImage.of(code) for code in contents.compiled if code.place.region != "prelink")
    paired = pair(images, links, contents, hosts)
    on_links = linking.diagnostics(groups, links, {file for image in images for file in image.inputs})
    return Paired(
        paired.images,
        [*linking.never_device_linked(groups, hosts), *paired.without_image],
        [*on_groups, *on_links, *paired.diagnostics],
    )


def _with_indexes(
    images: Sequence[DeviceImage], contents: Contents, deployment: Deployment
) -> tuple[Sequence[DeviceImage], Sequence[Diagnostic]]:
    loose = (image for image in images if not isinstance(image, SimulatedImage) and not image.has_host)
    if not contents.indexes and not any(contents.index_kinds.owns(image.inputs[0]) for image in loose):
        return images, ()
    from .indexed import with_indexes

    return with_indexes(images, contents, deployment)


def _coverage(read: _Read, share: Share, images: Sequence[DeviceImage], deployment: Deployment) -> Iterator[Diagnostic]:
    contents, options = read.contents, share.options
    yield from coverage.looked_up_by_string(contents, images)
    yield from coverage.only_variables(contents.hosts)
    yield from read.patterns.uses
    yield from (*read.commands.notes, *deployment.notes)
    yield from coverage.builtins(read.builtins)
    yield from coverage.unreadable(contents, deployment, options)
    yield from coverage.registrations(contents.hosts, images)
    yield from coverage.empty_folders(share.paths, contents, has_exclusions=bool(options.exclude or share.is_partial))
    yield from coverage.debug_files(contents.hosts)
    if images and not options.with_libraries:
        yield from coverage.libraries_left_out(contents)
    unread = (part.place.code for part in contents.unreadable if part.place.arch)
    yield from coverage.unmatched_archs({*(image.code for image in images), *unread}, deployment, options)
