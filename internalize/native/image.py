"""The symbols of one piece of finished code, sorted by what its loader can do with them."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class NativeImage:
    format: str
    """code-object, cubin, ptx or elf; ir for a prediction."""
    triple: str
    arch: str
    relocatable: bool = False
    from_nvcc: bool = False
    """It may be nvcc's, which leaves even the variables that the host uses local. A cubin does not say."""
    kernels: set[str] = field(default_factory=set)
    """Exported, and on AMDGPU with an exported descriptor."""
    variables: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    """Exported, and not in `kernels`."""
    undescribed: set[str] = field(default_factory=set)
    """The `functions` that are the code of an AMDGPU kernel."""
    local: dict[str, str] = field(default_factory=dict)
    """Whether each local symbol is a kernel, function or variable."""
    undefined: set[str] = field(default_factory=set)
    """References that are not weak."""

    def exports(self) -> set[str]:
        return self.kernels | self.variables | self.functions

    def add(self, name: str, kind: str, *, exported: bool) -> None:
        if exported:
            {"kernel": self.kernels, "function": self.functions, "variable": self.variables}[kind].add(name)
        else:
            self.local[name] = kind
