"""Programs and their fat binaries. From each fat binary, the runtime loads one image for a GPU."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

from ..base.names import demangle
from ..facts.exemptions import Exemption
from ..gpus.targets import CodeTarget
from ..gpus.triples import family
from ..host.format import HostCode
from ..inputs.contents import Contents
from ..model import Language, LookupScope, Need, NestedPath
from .images import CompiledImage, DeviceImage, SimulatedImage

Compiler = Literal["clang", "nvcc", "icpx"]


@dataclass(frozen=True, eq=False)
class FatBinary:
    """The images of one piece of code, for different targets. Loose files together count as one."""

    images: Sequence[DeviceImage]
    scope: LookupScope | None = None
    host: HostCode | None = None
    unread: Sequence[CodeTarget] = ()
    """The targets of its images that could not be read."""
    inputs: Sequence[FatBinary] = ()
    """If nvcc's device link made it, that link's inputs. The driver links them again when no image fits."""

    @property
    def is_empty(self) -> bool:
        return all(image.is_empty for image in self.images)

    @cached_property
    def targets(self) -> set[CodeTarget]:
        return {image.code for image in self.images if not image.lacks_processor}

    @cached_property
    def language(self) -> Language:
        first = self.images[0]
        return first.places[0].language or next((need.language for need in first.needs if need.language), "")

    @cached_property
    def example(self) -> Need | None:
        """A name that the program really uses in it; a kernel, if there is one."""
        variable = None
        for image in self.images:
            bare = image.exports.kernels if isinstance(image, CompiledImage) and not image.has_host else ()
            for need in chain(image.needs, (Need(name, "kernel", "") for name in sorted(bare))):
                if not Exemption.HEADER_OBJECT.covers(need.symbol):
                    if need.kind == "kernel":
                        return need
                    variable = variable or need
        return variable

    @property
    def is_used(self) -> bool:
        return self.example is not None or any(isinstance(i, SimulatedImage) and not i.has_host for i in self.images)

    @property
    def source(self) -> str:
        first = self.images[0]
        if isinstance(first, SimulatedImage):
            name = self.example.symbol if self.example else ""
            return next((module.source_filename for module in first.link.outlines if name in module.symbols), "")
        sources = self.host.sources if self.host else {}
        only = next(iter(sources.values())) if len(sources) == 1 and self.host and not self.host.is_linked else ""
        return sources.get(self.scope, only) if self.scope else ""

    @property
    def landmark(self) -> str:
        """How a person can find it: `scale(float*) in scale.hip`."""
        return " in ".join(filter(None, (self.example and demangle(self.example.symbol), self.source)))

    @property
    def compiler(self) -> Compiler:
        """CUDA code is taken to be nvcc's unless something shows that it is clang's."""
        first, place = self.images[0], self.images[0].places[0]
        if place.language == "sycl":
            return "icpx"
        if family(first.triple) != "nvptx" or first.format == "ir" or place.language == "openmp" or place.driver:
            return "clang"
        return "clang" if self.host and self.host.by_clang else "nvcc"


class Program(NamedTuple):
    """One executable, library or link, with its own device code."""

    file: NestedPath
    fat_binaries: list[FatBinary]

    @property
    def used(self) -> list[FatBinary]:
        return [fat for fat in self.fat_binaries if fat.is_used]

    @property
    def targets(self) -> set[CodeTarget]:
        return {code for fat in self.used for code in fat.targets}


def _by_scope(images: Iterable[DeviceImage]) -> dict[tuple[LookupScope | None, bool], list[DeviceImage]]:
    groups: dict[tuple[LookupScope | None, bool], list[DeviceImage]] = {}
    for image in images:
        # The linker wrapper writes one OffloadBinary for each target; together they are the fat binary.
        scopes = (p.scopes[0 if p.driver == "linker-wrapper" else -1] if p.scopes else None for p in image.places)
        for scope in dict.fromkeys(scopes):
            groups.setdefault((scope, image.region == "data"), []).append(image)
    return groups


def programs_of(images: Iterable[DeviceImage], prelinked: Iterable[DeviceImage], contents: Contents) -> list[Program]:
    inputs: dict[NestedPath, list[FatBinary]] = {}
    for part in map(FatBinary, _by_scope(prelinked).values()):
        inputs.setdefault(part.images[0].inputs[0], []).extend([] if part.is_empty else [part])
    unread: dict[LookupScope | None, list[CodeTarget]] = {}
    for _, place in contents.unreadable:
        for scope in place.scopes or (None,):
            unread.setdefault(scope, []).append(CodeTarget.of(place.arch))
    hosts = {host.scope: host for host in contents.hosts}
    programs: dict[NestedPath, Program] = {}
    for (scope, _), group in _by_scope(images).items():
        host = hosts.get(LookupScope(scope.host)) if scope else None
        file = host.place.input if host and scope and scope.kind == "kpack" else group[0].inputs[0]
        file = scope.host if scope and scope.kind == "index" else file
        parts = inputs.get(file, ()) if host and scope in host.device_links else ()
        fat_binary = FatBinary(group, scope, host, unread.get(scope, ()), parts)
        programs.setdefault(file, Program(file, [])).fat_binaries.append(fat_binary)
    return list(programs.values())
