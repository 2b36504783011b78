"""The images under check. An image is the device code that the runtime loads for one target."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..containers.format import ContainerContext, Region
from ..device.exports import Exports
from ..gpus.targets import CodeTarget
from ..gpus.triples import family
from ..host.entries import from_container
from ..inputs.contents import CompiledCode
from ..model import LookupScope, Need, NestedPath
from .links import DeviceLink


@dataclass(frozen=True, eq=False, kw_only=True)
class DeviceImage(ABC):
    origin: str
    triple: str
    arch: str
    format: str
    places: tuple[ContainerContext, ...]
    """Where its code was found: one place for finished code, and one for each file of a link."""
    version: str = ""
    """As in `Exports`."""
    compiler: str = ""
    bundle: int = 0
    """The version of the compressed bundle that the runtime has to unpack to get it."""
    is_zstd: bool = False
    has_spirv: bool = False
    needs: tuple[Need, ...] = ()
    """The names that host code or an option asks of it."""
    has_host: bool = False
    """Host code that looks names up in it was found."""

    product: LookupScope | None = None
    """For a link, the finished program that it made, if that is among the inputs."""

    @property
    def file(self) -> str:
        return self.places[0].origin.file

    @cached_property
    def inputs(self) -> tuple[NestedPath, ...]:
        return tuple(dict.fromkeys(place.input for place in self.places))

    @property
    def region(self) -> Region:
        return self.places[0].region

    @property
    def is_indexed(self) -> bool:
        """A library loads it from a file of its own, and looks its kernels up by string."""
        return any(scope.kind == "index" for scope in self.places[0].scopes[-1:])

    @property
    def is_final(self) -> bool:
        """No link with other files lies ahead of it."""
        return True

    @property
    def lacks_processor(self) -> bool:
        """It is a code object whose header names no processor, whatever its label says."""
        return False

    @property
    def has_unknown_needs(self) -> bool:
        """Its host code was not given, so any of its names may be looked up."""
        return not self.has_host and not self.scopes

    @property
    def is_empty(self) -> bool:
        return not self.needs and not self.definitions()

    @property
    def target(self) -> str:
        return self.arch or self.triple

    @property
    def label(self) -> str:
        return "no target" if self.lacks_processor else self.code.label or self.triple or "no target"

    @cached_property
    def code(self) -> CodeTarget:
        return CodeTarget.of(self.arch, self.format, self.has_spirv)

    @cached_property
    def scopes(self) -> set[LookupScope]:
        return {scope for place in self.places for scope in place.scopes}

    def speaks(self, language: str) -> bool:
        return any(place.language in ("", language) for place in self.places)

    def all_names(self) -> set[str]:
        """Those that it has, and those that are looked up in it."""
        return {*self.definitions(), *self.other_names(), *(need.symbol for need in self.needs)}

    @abstractmethod
    def definitions(self) -> Collection[str]:
        """The names that it offers to the host."""

    @abstractmethod
    def other_names(self) -> Collection[str]:
        """The names that it has but does not offer."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SimulatedImage(DeviceImage):
    """The image that a link of IR will make. Its exports have to be simulated."""

    link: DeviceLink

    @classmethod
    def of(cls, link: DeviceLink, product: LookupScope | None) -> SimulatedImage:
        places = tuple(ir.place for ir in (*link.taken, *link.left_out))
        needs, producer = _stated(places), max((module.producer or 0 for module in link.outlines), default=0)
        version = max((module.flags.get("amdhsa_code_object_version", 0) for module in link.outlines), default=0) // 100
        return cls(
            origin=link.name, triple=link.triple, arch=link.arch, format="ir",
            places=places, needs=needs, has_host=bool(needs), link=link, product=product,
            version=str(version) if version and family(link.triple) == "amdgpu" else "",
            compiler=f"LLVM {producer}" if producer else "",
        )  # fmt: skip

    @property
    def is_final(self) -> bool:
        return bool(self.places[0].linked_in)

    @property
    def has_unknown_needs(self) -> bool:
        return not self.has_host

    def may_become(self, image: DeviceImage) -> bool:
        same_family = family(self.triple) == family(image.triple)
        return same_family and (not self.arch or not image.arch or self.code.runs_on(image.code.gpu))

    @cached_property
    def embedded_languages(self) -> set[str]:
        """The languages of the fat objects in the link."""
        return {ir.place.language for ir in self.link.taken if ir.place.scopes}

    def definitions(self) -> Collection[str]:
        return self.link.defined

    def other_names(self) -> Collection[str]:
        return self.link.available - self.link.defined


@dataclass(frozen=True, eq=False, kw_only=True)
class CompiledImage(DeviceImage):
    """An image that is already compiled. Its exports are observed."""

    exports: Exports
    size: int = 0

    @classmethod
    def of(cls, code: CompiledCode) -> CompiledImage:
        exports, needs = code.exports, _stated([code.place])
        return cls(
            origin=str(code.place.origin), triple=exports.triple, arch=exports.arch, format=exports.format,
            places=(code.place,), needs=needs, has_host=bool(needs), exports=exports, version=exports.version,
            size=code.size, is_zstd=code.place.is_zstd,
            compiler=exports.compiler, bundle=code.place.bundle, has_spirv=exports.has_spirv and not code.place.is_tied,
        )  # fmt: skip

    @property
    def lacks_processor(self) -> bool:
        return self.exports.own_arch == "mach-0x0"

    @property
    def is_link_input(self) -> bool:
        """It is in an object that has a device link ahead of it."""
        place = self.places[0]
        return not place.linked_in and place.driver in ("nvlink", "linker-wrapper")

    def definitions(self) -> Collection[str]:
        return self.exports.names()

    def other_names(self) -> Collection[str]:
        return self.exports.local.keys()


def _stated(places: Sequence[ContainerContext]) -> tuple[Need, ...]:
    return tuple(need for p in places for need in from_container(p))
