"""Reads the words of a link command: a compiler driver's, the linker wrapper's or a linker's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from ..gpus.triples import family
from ..gpus.typed import as_typed
from . import libraries
from .command import LinkCommand, LinkedFile
from .libraries import Library, Toolchain, Wanted
from .lld import DeviceLinker
from .shell import Invocation, Job, with_response_files
from .version_script import VersionScript

_DRIVER = re.compile(
    r"(?:\S+-)?(?:(?:amd)?(?:clang(?:\+\+)?|flang(?:-new)?)|hipcc|icp?x|dpcpp|mpi\w+(?:\+\+)?|g?cc|[cg]\+\+|CC|ftn|nvcc)"
    r"(?:-[\d.]+|\.bin)?"
)
_LINKER = re.compile(r"(?:\S+-)?(?:ld(?:\.\w+)?|lld)(?:-\d+)?")
_SOURCE = re.compile(r"\.(?:c|cc|cpp|cxx|c\+\+|cu|hip|[fF](?:90|95|03|08)?|C)\Z")
_OFFLOADS = ("--offload-arch", "-fopenmp-targets", "--offload-targets", "--offload-link", "--hip-link", "-fsycl")
_ARCHS = ("--offload-arch=", "--cuda-gpu-arch=", "--amdgpu-target=")
_LEVELS = {"0": 0, "": 1, "1": 1, "g": 1, "2": 2, "s": 2, "z": 2}
_TAKES_A_VALUE = frozenset(
    [
        "-I",
        "-D",
        "-U",
        "-x",
        "-m",
        "-z",
        "-u",
        "-e",
        "-T",
        "-B",
        "-MF",
        "-MT",
        "-MQ",
        "-include",
        "-isystem",
        "-idirafter",
        "-iquote",
        "-isysroot",
        "--sysroot",
        "-Xclang",
        "-Xarch_host",
        "-Xassembler",
        "-Xpreprocessor",
        "-Xcuda-ptxas",
        "-Xcuda-fatbinary",
        "-Xcompiler",
        "-rpath",
        "-rpath-link",
        "-soname",
        "-h",
        "-dynamic-linker",
        "-plugin",
        "-plugin-opt",
        "-dumpdir",
        "-resource-dir",
        "--version-script",
        "-Map",
        "-flavor",
        "--config",
        "-gencode",
    ]
)


def parse(invocation: Invocation, origin: str) -> LinkCommand | None:
    """None if the invocation links nothing."""
    reader = _Reader()
    for job in invocation.jobs:
        reader.read(job)
    return reader.command(origin, invocation.llvm) if reader.toolchain and reader.links else None


class _Reader:
    def __init__(self) -> None:
        self.toolchain: Toolchain | None = None
        self.links = False
        self._device = DeviceLinker()
        self._wanted: list[Wanted] = []
        self._folders: list[str] = []
        self._output = ""
        self._made: set[str] = set()
        """What earlier jobs of a listing write. Those files are temporary."""
        self._sources: list[str] = []
        self._archs: list[str] = []
        self._level: int | None = None
        self._offloads = self._needs_runtime = self._whole = self._static = False

    def read(self, job: Job) -> None:
        if not job.words:
            return
        words = job.words
        if os.path.basename(words[0]) == "llvm-foreach" and "--" in words:  # icpx runs the device link through it.
            replaced = (word for word in words if word.startswith(("--in-replace=", "--out-replace=")))
            self._made.update(os.path.join(job.folder, word.partition("=")[2]) for word in replaced)
            words = words[words.index("--") + 1 :]
        tool, folder = os.path.basename(words[0]), job.folder
        is_linker, is_wrapper = _LINKER.fullmatch(tool), tool.startswith("clang-linker-wrapper")
        if not (is_linker or is_wrapper or _DRIVER.fullmatch(tool) or tool.startswith("clang-offload-bundler")):
            self._made.update(_outputs(words, folder))
            return
        self.toolchain = self.toolchain or Toolchain(words[0], folder)
        words = list(with_response_files(words[1:], folder))
        if tool.startswith("clang-offload-bundler"):
            self._read_bundler(words, folder)
        elif {"-c", "-cc1", "-cc1as", "-fc1", "-E", "-S"}.intersection(words) and not is_linker:
            self._sources += (word for word in words[-1:] if _SOURCE.search(word) and "-cc1" in words)
            self._made.update(_outputs(words, folder))
        elif is_linker and not any(re.fullmatch(r"elf_x86_64|aarch64(?:linux|elf)|elf64l?ppc", word) for word in words):
            self.links = self._offloads = True
            self._device.flag = bool(self._device.flag)  # This is the real command, so no default applies.
            self._device.read(words, folder)
            self._made.add(self._device.output)
        else:
            self.links = True
            self._offloads |= is_wrapper or tool.startswith("hipcc")
            self._read_driver(words, folder, is_wrapper=is_wrapper)

    def _read_bundler(self, words: list[str], folder: str) -> None:
        for word in words:
            name, _, value = word.lstrip("-").partition("=")
            paths = [os.path.join(folder, path) for path in value.split(",")]
            if name in ("output", "outputs"):
                self._made.update(paths)
            elif name in ("input", "inputs") and "-unbundle" in words:
                self._wanted += map(Wanted, paths)

    def _read_driver(self, words: list[str], folder: str, *, is_wrapper: bool) -> None:
        triples = [w.partition("=")[2] for w in words if w.startswith("--target=")]
        triples += (value for word, value in pairwise(words) if word == "-target")
        is_direct = any(family(triple) in ("amdgpu", "nvptx") for triple in triples)  # No host is involved.
        for_device: list[str] = []
        remaining = iter(words)
        for word in remaining:
            if word.startswith("-Wl,") or word == "-Xlinker":
                passed = word.split(",")[1:] if word != "-Xlinker" else [next(remaining, "")]
                if is_direct:
                    for_device += passed
                else:
                    self._read_host_linker(list(with_response_files(passed, folder)), folder)
            elif word.startswith("-Xoffload-linker"):
                value = next(remaining, "")
                for_device += [value] if _is_for_amdgpu_or_all(word.removeprefix("-Xoffload-linker-")) else []
            elif word.startswith("--device-linker="):
                for_device += _for_device(word.removeprefix("--device-linker="))
            elif word.startswith(("--device-compiler=", "--opt-level=", "--offload-opt=")):
                self._read_wrapper_option(word)
            elif word.startswith(("-Xopenmp-target", "-Xarch_device", "-Xarch_gfx", "-Xarch_amdg", "-Xsycl-target")):
                self._read_device_compiler_option(next(remaining, ""))
            elif word == "-mllvm" or word.startswith("-mllvm="):
                self._device.llvm_option(word.partition("=")[2] or next(remaining, ""))
            elif word == "-o":
                self._output = os.path.join(folder, next(remaining, ""))
            elif word in _TAKES_A_VALUE or word == "-target":
                next(remaining, None)
            elif word in ("-L", "-l"):
                self._read_input(word + next(remaining, ""), folder, is_device=is_direct)
            else:
                self._read_option(word)
                self._read_input(word, folder, is_device=is_direct)
        self._device.read(list(with_response_files(for_device, folder)), folder)
        self._offloads |= is_direct
        has_openmp = any(word.startswith(("-fopenmp", "-fiopenmp")) for word in words)
        self._needs_runtime |= has_openmp and not {"-nogpulib", "--no-offloadlib", "-nodefaultlibs"}.intersection(words)
        if is_wrapper or is_direct:  # Neither adds the flag by itself.
            self._device.flag = bool(self._device.flag)

    def _read_wrapper_option(self, word: str) -> None:
        name, _, value = word.partition("=")
        if name == "--opt-level":
            self._read_option("-" + value)
        elif name == "--offload-opt":
            self._device.llvm_option(value)
        else:
            for option in _for_device(value):
                self._read_device_compiler_option(option)

    def _read_device_compiler_option(self, option: str) -> None:
        if "internalize" in option or option.startswith(("-Wl,", "-Xlinker", "-mllvm")):
            self._device.doubts.append(option)
        self._read_option(option)

    def _read_option(self, word: str) -> None:
        self._offloads |= word.startswith(_OFFLOADS)
        if word.startswith(_ARCHS):
            self._archs += as_typed(word.partition("=")[2])
        elif word.startswith("-mcpu=gfx"):
            self._device.archs.append(word.removeprefix("-mcpu="))
        elif re.fullmatch(r"-O(?:\d?|[gsz]|fast)", word):
            self._level = _LEVELS.get(word[2:], 3)
        elif word == "-fopenmp-target-jit" or word.startswith("--embed-bitcode"):
            self._device.doubts.append(word)

    def _read_host_linker(self, words: list[str], folder: str) -> None:
        """The words of one -Wl. A file there is read only if it is surely an input, and not an option's value."""
        for word in words:
            if "amdgpu-internalize-symbols" in word:
                self._device.doubts.append(f"-Wl,{word}")
            elif word.startswith("-") or word.endswith((".a", ".o")):
                self._read_input(word, folder)

    def _read_input(self, word: str, folder: str, *, is_device: bool = False) -> None:
        if word.lstrip("-") in ("whole-archive", "no-whole-archive"):
            self._whole = word.lstrip("-") == "whole-archive"
        elif word in ("-static", "-Bstatic", "-Bdynamic"):
            self._static = word != "-Bdynamic"
        elif word.startswith("-L"):
            (self._device.folders if is_device else self._folders).append(os.path.join(folder, word[2:]))
        elif word.startswith("-l"):
            self._wanted.append(Wanted(Library(word[2:], is_device, self._static), self._whole))
        elif _SOURCE.search(word) and not word.startswith("-"):
            self._sources.append(word)
        elif word and not word.startswith("-") and not libraries.is_shared_library(word):
            self._wanted.append(Wanted(os.path.join(folder, word), self._whole))

    def command(self, origin: str, llvm: int | None) -> LinkCommand:
        assert self.toolchain
        device = self._device
        missing = [
            f"it compiles {source}, so there is no object to read; compile with -c first"
            for source in dict.fromkeys(self._sources)
        ]
        files = {os.path.normpath(file.path): file.whole_archive for file in self._files(self.toolchain, missing)}
        level = next(level for level in (device.opt_level, self._level, 2) if level is not None)
        return LinkCommand(
            origin,
            os.path.normpath(self._output or device.output or "a.out"),
            tuple(LinkedFile(*item) for item in files.items()),
            tuple(missing),
            self._offloads,
            tuple(dict.fromkeys(self._archs or device.archs)),
            device.flag,
            level,
            llvm or self.toolchain.llvm,
            VersionScript(device.version_scripts) if device.version_scripts else None,
            device.hides_archives,
            tuple(dict.fromkeys(device.doubts)),
            tuple(dict.fromkeys(device.unknown)),
        )

    def _files(self, toolchain: Toolchain, missing: list[str]) -> Iterator[LinkedFile]:
        host_folders = [*self._folders, *toolchain.host_folders()]
        device_folders = [*self._device.folders, *toolchain.device_folders()]
        implied = []
        if self._needs_runtime and self._offloads:
            new = Library(libraries.RUNTIME, is_device=True)
            implied.append(new if libraries.find(new, device_folders) else Library(libraries.OLD_RUNTIME))
            implied += (Library(name, is_device=True) for name in ("c", "m"))  # If the toolchain has a GPU libc.
        for what, whole in (*self._wanted, *self._device.wanted, *map(Wanted, implied)):
            if isinstance(what, Library):
                found = libraries.find(what, device_folders if what.is_device else host_folders)
                if found is None:
                    missing.append(f"the library -l{what.name} cannot be found")
                yield from (LinkedFile(path, whole) for path in found or ())
            elif os.path.isfile(what):
                yield LinkedFile(what, whole)
            elif what not in self._made and not re.fullmatch(r"\w*crt\w*\.o", os.path.basename(what)):
                missing.append(f"its input {os.path.normpath(what)} cannot be found")


def _outputs(words: list[str], folder: str) -> Iterator[str]:
    return (os.path.join(folder, value) for word, value in pairwise(words) if word == "-o")


def _is_for_amdgpu_or_all(triple: str) -> bool:
    """The flag and the other options that are modelled are lld's, which does not link for NVPTX."""
    return family(triple) != "nvptx"


def _for_device(value: str) -> list[str]:
    """The linker wrapper's options may start with `TRIPLE=`."""
    triple, has_triple, rest = value.partition("=")
    if not has_triple or family(triple) not in ("amdgpu", "nvptx", "spir", "cpu"):
        return [value]
    return [rest] if _is_for_amdgpu_or_all(triple) or rest.startswith(("-l", "-L")) else []
