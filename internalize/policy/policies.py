"""A policy is a build to model: its stages, and the predicates of its Internalize pass."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, get_args

from ..gpus.triples import family
from .predicates import PredicateLike, name_of

AMDGPU_FLAG = "-amdgpu-internalize-symbols"
DRIVER = "driver"
"""Not a policy of its own: it stands for the one that the compiler driver uses by default."""

Stage = Literal[
    "llvm-link", "lto-link", "thin-link", "object-link",
    "simplify", "optimize", "lto-optimize",
    "internalize",
]  # fmt: skip


@dataclass(frozen=True, repr=False)
class Policy:
    """The steps of a build, and the predicates that its Internalize pass asks."""

    name: str
    description: str
    stages: tuple[Stage, ...] = ("llvm-link", "internalize")
    predicates: tuple[PredicateLike, ...] = ()
    """Functions, names of registered predicates, or `module:function`."""
    flag_pipeline: str | None = None
    """Where the AMDGPU flag adds the pass. Whether it does depends on the release, the target and -O."""
    added: tuple[PredicateLike, ...] = ()
    """Those that were derived. They model a patch to the pass, so the pass of -mlink-builtin-bitcode asks them too."""

    def __post_init__(self) -> None:
        if unknown := set(self.stages) - set(get_args(Stage)):
            raise ValueError(f"unknown stages: {', '.join(sorted(unknown))}")
        for predicate in self.predicates:
            name_of(predicate)

    def __repr__(self) -> str:
        return f"<Policy {self.name}: {self.description}>"

    def derive(self, name: str, description: str, *predicates: PredicateLike) -> Policy:
        """This policy with more predicates."""
        new = tuple(predicate for predicate in dict.fromkeys(predicates) if predicate not in self.predicates)
        return replace(
            self, name=name, description=description, predicates=self.predicates + new, added=self.added + new
        )

    def plus(self, predicate: PredicateLike) -> Policy:
        name = name_of(predicate)
        return self.derive(f"{self.name}+{name}", f"{self.description}, plus {name}", predicate)

    def minus(self, predicate: PredicateLike) -> Policy:
        name = name_of(predicate)
        kept, added = (tuple(p for p in each if name_of(p) != name) for each in (self.predicates, self.added))
        description = f"{self.description}, without {name}"
        return replace(self, name=f"{self.name}+no-{name}", description=description, predicates=kept, added=added)

    def asks(self, predicate: PredicateLike) -> bool:
        return name_of(predicate) in map(name_of, self.predicates)

    def fits(self, triple: str) -> bool:
        return self.flag_pipeline is None or family(triple) in ("amdgpu", "")


def _amdgpu(name: str, description: str, pipeline: str, *stages: Stage) -> Policy:
    return Policy(name, description, stages, ("entry-points", "sanitizer", "has-uses"), pipeline)


_GENERIC = Policy("generic", "llvm-link, then opt -passes=internalize,globaldce", predicates=("api-list",))

BUILT_IN = {
    policy.name: policy
    for policy in (
        Policy("none", "llc, then ld.lld -shared", ("object-link",)),
        Policy("lto", "ld.lld -shared on bitcode", ("lto-link", "lto-optimize")),
        _amdgpu(
            "amdgpu", f"opt {AMDGPU_FLAG} on each unit, then as none",
            "default", "simplify", "internalize", "optimize", "object-link",
        ),
        _amdgpu(
            "amdgpu-prelink", f"{AMDGPU_FLAG} on each -flto compile, then as lto",
            "pre-link", "simplify", "internalize", "optimize", "lto-link", "lto-optimize",
        ),
        _amdgpu(
            "amdgpu-lto", f"full LTO with -plugin-opt={AMDGPU_FLAG}",
            "lto", "lto-link", "lto-optimize", "internalize",
        ),
        _amdgpu(
            "amdgpu-thinlto", f"ThinLTO with -plugin-opt={AMDGPU_FLAG}",
            "thinlto", "thin-link", "internalize", "optimize", "object-link",
        ),
        _GENERIC,
        Policy("entry-points", "generic, but kernels are preserved", predicates=("api-list", "entry-points")),
        Policy(
            "host-aware", "generic, but kernels and all that the host looks up are preserved",
            predicates=("api-list", "entry-points", "rpc-client", "sanitizer", "host-referenced"),
        ),
    )
}  # fmt: skip


def default_name(triple: str) -> str:
    return "amdgpu-lto" if family(triple) == "amdgpu" else "lto"


def fitting(triple: str) -> list[str]:
    """The built-in policies that make sense for a target."""
    return [name for name, policy in BUILT_IN.items() if policy.fits(triple)]
