"""Finds the libraries of a link command where the driver and the linker would."""

from __future__ import annotations

import glob
import os
import re
import shutil
from collections.abc import Iterable
from typing import NamedTuple

from ..containers.objects import bitcode
from ..containers.objects.archive import THIN_MAGIC
from ..containers.offload import bundle
from ..containers.reader import map_file
from ..gpus.triples import AMDGPU, NVPTX

# The OpenMP device runtime: a bitcode library since LLVM 21, and before that an archive of fat objects.
RUNTIME, OLD_RUNTIME = "ompdevice", "omptarget.devicertl"
# These come with the compiler or the system. Only OpenMP's runtime has device code, and it has its own note.
_STANDARD = re.compile(
    r"c|m|mvec|dl|rt|util|pthread|atomic|gcc\w*|stdc\+\+\w*|c\+\+\w*|unwind|g?omp\S*|LLVMOffload|amdhip64|hsa-runtime64"
    r"|cuda\w*|sycl\S*|svml|irng|imf|irc\w*|intlc|flang_rt\S*|Fortran\w+|quadmath"
)
_SYSTEM_FOLDERS = ("/usr/local/lib", "/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib")
_SIGNS = (b".llvm.offloading", bundle.MAGIC, bitcode.MAGIC, b"_fatbin", b"relfatbin", THIN_MAGIC)


class LibraryOption(NamedTuple):
    name: str
    is_device: bool = False
    static_only: bool = False


class Wanted(NamedTuple):
    what: str | LibraryOption
    whole_archive: bool = False


class Toolchain:
    def __init__(self, program: str, folder: str) -> None:
        path = os.path.join(folder, program) if os.sep in program else shutil.which(program)
        self._program = os.path.realpath(path) if path else program
        self._prefix = os.path.dirname(os.path.dirname(self._program)) if path else None

    @property
    def llvm(self) -> int | None:
        """From the name of its resource folder, lib/clang/N, or else from its own."""
        folders = self.folders("lib/clang/*/include")
        found = [re.search(r"/clang/(\d+)[.\d]*/include", folder) for folder in folders]
        named = re.search(r"(?:llvm|clang|clang\+\+|flang|lld)-(\d\d)\b", self._program)
        return int(named[1]) if named else int(found[0][1]) if len(found) == 1 and found[0] else None

    def folders(self, *patterns: str) -> list[str]:
        if self._prefix is None:
            return []
        return [path for p in patterns for path in sorted(glob.glob(os.path.join(glob.escape(self._prefix), p)))]

    def host_folders(self) -> list[str]:
        system = (path for pattern in _SYSTEM_FOLDERS for path in glob.glob(pattern))
        from_environment = filter(None, os.environ.get("LIBRARY_PATH", "").split(os.pathsep))
        return [*self.folders("lib", "lib/*-linux-gnu", "llvm/lib"), *from_environment, *system]

    def device_folders(self) -> list[str]:
        return self.folders(f"lib/{AMDGPU}", f"lib/{NVPTX}")


def find(library: LibraryOption, folders: Iterable[str]) -> list[str] | None:
    """The archives that a -l option means, if they can hold device code. None if the library cannot be found."""
    endings = (".a",) if library.static_only or library.is_device else (".so", ".a")
    names = [library.name[1:]] if library.name.startswith(":") else [f"lib{library.name}{end}" for end in endings]
    paths = [path for folder in folders for name in names if os.path.isfile(path := os.path.join(folder, name))]
    if not paths:
        return [] if _STANDARD.fullmatch(library.name) else None
    # The toolchain has one copy of a device library for each triple, and each device link takes its own.
    per_triple = [path for path in paths if os.path.basename(os.path.dirname(path)) in (AMDGPU, NVPTX)]
    chosen = per_triple if paths[0] in per_triple else paths[:1]
    return [path for path in chosen if not is_shared_library(path) and _may_hold_device_code(path)]


def is_shared_library(path: str) -> bool:
    return bool(re.search(r"\.so(?:\.\d+)*\Z", path))


def _may_hold_device_code(path: str) -> bool:
    data = map_file(path)
    return any(data.find(sign) >= 0 for sign in _SIGNS)
