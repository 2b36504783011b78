"""The symbols of one image, sorted by what its loader can do with them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from ..model import Need
from ..targets import family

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
    finds_registered_locals: bool = False
    """The runtime finds a local symbol if the host registers it, as CUDA's does."""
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
    """References that are not weak."""

    def names(self) -> set[str]:
        return self.kernels | self.variables | self.functions

    def add(self, name: str, kind: SymbolKind, *, exported: bool) -> None:
        if exported:
            {"kernel": self.kernels, "function": self.functions, "variable": self.variables}[kind].add(name)
        else:
            self.local[name] = kind

    def unresolved(self, needs: Iterable[Need]) -> list[Need]:
        kernels = self.kernels  # Nearly every need is a kernel that is there.
        return [n for n in needs if not (n.kind == "kernel" and n.symbol in kernels) and not self.resolves(n)]

    def resolves(self, need: Need) -> bool:
        """Whether a look-up by name succeeds, by this target's own rule."""
        name = need.symbol
        by_kind = family(self.triple) not in ("cpu", "")  # dlsym does not ask what a symbol is.
        if name in self.kernels:
            return need.kind != "variable" or not by_kind
        if name in self.variables:
            return need.kind != "kernel" or not by_kind
        if name in self.functions:
            return not by_kind or (need.kind == "any" and name not in self.undescribed)
        # nvcc leaves every registered variable local, and the CUDA runtime finds them.
        registered = need.source == "host" and need.language == "cuda"
        return self.finds_registered_locals and registered and self.local.get(name) == need.kind
