"""Programs and their fat binaries. From each fat binary, the runtime loads one image for a GPU."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from ..base.names import short_name
from ..facts.exemptions import Exemption
from ..gpus.targets import CodeTarget
from ..gpus.triples import family
from ..host.format import HostCode
from ..inputs.contents import Contents, KpackArchive
from ..model import LookupScope, Need, NestedPath
from ..producers import producer_of
from ..producers.producer import Compiler, Packaging, Producer
from .images import CompiledImage, DeviceImage, SimulatedImage


@dataclass(frozen=True, eq=False)
class FatBinary:
    """The images of one piece of code, for different targets. Loose files together count as one."""

    images: Sequence[DeviceImage]
    scope: LookupScope | None = None
    host: HostCode | None = None
    unread: Sequence[CodeTarget] = ()
    """The targets of its images that could not be read."""
    link_inputs: Sequence[frozenset[CodeTarget]] = ()
    """If nvcc's device link made it, the targets of each input. The driver links those again when no image fits."""
    kpack_archives: Sequence[KpackArchive] = ()

    @property
    def is_empty(self) -> bool:
        return all(image.is_empty for image in self.images)

    @property
    def is_in_data(self) -> bool:
        return self.images[0].region == "data"

    @property
    def is_indexed(self) -> bool:
        return self.images[0].is_indexed

    @cached_property
    def targets(self) -> set[CodeTarget]:
        return {image.code for image in self.images if not image.lacks_processor}

    @cached_property
    def vendors(self) -> set[str]:
        return {code.gpu.facts.vendor for code in (*self.targets, *self.unread)} - {""}

    @cached_property
    def producer(self) -> Producer:
        first = self.images[0]
        return producer_of(first.places[0].language or next((n.language for n in first.needs if n.language), ""))

    @cached_property
    def packaging(self) -> Packaging:
        has_generic = any(code.gpu.facts.is_generic for code in self.targets)
        return Packaging(bool(self.images[0].bundle), has_generic, bool(self.scope and self.scope.kind == "kpack"))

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

    @cached_property
    def is_used(self) -> bool:
        """Whether the program may need it. nvcc also leaves fat binaries that hold only what a header put there."""
        is_dispatched = self.is_in_data and bool(self.host and self.host.is_dispatcher)
        return is_dispatched or self.example is not None or any(image.has_unknown_needs for image in self.images)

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
        return " in ".join(filter(None, (self.example and short_name(self.example.symbol), self.source)))

    @property
    def compiler(self) -> Compiler:
        """CUDA code is taken to be nvcc's unless something shows that it is clang's."""
        first = self.images[0]
        if self.producer.compiler:
            return self.producer.compiler
        if self.source.endswith(".cl") or (isinstance(first, CompiledImage) and first.exports.is_opencl):
            return Compiler.PLAIN
        has_clangs_container = first.places[0].driver in ("bundler", "linker-wrapper")
        is_clangs = first.format == "ir" or has_clangs_container or (self.host and self.host.by_clang)
        return Compiler.NVCC if family(first.triple) == "nvptx" and not is_clangs else Compiler.CLANG


class Program(NamedTuple):
    """One executable, library or link, with its own device code."""

    file: NestedPath
    fat_binaries: Sequence[FatBinary] = ()

    @property
    def images(self) -> list[DeviceImage]:
        return [image for fat in self.fat_binaries for image in fat.images]

    @property
    def targets(self) -> set[CodeTarget]:
        return {code for fat in self.fat_binaries if fat.is_used for code in fat.targets}

    @property
    def vendors(self) -> set[str]:
        return {vendor for fat in self.fat_binaries if fat.is_used for vendor in fat.vendors}

    @property
    def is_dispatcher(self) -> bool:
        """It picks its kernels by GPU, so it works wherever some of them load."""
        return any(fat.host and fat.host.is_dispatcher for fat in self.fat_binaries[:1])


def labels(fats: Iterable[FatBinary]) -> list[str]:
    """The targets that some fat binaries have, for a reader."""
    found = {image.label for fat in fats for image in fat.images}
    return sorted(found, key=lambda label: (len(CodeTarget.of_label(label).gpu.processor), label))


def _by_scope(images: Iterable[DeviceImage]) -> dict[tuple[LookupScope | None, bool], list[DeviceImage]]:
    groups: dict[tuple[LookupScope | None, bool], list[DeviceImage]] = {}
    for image in images:
        # The linker wrapper writes one OffloadBinary for each target; together they are the fat binary.
        scopes = (p.scopes[0 if p.driver == "linker-wrapper" else -1] if p.scopes else None for p in image.places)
        for scope in dict.fromkeys(scopes):
            groups.setdefault((scope, image.region == "data"), []).append(image)
    return groups


def programs_of(images: Iterable[DeviceImage], prelinked: Iterable[DeviceImage], contents: Contents) -> list[Program]:
    """Sorts images into fat binaries, and those into the files that load them."""
    link_inputs: dict[NestedPath, list[frozenset[CodeTarget]]] = {}
    for part in map(FatBinary, _by_scope(prelinked).values()):
        if not part.is_empty:
            link_inputs.setdefault(part.images[0].inputs[0], []).append(frozenset(part.targets))
    unread: dict[LookupScope | None, list[CodeTarget]] = {}
    for _, place in contents.unreadable:
        for scope in place.scopes or (None,):
            unread.setdefault(scope, []).append(CodeTarget.of(place.arch))
    hosts = {host.scope: host for host in contents.hosts}
    programs: dict[NestedPath, list[FatBinary]] = {}
    for (scope, _), group in _by_scope(images).items():
        host = hosts.get(LookupScope(scope.host)) if scope else None
        file = _loader_of(group[0], scope, host)
        inputs = link_inputs.get(file, ()) if host and scope in host.device_links else ()
        archives = contents.kpack_archives.get(scope.host, ()) if scope else ()
        programs.setdefault(file, []).append(FatBinary(group, scope, host, unread.get(scope, ()), inputs, archives))
    return [Program(file, fats) for file, fats in programs.items()]


def _loader_of(image: DeviceImage, scope: LookupScope | None, host: HostCode | None) -> NestedPath:
    """The file that an image is in, unless it lies apart from the library that loads it."""
    if scope and scope.kind == "index":
        return scope.host
    return host.place.input if host and scope and scope.kind == "kpack" else image.inputs[0]
