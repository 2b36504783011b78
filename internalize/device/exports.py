"""The symbols of one image, sorted by what its loader can do with them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ..facts.exemptions import Exempted
from ..gpus.triples import family
from ..model import Need

SymbolKind = Literal["kernel", "function", "variable"]


@dataclass
class Exports:
    format: str
    """Its name in reports, such as code-object or cubin. It is ir for a prediction."""
    triple: str
    arch: str
    relocatable: bool = False
    from_nvcc: bool = False
    """It may be nvcc's, which leaves even the variables that the host uses local. A cubin does not say."""
    finds_locals: bool = False
    """The loader finds local kernels and variables too, as the CUDA driver does (fixtures/cuda-driver)."""
    kernels: set[str] = field(default_factory=set)
    """Exported, and on AMDGPU with an exported descriptor."""
    variables: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    """Exported, and not in `kernels`."""
    undescribed: set[str] = field(default_factory=set)
    """The `functions` that are the code of an AMDGPU kernel."""
    local: dict[str, SymbolKind] = field(default_factory=dict)
    """Whether each local symbol is a kernel, function or variable."""
    undefined: set[str] = field(default_factory=set)
    """References that something else has to define."""
    weak: set[str] = field(default_factory=set)
    """The `undefined` names that are weak or, in PTX, that ptxas defines after all."""
    exempted: list[Exempted] = field(default_factory=list)
    """The references that nothing has to define."""
    unreferenced: set[str] = field(default_factory=set)
    """The OpenMP kernel environments that no device code refers to. Only known for AMDGPU."""
    sizes: dict[str, int] = field(default_factory=dict)
    """Of the variables. A prediction knows only those that are empty."""
    version: str = ""
    """The code object version, the PTX ISA, the SPIR-V version, or the toolkit that made a cubin."""
    compiler: str = ""
    has_spirv: bool = False
    """A zebin that keeps the SPIR-V that it was compiled from."""
    own_arch: str = ""
    """The target that the code itself names. `arch` is its container's label, if it has one."""
    is_stripped: bool = False
    """An AMDGPU code object with no .symtab."""
    has_metadata: bool = True
    unlisted: set[str] = field(default_factory=set)
    """The AMDGPU `kernels` that the metadata note does not list."""
    unexported: set[str] = field(default_factory=set)
    """The kernels that the note lists, and whose descriptors are not exported."""
    unused_variables: set[str] = field(default_factory=set)
    """In NVIDIA's LTO IR, those that nvJitLink deletes under -optimize-unused-variables."""
    is_opencl: bool = False
    is_shader: bool = False
    is_label_only: bool = False
    """No GPU of the machine loads it, so it was not read, and its symbols are not known."""
    lack: str = ""
    """Set if it stands in for a file that an index names: what is wrong with that file."""

    def names(self) -> set[str]:
        return self.kernels | self.variables | self.functions

    def add(self, name: str, kind: SymbolKind, *, exported: bool) -> None:
        if exported:
            (self.kernels if kind == "kernel" else self.variables if kind == "variable" else self.functions).add(name)
        else:
            self.local[name] = kind

    def unresolved(self, needs: Iterable[Need]) -> list[Need]:
        kernels = self.kernels - self.unlisted if self.unlisted else self.kernels  # Nearly every need is one of these.
        return [n for n in needs if not (n.kind == "kernel" and n.symbol in kernels) and not self.resolves(n)]

    def resolves(self, need: Need) -> bool:
        """Whether a look-up by name succeeds, by this target's own rule."""
        name = need.symbol
        by_kind = family(self.triple) not in ("cpu", "")  # dlsym does not ask what a symbol is.
        if name in self.unlisted and need.language == "hip":
            return False
        if name in self.kernels:
            return need.kind != "variable" or not by_kind
        if name in self.variables:
            # An entry of size 0 is usually a kernel's, but an empty array has one too.
            return need.kind != "kernel" or not by_kind or need.size == 0 == self.sizes.get(name)
        if name in self.functions:
            return not by_kind or (need.kind == "any" and name not in self.undescribed)
        kind = self.local.get(name, "function") if self.finds_locals else "function"
        if kind == "function" or need.kind not in (kind, "any"):
            return False
        # LLVM optimizes a local variable as if the host never touched it. nvcc's variables are all local.
        is_cudas = need.language == "cuda" or (self.from_nvcc and not need.language)
        return kind == "kernel" or is_cudas
