"""The line of steps from input files to a `Build`."""

from __future__ import annotations

import os
from collections.abc import Sequence, Set

from ..base import log
from ..base.textio import PathLike
from ..errors import UsageError
from ..host.lists import requested_needs
from ..indexes.tensile import is_module
from ..inputs.commands import Commands
from ..inputs.load import load
from ..inputs.machines import Deployment, files_of
from ..inputs.outcomes import Diagnostic, Unchecked
from ..inputs.patterns import FilePatterns
from ..ir import llvm
from . import coverage, linking
from .build import Build
from .by_design import without_designed_absences
from .host_of_module import HostOfModule
from .images import CompiledImage, DeviceImage, SimulatedImage
from .lineage import with_needs_of_twins
from .link_inputs import LinkInputs, form_groups
from .outcomes import outcomes
from .pairing import pair
from .requests import with_requested


def assemble(
    paths: Sequence[PathLike], deployment: Deployment, *, keep_data: bool = False, elsewhere: Set[str] = frozenset()
) -> Build:
    """`elsewhere` has the real paths of files and folders that another run checks."""
    options = deployment.options
    if isinstance(paths, str | os.PathLike) or not (paths or options.link_command):
        raise UsageError("the inputs must be a list of one path or more, unless --link-command gives them")
    llvm.choose(options.llvm_library, options.limits)
    patterns = FilePatterns(options.exclude, (*paths, *options.builtin), elsewhere)
    requested, commands = requested_needs(options), Commands(options, patterns)
    with log.step("reading the inputs"):
        contents = load(paths, options, patterns, keep_data=keep_data, more=commands.files)
    builtins = {os.fspath(path): load([path], options, patterns) for path in options.builtin}
    libraries = [ir for library in builtins.values() for ir in library.ir]

    owners = HostOfModule(contents)
    groups, on_groups = form_groups(contents, commands, owners, options, {os.fspath(path) for path in paths})
    links = {group: list(linking.images_of(group, owners, libraries)) for group in groups if linking.can_link(group)}
    embedded = linking.images_of(LinkInputs((), [ir for ir in contents.ir if ir.place.linked_in]), owners, libraries)
    finished = (CompiledImage.of(code) for code in contents.finished if code.place.region != "prelink")
    paired = pair([*(i for own in links.values() for i in own), *embedded, *finished], links, contents, owners)

    def is_judged(image: DeviceImage) -> bool:
        return bool(options.policy or not image.product)

    prelinked = tuple(CompiledImage.of(code) for code in contents.finished if code.place.region == "prelink")
    own = paired.images if keep_data else coverage.without_runtimes(paired.images, contents, paths)
    on_indexes: list[Diagnostic] = []
    if contents.indexes or any(is_module(code.place.input.path) for code in contents.finished):
        from .indexed import with_indexes

        own, on_indexes = with_indexes(own, contents, deployment)
    every = list(with_needs_of_twins(own, prelinked))
    images, absent = without_designed_absences(with_requested(every, requested, list(filter(is_judged, every)), paths))
    unlinked = (host for group in filter(linking.skips_device_link, groups) for host in group.linked_hosts)
    without_image = (*((h, h.needs) for h in unlinked if h in owners.fat and h.needs), *paired.without_image)
    judged = {file for image in images for file in image.inputs}
    diagnostics: list[Diagnostic] = [
        *outcomes(contents, builtins.values(), commands.read, images, options),
        *on_indexes,
        *on_groups,
        *coverage.by_string(contents, images),
        *patterns.notes,
        *commands.notes,
        *deployment.notes,
        *coverage.builtins(builtins),
        *coverage.unreadable(contents, deployment),
        *(remark for group in groups for remark in linking.remarks_on(group, links.get(group, ()), judged)),
        *paired.diagnostics,
        *absent,
        *coverage.registrations(contents.hosts, images),
        *coverage.of_inputs(paths, contents, images, options, has_exclusions=bool(options.exclude or elsewhere)),
    ]
    may_be_empty = elsewhere and not (requested or options.builtin)
    if not may_be_empty and not any(isinstance(remark, Unchecked) and not remark.in_needs for remark in diagnostics):
        diagnostics += coverage.nothing_found(contents, images, options, has_needs=bool(without_image))

    selected = [image for image in images if deployment.selects(image.code)]
    lists = (os.fspath(path) for path in (*options.keep_file, *options.need_file, *files_of(options)))
    return Build(
        contents=contents,
        links=tuple(image for image in selected if isinstance(image, SimulatedImage) and is_judged(image)),
        sources=tuple(image for image in images if isinstance(image, SimulatedImage) and image.product),
        finished=tuple(image for image in selected if isinstance(image, CompiledImage)),
        unselected=tuple(image for image in images if not deployment.selects(image.code) and not image.product),
        prelinked=prelinked,
        without_image=without_image,
        deployment=deployment,
        diagnostics=tuple(diagnostics),
        files=(*contents.files, *(file for lib in builtins.values() for file in lib.files), *commands.read, *lists),
    ).on_its_machines()
