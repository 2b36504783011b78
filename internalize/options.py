"""What to model, and how much to read."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .errors import UsageError
from .targets import runs_on
from .versions import LATEST, RELEASES

PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on what one input may ask for. The defaults are far above real ROCm libraries."""

    max_depth: int = 16
    """Containers inside containers."""
    max_decompressed: int = 32 << 30
    """Bytes decompressed from one file, in all."""
    max_count: int = 1_000_000
    """Members, entries and images in one file, in all."""
    timeout: int = 1800
    """Seconds for one worker."""
    max_memory: int = 0
    """Bytes of address space for one LLVM worker; 0 leaves it to the system."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's options. Each field is the flag of the same name."""

    policy: str | None = None
    preserve: Sequence[str] = ()
    no_preserve: Sequence[str] = ()
    keep: Sequence[str] = ()
    keep_file: Sequence[PathLike] = ()
    need: Sequence[str] = ()
    need_file: Sequence[PathLike] = ()
    builtin: Sequence[PathLike] = ()
    whole_archive: bool = False
    supplied: Sequence[str] = ()
    opt_level: int = 2
    llvm: int = LATEST
    arch: Sequence[str] = ()
    require_arch: Sequence[str] = ()
    baseline: PathLike | None = None
    write_baseline: PathLike | None = None
    strict: bool = False
    jobs: int = 1
    limits: Limits = field(default_factory=Limits)
    progress: Callable[[str], None] = field(default=lambda _: None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.llvm not in RELEASES:
            raise UsageError(f"--llvm takes {min(RELEASES)} to {LATEST}, not {self.llvm}")
        if self.opt_level not in range(4):
            raise UsageError(f"-O takes 0 to 3, not {self.opt_level}")
        if self.jobs < 1:
            raise UsageError(f"--jobs takes 1 or more, not {self.jobs}")
        for name, definition in self.__dataclass_fields__.items():
            # A string is a sequence too, and would be read a letter at a time.
            if definition.default == () and isinstance(getattr(self, name), str | os.PathLike):
                raise UsageError(f"{name} takes a list, not a single string")

    def selects(self, arch: str, *, is_ptx: bool = False) -> bool:
        """Whether --arch lets an image for this target through."""
        return not self.arch or not arch or any(runs_on(arch, device, is_ptx=is_ptx) for device in self.arch)
