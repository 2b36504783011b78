"""Whether a finished program was made from a file, so that it can be checked in that file's place."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from ..containers.format import ContainerContext
from ..gpus.targets import CodeTarget
from ..gpus.triples import family
from ..host.conventions import KERNEL_ENVIRONMENT
from ..host.format import HostCode
from ..inputs.contents import Contents, DeviceIR
from .host_of_module import HostOfModule
from .images import CompiledImage, DeviceImage

_UNIT_ID, _INIT = "__hip_cuid_", "__kmpc_target_init"


def is_older(program: ContainerContext, part: ContainerContext) -> bool:
    """A checkout or a copy writes files in any order, but close together. A zip file keeps only even seconds."""
    return bool(program.modified) and part.modified - program.modified > (2 if part.is_packaged else 1)


class _FinishedProgram:
    def __init__(self, program: HostCode, contents: Contents) -> None:
        self._program = program
        self._images = [code.exports for code in contents.finished if program.scope in code.place.scopes]
        self._units = {name for image in self._images for name in image.variables if name.startswith(_UNIT_ID)}

    def shows_no_flag(self, modules: Sequence[DeviceIR]) -> bool:
        """The program has kept a variable that nothing uses, or a kernel's environment with the runtime inlined."""
        outlines = [module.unit.outline for module in modules]
        if any(outline.partial for outline in outlines):
            return False
        unused = {name for m in outlines for name in m.symbols} - {n for m in outlines for n in m.users if m.users[n]}
        has_runtime = any(_INIT in m.symbols and m.symbols[_INIT].defined for m in outlines)
        return any(
            not unused.isdisjoint(image.variables)
            or (
                not has_runtime
                and _INIT not in image.local
                and any(k + KERNEL_ENVIRONMENT in image.variables for k in image.kernels)
            )
            for image in self._images
            if family(image.triple) == "amdgpu"
        )

    def doubt(self, host: HostCode | None, modules: Sequence[DeviceIR]) -> str | None:
        """Why the program cannot have been made from an object as it now is."""
        places = [host.place] if host else [module.place for module in modules]
        if any(is_older(self._program.place, place) for place in places):
            return "is newer than"
        for module in modules:
            symbols, code = module.unit.outline.symbols, module.code
            units = {name for name in symbols if name.startswith(_UNIT_ID) and symbols[name].defined}
            if units and self._units and not units & self._units:
                return "is from another compilation than"
            # The object is what defines the names that it registers.
            absent = (
                [n for n in host.needs if n.symbol not in symbols and not n.role and n.language == "hip"]
                if host
                else []
            )
            images = (i for i in self._images if absent and code == CodeTarget.of(i.arch))
            if len(modules) == len({m.arch for m in modules}) and any(i.resolves(n) for i in images for n in absent):
                return "lacks names that are in"
        return None


class Lineage:
    """For the objects of one run. `doubts` has a note for each that could not give way."""

    def __init__(self, contents: Contents, owners: HostOfModule) -> None:
        self._lineage = cache(lambda program: _FinishedProgram(program, contents))
        self._stated = owners.stated
        self._modules: dict[HostCode | DeviceIR, list[DeviceIR]] = {}
        for module in contents.ir:
            self._modules.setdefault(owners.of.get(module, module), []).append(module)
        self.doubts: dict[HostCode | DeviceIR, str] = {}

    def is_in(self, item: HostCode | DeviceIR, program: HostCode) -> bool:
        host = item if isinstance(item, HostCode) else None
        if doubt := self._lineage(program).doubt(host, self._modules.get(item, ())):
            self.doubts[item] = f"{item.place.input} {doubt} {program.place.input}, so it is checked on its own"
        return not doubt

    def shows_no_flag(self, program: HostCode, modules: Sequence[DeviceIR]) -> bool:
        return self._lineage(program).shows_no_flag(modules)

    def made(self, program: HostCode | None, hosts: Sequence[HostCode]) -> bool:
        """Whether a link command's output is what the command would make today."""
        if program is None:
            return True
        needed = {need.symbol for need in program.needs} | self._stated.get(program.scope, set())
        objects = [host for host in hosts if host in self._modules]
        for host in objects:
            if (
                not (host.place.member or program.problems)
                and needed
                and any(n.symbol not in needed for n in host.needs)
            ):
                self.doubts[host] = (
                    f"{host.place.input} has names that {program.place.input} lacks, so its link is simulated"
                )
                return False
        return all(self.is_in(host, program) for host in objects if host.needs)


def with_needs_of_twins(images: Sequence[DeviceImage], prelinked: Iterable[CompiledImage]) -> Iterator[DeviceImage]:
    """-save-temps and nvcc -keep leave copies of a program's images. Each copy has to resolve the same names."""
    hosted = [image for image in images if isinstance(image, CompiledImage) and image.has_host]
    loose = [i for i in images if isinstance(i, CompiledImage) and not (i.has_host or i.needs or i.region == "data")]
    twins = {_contents(image): image for image in hosted if loose and _contents(image)[1]}
    for part in prelinked if loose else ():
        if whole := next(
            (i for i in hosted if i.inputs == part.inputs and part.exports.kernels <= i.exports.kernels), None
        ):
            twins.setdefault(_contents(part), replace(whole, needs=tuple(filter(part.exports.resolves, whole.needs))))
    copies: dict[DeviceImage, DeviceImage] = {}
    for image in loose:
        if not _contents(image)[1]:
            is_stub = hosted and re.search(
                r"_dlink\.", image.inputs[0].member or image.file
            )  # nvcc's empty device link
            copies |= {image: replace(image, has_host=True)} if is_stub else {}
        elif (twin := twins.get(_contents(image))) and not is_older(twin.places[0], image.places[0]):
            copies[image] = replace(image, needs=twin.needs, has_host=True)
    return (copies.get(image, image) for image in images)


def _contents(image: CompiledImage) -> tuple[str, frozenset[str]]:
    return family(image.triple), frozenset(image.exports.kernels or image.exports.variables)
