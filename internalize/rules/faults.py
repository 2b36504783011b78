"""What can be wrong with a program. Logic reads a fault's typed fields, and only a report reads its sentences."""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

from ..containers.format import ContainerContext
from ..gpus.targets import Gpu
from ..model import Location, Need, NestedPath, Package
from ..programs.fat_binaries import FatBinary
from ..results import Severity, User
from ..simulation.drivers import Choice
from .fixes import Fix


class Reach(Enum):
    """What fails because of a fault."""

    LOOKUP = auto()
    """One name is not found."""
    NAME = auto()
    """One name is found, and cannot be used."""
    IMAGE = auto()
    """Every name of an image."""
    GPU = auto()
    """Every name of some fat binaries, on some GPUs."""


class FaultKind(Enum):
    """Each has the id of its rule in facts/rules.txt. Kinds that share an id leave different traces in a log."""

    INTERNALIZED = "internalized", Reach.LOOKUP
    DISCARDED = "discarded", Reach.LOOKUP
    NOT_EXPORTED = "not-exported", Reach.LOOKUP
    MISSING = "missing", Reach.LOOKUP
    NO_DESCRIPTOR = "no-descriptor", Reach.LOOKUP
    NOT_LINKED = "not-linked", Reach.LOOKUP
    SHADOWED = "shadowed", Reach.NAME
    DUPLICATE_DEFINITION = "duplicate-definition", Reach.NAME
    NO_DEVICE_CODE = "no-image", Reach.NAME
    SIZE_MISMATCH = "size-mismatch", Reach.NAME
    NOT_REGISTERED = "not-registered", Reach.NAME
    INTERPOSED = "interposed", Reach.NAME
    UNMAPPED = "unmapped", Reach.NAME
    UNDEFINED_REFERENCE = "undefined-reference", Reach.IMAGE
    UNLOADABLE = "unloadable", Reach.IMAGE
    STRIPPED = "unloadable", Reach.IMAGE, "it has no .symtab"
    BUNDLE_FOR_HSA = "unloadable", Reach.IMAGE, "the HSA loader was given a bundle"
    NO_CODE_FOR_GPU = "missing-arch", Reach.GPU
    UNEVEN_TARGETS = "uneven-targets", Reach.GPU
    REFUSED_CODE_OBJECT = "runtime-refuses", Reach.GPU, "the code object's version"
    REFUSED_BUNDLE = "runtime-refuses", Reach.GPU, "the compressed bundle's version"
    REFUSED_TARGET = "runtime-refuses", Reach.GPU, "a generic target, or SPIR-V"
    REFUSED_GPU = "runtime-refuses", Reach.GPU, "the GPU itself"
    REFUSED_PTX = "runtime-refuses", Reach.GPU, "the PTX ISA"
    REFUSED_CUBIN = "runtime-refuses", Reach.GPU, "the cubin's toolkit"
    REFUSED_COMPRESSION = "runtime-refuses", Reach.GPU, "the fat binary's compression"
    REFUSED_PATH = "runtime-refuses", Reach.GPU, "the file's path"
    NO_GPU = "wrong-variable", Reach.GPU
    WRONG_OVERRIDE = "wrong-variable", Reach.GPU, "another instruction set"
    OTHER_RELEASE = "runtime-refuses", Reach.GPU, "libomptarget is not the compiler's own"

    def __init__(self, rule: str, reach: Reach, _detail: str = "") -> None:
        self.rule, self.reach = rule, reach

    @property
    def is_of_machine(self) -> bool:
        """No build is to blame, so it does not matter which one ran."""
        return self in (FaultKind.REFUSED_GPU, FaultKind.NO_GPU, FaultKind.WRONG_OVERRIDE)


class Attribution(NamedTuple):
    """The policy that, run on a program's objects, loses the names that the program has lost."""

    policy: str
    option: str | None
    """What turns its Internalize pass on, if that lost the name."""
    lost: int
    needs_api_list: bool = False


class Fault(NamedTuple):
    kind: FaultKind
    cause: str
    fixes: tuple[Fix, ...]
    symbol: str = ""
    """For a fault of a whole image or GPU, the target."""
    needed_by: str = ""
    effect: str = ""
    severity: Severity = "error"

    # Where it is.
    origin: str = ""
    """The image, or else the file."""
    file: NestedPath = NestedPath("")
    program: NestedPath | None = None
    arch: str = ""
    gpu: Gpu | None = None
    fat_binaries: tuple[FatBinary, ...] = ()
    location: Location | None = None
    package: Package | None = None

    # For a name that is lost.
    need: Need | None = None
    nearest: str | None = None
    users: tuple[User, ...] = ()
    step: str = ""
    """The step of the build that made the symbol local, if one did."""
    simulated: Choice | None = None
    """The link that would have it. None for a fault that is observed."""
    only_with_flag: bool = False
    """It arises only if the link has the AMDGPU flag, and nothing shows whether it has."""
    observed_as: FaultKind | None = None
    """What the compiled code alone shows, where its objects gave a more exact cause."""
    attribution: Attribution | None = None

    @property
    def policy(self) -> str | None:
        """The one that gives it, in a simulation or from a program's objects."""
        origin = self.attribution or self.simulated
        return origin.policy if origin else None

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    @property
    def is_lookup(self) -> bool:
        return self.kind.reach is Reach.LOOKUP

    def in_file(self, place: ContainerContext) -> Fault:
        return self._replace(origin=str(place.origin), file=place.input, program=place.input)

    def in_program(self, file: NestedPath) -> Fault:
        return self._replace(origin=str(file), file=file, program=file)
