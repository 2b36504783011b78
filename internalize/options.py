"""What to model, and how much to read.

Each option is declared here once. The command line and the settings file are both built from these fields.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from .base.textio import PathLike
from .errors import UsageError
from .facts.releases import RELEASES
from .gpus.parse import as_required, as_typed, check_modes
from .gpus.runtimes import Release

if TYPE_CHECKING:
    from .policy.policies import Policy
    from .policy.predicates import PredicateLike

T = TypeVar("T")
Value = Literal["text", "path", "switch", "number", "count", "size"]

BUILD, SELECTION, GATE, RESOURCES = "the build to model", "what must resolve", "gate", "settings and limits"
Use = Literal["read", "model", "gate", "accept"]
"""What a command does: reads inputs, models their build, fails on findings, or accepts some of those."""


class Flag(NamedTuple):
    """How an option is written on the command line and in a settings file."""

    group: str
    """The heading that it has in --help."""
    metavar: str
    help: str
    value: Value = "text"
    use: Use = "model"
    """It belongs to each command that does this."""
    spellings: tuple[str, ...] = ()
    """Only where the flag is not the field's name."""
    choices: range | None = None
    separators: str = ""
    """Characters that split one value into several."""
    is_setting: bool = True
    plugin: Literal["", "policy", "predicate", "index"] = ""
    """What the value names, if it can name a plugin."""


def _option(default: T, flag: Flag) -> T:
    return field(default=default, metadata={"flag": flag})


def _limit(default: int, metavar: str, help: str) -> int:
    return _option(default, Flag(RESOURCES, metavar, help, "size" if metavar == "SIZE" else "count", "read"))


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on what one input may ask for. The defaults are far above real ROCm libraries."""

    max_depth: int = _limit(16, "N", "containers inside containers; default 16")
    max_count: int = _limit(1_000_000, "N", "members and images in one file; default 1000000")
    max_decompressed: int = _limit(32 << 30, "SIZE", "from one file; default 32G")
    max_memory: int = _limit(0, "SIZE", "for one LLVM worker; default: no limit")
    timeout: int = _limit(1800, "SECONDS", "for one worker; default 1800")

    def __post_init__(self) -> None:
        # These two go to the operating system, which has bounds of its own.
        for flag, value, most in (("timeout", self.timeout, 2**31 - 1), ("max-memory", self.max_memory, 2**63 - 1)):
            if not 0 <= value <= most:
                raise UsageError(f"--{flag} takes at most {most:,}, not {value:,}")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's options. Each field is the flag of the same name."""

    link_command: Sequence[PathLike] = _option(
        (), Flag(BUILD, "FILE", "a link line or the output of -###, which then gives the inputs; - is stdin", "path")
    )
    policy: str | Policy | None = _option(
        None,
        Flag(
            BUILD,
            "NAME",
            "the build to simulate, such as lto or amdgpu-lto+rpc-client; default: what the inputs show",
            plugin="policy",
        ),
    )
    preserve: Sequence[PredicateLike] = _option(
        (), Flag(BUILD, "P", "add a predicate, by name or as module:function", separators=",", plugin="predicate")
    )
    no_preserve: Sequence[PredicateLike] = _option(
        (), Flag(BUILD, "P", "drop a predicate", separators=",", plugin="predicate")
    )
    keep: Sequence[str] = _option((), Flag(BUILD, "GLOB[,GLOB]", "LLVM's public API list", separators=","))
    keep_file: Sequence[PathLike] = _option((), Flag(BUILD, "FILE", "the same, one pattern a line", "path"))
    builtin: Sequence[PathLike] = _option((), Flag(BUILD, "LIB", "link LIB as -mlink-builtin-bitcode does", "path"))
    whole_archive: bool = _option(False, Flag(BUILD, "", "link every archive member", "switch"))
    optimize_unused_variables: bool = _option(
        False, Flag(BUILD, "", "link NVIDIA's LTO IR with nvJitLink's option of this name", "switch")
    )
    opt_level: int | None = _option(
        None,
        Flag(
            BUILD, "N", "-O0 to -O3; default: the link command's, else 2", "number", spellings=("-O",), choices=range(4)
        ),
    )
    llvm: int | None = _option(
        None, Flag(BUILD, "N", "the LLVM release, 14 to 23; default: the link command's, else 22", "number")
    )

    need: Sequence[str] = _option((), Flag(SELECTION, "NAME", "one more name that must resolve"))
    need_file: Sequence[PathLike] = _option((), Flag(SELECTION, "FILE", "the same, one name a line", "path"))
    index: Sequence[str] = _option(
        (), Flag(SELECTION, "PLUGIN", "read one more kind of index, by name or as module:NAME", plugin="index")
    )
    supplied: Sequence[str] = _option((), Flag(SELECTION, "GLOB", "undefined names that the host defines at load time"))
    exclude: Sequence[str] = _option(
        (), Flag(SELECTION, "GLOB", "leave out these files, folders or members", use="read")
    )
    with_libraries: bool = _option(
        False, Flag(SELECTION, "", "also check the shared libraries that a program loads", "switch", "read")
    )
    library_path: Sequence[PathLike] = _option(
        (), Flag(SELECTION, "DIR", "one more folder to find them in", "path", "read", ("-L", "--library-path"))
    )
    root: PathLike | None = _option(
        None, Flag(SELECTION, "DIR", "resolve absolute links and library paths inside this folder", "path", "read")
    )
    arch: Sequence[str] = _option((), Flag(SELECTION, "A", "look only at the images that run on this GPU", use="read"))
    require_arch: Sequence[str] = _option((), Flag(SELECTION, "A", "fail if no image runs on this GPU", use="read"))

    machine: Sequence[PathLike] = _option(
        (), Flag(SELECTION, "FILE", "saved output of rocminfo, nvidia-smi or the like; or here", "path", "gate")
    )
    runtime: Sequence[str] = _option(
        (), Flag(SELECTION, "NAME-VERSION", "rocm-6.3, cuda-12.4 or libomptarget-19", use="gate", separators=",")
    )
    baseline: PathLike | None = _option(None, Flag(GATE, "FILE", "accept the findings in this file", "path", "accept"))
    write_baseline: PathLike | None = _option(
        None,
        Flag(GATE, "FILE", "accept today's findings, and record them", "path", "accept", is_setting=False),
    )
    ignore: Sequence[str] = _option(
        (), Flag(GATE, "GLOB[@ARCH]", "accept the findings for these symbols", use="accept")
    )
    omit_resolved: bool = _option(
        False,
        Flag(GATE, "", "in JSON, list only the needs that do not resolve", "switch", "gate"),
    )
    strict: bool = _option(False, Flag(GATE, "", "fail on warnings too", "switch", "gate"))

    jobs: int = _option(
        1, Flag(RESOURCES, "N", "worker processes; default: one for each core", "count", "read", ("-j", "--jobs"))
    )
    llvm_library: PathLike | None = _option(
        None,
        # Loading it runs its code, so a settings file may not name it.
        Flag(RESOURCES, "PATH", "your libLLVM, for IR that is newer than llvmlite's", "path", "read", is_setting=False),
    )
    limits: Limits = field(default_factory=Limits)
    progress: Callable[[str], None] = field(default=lambda _: None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.llvm not in (None, *RELEASES):
            raise UsageError(f"--llvm takes {min(RELEASES)} to {max(RELEASES)}, not {self.llvm}")
        if self.opt_level not in (None, *range(4)):
            raise UsageError(f"-O takes 0 to 3, not {self.opt_level}")
        if self.jobs < 1:
            raise UsageError(f"--jobs takes 1 or more, not {self.jobs}")
        if self.root and not os.path.isdir(self.root):
            raise UsageError(f"--root {os.fspath(self.root)}: there is no such folder")
        if self.library_path and not self.with_libraries:
            raise UsageError("-L has no effect without --with-libraries")
        for option in declared(Options):
            option.check(getattr(self, option.name))
        for name, read in (("arch", as_typed), ("require_arch", as_required)):
            typed = getattr(self, name)
            if (targets := [target for text in typed for target in read(text)]) != list(typed):
                object.__setattr__(self, name, targets)
            for target in targets:
                check_modes(f"--{name.replace('_', '-')}", target)
        for release in self.runtime:
            Release.of(release)


class Option(NamedTuple):
    name: str
    is_list: bool
    flag: Flag

    @property
    def key(self) -> str:
        """Its name in a settings file, and after the two dashes of its flag."""
        return self.name.replace("_", "-")

    def check(self, given: object) -> None:
        values = [given]
        if self.is_list:
            # A string is a collection too, and would be read a letter at a time.
            if isinstance(given, str | bytes) or not isinstance(given, Collection):
                raise UsageError(
                    f"{self.name} takes a list, not a single {type(given).__name__.replace('str', 'string')}"
                )
            values = list(given)
        if any(isinstance(value, str) and not value.strip(f" \t\n{self.flag.separators}") for value in values):
            raise UsageError(f"--{self.key} has an empty value, as from a variable that is not set")
        if self.is_list and not self.flag.plugin and not all(isinstance(v, str | os.PathLike) for v in values):
            raise UsageError(f"{self.name} takes a list of {'paths' if self.flag.value == 'path' else 'strings'}")


def declared(*owners: type[Options | Limits]) -> Iterator[Option]:
    """The options of these classes, or of both."""
    for owner in owners or (Options, Limits):
        yield from (Option(f.name, f.default == (), f.metadata["flag"]) for f in fields(owner) if f.metadata)
