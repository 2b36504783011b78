"""What a container format provides, and what it says about the things inside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from ..errors import InputError
from ..gpus.targets import CodeTarget
from ..model import Language, LookupScope, NestedPath
from ..results import Outcome
from .budget import Budget
from .reader import Bytes

Driver = Literal["", "bundler", "linker-wrapper", "nvlink"]
"""The tool that takes device code out of a fat object at link time."""
PartKind = Literal["entry", "section", "module", "member", "stream", "file", "link"]
"""An entry must be readable. A section holds blobs, one after another. A module is bitcode, and is not opened further.
The next three may be anything: a member of an `ar` archive, a decompressed stream, or a file of a package. A link has
no contents, and its `same_as` is its target as written."""
Region = Literal["", "relocatable", "prelink", "data"]
"""Set for device code that is in a host file but is not one of the images that the file's own link made: the image
of an earlier `clang -r`, an input of nvcc's device link, or code in an ordinary data section."""


class Part(NamedTuple):
    """Something inside a container, and what the container says about it."""

    name: str
    data: Bytes | InputError | Callable[[], Bytes | InputError]
    """An error if this one part is unreadable, so that its neighbours still get checked. A function if it is
    costly to get, so that an excluded part costs nothing."""
    triple: str = ""
    arch: str = ""
    language: Language = ""
    is_host: bool = False
    kernels: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    """With `kernels`, the names that the container says the runtime looks up."""
    driver: Driver = ""
    kind: PartKind = "entry"
    bundle: int = 0
    """The version of the compressed bundle that it is."""
    is_tied: bool = False
    """The SYCL runtime offers it only to the GPU that it was compiled for."""
    region: Region = ""
    same_as: str = ""
    """For a link inside a package, the member that it leads to."""
    is_zstd: bool = False
    """NVIDIA's driver has to unpack it with zstd."""
    format: str = ""
    """Set if the container says which kind of code it is."""
    is_postponed: bool = False
    """It is opened only if its label turns out not to be enough."""

    @property
    def code(self) -> CodeTarget:
        return CodeTarget.of(self.arch, self.format)


class ContainerContext(NamedTuple):
    """Where some bytes are, and what the containers around them say."""

    origin: NestedPath
    input: NestedPath
    """The input file that it is in. Inside a package, that is the member."""
    depth: int = 0
    triple: str = ""
    arch: str = ""
    language: Language = ""
    role: Literal["", "device", "host"] = ""
    scopes: tuple[LookupScope, ...] = ()
    """The host file and the fat binary around it, outermost first. A need names one of these as its `scope`."""
    member: bool = False
    """It is in a member of an `ar` archive."""
    linked_in: NestedPath | None = None
    """Set where the device link has already happened, so that IR found here is not linked with other files."""
    driver: Driver = ""
    region: Region = ""
    kernels: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    bundle: int = 0
    is_tied: bool = False
    is_zstd: bool = False

    @classmethod
    def of(cls, file: NestedPath) -> ContainerContext:
        return cls(file, file)

    @property
    def code(self) -> CodeTarget:
        """The target that its containers give it."""
        return CodeTarget.of(self.arch)

    @property
    def is_packaged(self) -> bool:
        return bool(self.input.parts)

    def enter(self, name: str) -> ContainerContext:
        return self._replace(origin=self.origin / name if name else self.origin, depth=self.depth + 1)

    def scoped(self, scope: LookupScope) -> ContainerContext:
        return self._replace(scopes=(*self.scopes, scope))

    def as_scope(self) -> ContainerContext:
        """For the parts of a file that holds both host code and device code."""
        return self.scoped(LookupScope(self.origin))

    def as_linked(self) -> ContainerContext:
        return self._replace(linked_in=self.origin)


class InputFile(NamedTuple):
    """A file, folder or member that the run met, and what came of it."""

    file: NestedPath
    outcome: Outcome
    reason: str = ""


class KpackReference(NamedTuple):
    """Where ROCm's kpack tool has moved a host file's device code."""

    name: str
    """The host file's key in the archives."""
    paths: tuple[str, ...]
    """Relative to the host file. @GFXARCH@ stands for the GPU."""


class Container(NamedTuple):
    """A format that takes up a whole file or part, such as an archive."""

    recognise: Callable[[Bytes], bool]
    parts: Callable[[Bytes, Budget], Iterable[Part]]
    inside: Callable[[Bytes, ContainerContext], ContainerContext] = lambda _, place: place
    """What holds for all of its parts."""
    is_code: bool = False
    """It is host or device code as well as a container, as an ELF file is."""
    is_package: bool = False
    is_library: bool = False


class Blob(NamedTuple):
    """A format that gives its own length, so that a linker can put several in one section."""

    magic: bytes
    read: Callable[[Bytes, Budget], tuple[list[Part], int]]
    """Returns the parts and the blob's length."""
    measure: Callable[[Bytes], int] | None = None
    """For a search of arbitrary data: the blob's length, or 0 if the magic is there by chance."""

    def recognise(self, data: Bytes) -> bool:
        return data.starts_with(self.magic)
