"""What the input files hold, before anything is linked or paired."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from ..containers.format import ContainerContext, InputFile
from ..containers.reader import Bytes
from ..containers.unpack import IRFormat, Link, Unreadable
from ..device.exports import Exports
from ..gpus.targets import CodeTarget
from ..gpus.triples import family
from ..host.format import HostCode
from ..model import NestedPath
from .file_systems import FileSystems
from .indexes import IndexFile, IndexKinds
from .libraries import DynamicLinker

if TYPE_CHECKING:
    from ..ir.reader import Unit


@dataclass(frozen=True, eq=False)
class DeviceIR:
    """One module of device code that has yet to be linked."""

    unit: Unit
    place: ContainerContext
    format: IRFormat
    data: Bytes | None

    @property
    def identity(self) -> tuple[int, str]:
        """Equal for two copies of one module, such as an object and the same object in an archive."""
        return self.unit.digest, self.arch

    @property
    def ending(self) -> str:
        return "bc" if self.format == "bitcode" else "ll"

    @property
    def triple(self) -> str:
        return self.unit.outline.triple or self.place.triple

    @property
    def arch(self) -> str:
        return self.place.arch or ("" if family(self.triple) == "cpu" else self.unit.outline.arch)

    @property
    def code(self) -> CodeTarget:
        return CodeTarget.of(self.arch)


@dataclass(frozen=True, eq=False)
class CompiledCode:
    """One image that is already compiled."""

    exports: Exports
    place: ContainerContext
    ending: str
    """For a file that holds it alone."""
    size: int
    data: Bytes | None


class KpackArchive(NamedTuple):
    code: CodeTarget
    """The target in its name."""
    file: NestedPath


class Contents(NamedTuple):
    ir: tuple[DeviceIR, ...]
    compiled: tuple[CompiledCode, ...]
    hosts: tuple[HostCode, ...]
    unreadable: tuple[Unreadable, ...]
    files: tuple[str, ...]
    """Every file that was read."""
    inputs: tuple[InputFile, ...]
    """Every file that was met. One that is not excluded has no device code until something shows otherwise."""
    duplicates: Mapping[str, str]
    """Second names of files, such as links, each with the name that the file was read under."""
    real_paths: Mapping[str, str]
    """For comparing the files that were read with those that a link command names."""
    systems: FileSystems
    linker: DynamicLinker
    indexes: tuple[IndexFile, ...] = ()
    links: tuple[Link, ...] = ()
    """`duplicates`, and the same inside packages."""
    index_kinds: IndexKinds = IndexKinds()
    kpack_archives: Mapping[NestedPath, Sequence[KpackArchive]] = MappingProxyType({})
    """For each library that kpack has split, all the archives on its search path."""
