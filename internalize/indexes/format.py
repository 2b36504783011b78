"""What a kind of index provides. Both types are public, for plugins."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import BufferedReader

GPU_IN_PATH = re.compile(r"(?<![a-z0-9])gfx\d{1,3}[0-9a-f]{2}(?![a-z0-9]|-generic)")


@dataclass(frozen=True, kw_only=True)
class Lookup:
    """Kernels that a loader looks for in some files."""

    files: Sequence[str]
    """Globs from the index's folder, in which {gpu} stands for the processor. It is enough that one file has a name.
    The first is where the names belong. If one is another index, that is read for the same GPU."""
    names: Sequence[str] = ()
    """With none, the loader only has to find a file."""
    gpu: str = ""
    """With none, every GPU that the index serves."""
    unused: Sequence[str] = ()
    """Files in the folder that nothing loads, such as those that the compiler left on its way."""


@dataclass(frozen=True, kw_only=True)
class Index:
    """A kind of file that tells a library which kernels to look up."""

    recognise: Callable[[str, bytes], bool]
    """Given a file's path and its first bytes."""
    read: Callable[[str, BufferedReader], Iterable[Lookup]]
    """Given the path and the file. It raises ValueError if the file is damaged."""
    depth: int = 0
    """How many folders lie between the index and the folder that holds the whole library."""
    owns: Callable[[str], bool] = lambda _: False
    """Given a code object's path: whether the loader searches it for every name, even if no index names the file."""
    gpu_for: Callable[[str], str | None] = lambda _: None
    """Given a kernel's name: the one GPU on which the loader asks for it, "" for any, or None if it never does."""


def in_xnack_modes(stem: str, ending: str) -> tuple[str, ...]:
    """The names that Tensile's loader tries for one code object (HipSolutionAdapter.cpp, FindCodeObject)."""
    return tuple(f"{stem}{mode}.{ending}" for mode in ("", "-xnack-", "-xnack+"))


def gpu_in(path: str) -> str:
    """The AMD GPU that a file or its nearest folder is named for."""
    return "".join(GPU_IN_PATH.findall(path)[-1:])
