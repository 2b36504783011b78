"""Reads the words of a link command: a compiler driver's, the linker wrapper's or a linker's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import pairwise

from ..facts.releases import DEFAULT, RELEASES
from ..gpus.parse import as_typed
from ..gpus.triples import family
from . import harmless, libraries
from .command import LinkCommand, LinkedFile
from .libraries import LibraryOption, Toolchain, Wanted
from .lld import DeviceLinker, joined
from .shell import BUNDLER, DRIVER, LINKER, WRAPPER, Invocation, Job, with_response_files
from .version_script import VersionScript

_SOURCE = re.compile(r"\.(?:c|cc|cpp|cxx|c\+\+|cu|hip|[fF](?:90|95|03|08)?|C)\Z")
_OFFLOADS = ("--offload-arch", "-fopenmp-targets", "--offload-targets", "--offload-link", "--hip-link", "-fsycl")
_COMPILES_ONLY = {"-c", "-cc1", "-cc1as", "-fc1", "-E", "-S", "-M", "-MM", "-fsyntax-only", "--version"}
_ARCHS = ("--offload-arch=", "--cuda-gpu-arch=", "--amdgpu-target=")
_HOST_EMULATION = re.compile(r"elf_x86_64|aarch64(?:linux|elf)|elf64l?ppc")
_LEVELS = {"0": 0, "": 1, "1": 1, "g": 1, "2": 2, "s": 2, "z": 2}


def parse(invocation: Invocation, origin: str) -> LinkCommand | None:
    """None if the invocation links nothing."""
    reader = _Reader()
    for job in invocation.jobs:
        reader.read(job)
    if reader.toolchain and reader.links:
        return reader.command(origin, invocation.llvm)
    for words, folder, _ in invocation.jobs:
        if _looks_like_a_link(words):
            cause = f"this looks like a link, but {words[0]} is no known compiler or launcher: {' '.join(words):.200}"
            return LinkCommand(origin, os.path.normpath(next(_outputs(words, folder), "a.out")), (), (cause,))
    return None


def _looks_like_a_link(words: list[str]) -> bool:
    if not words or words[0] in ("echo", "printf") or _COMPILES_ONLY.intersection(_driver_words(words)):
        return False
    has_files = "-o" in words or any(word.endswith((".o", ".a")) for word in words)
    is_drivers = any(DRIVER.fullmatch(os.path.basename(word)) for word in words)
    return has_files and any(word.startswith(_OFFLOADS) or (is_drivers and word[:1] == "@") for word in words)


def _driver_words(words: list[str]) -> Iterator[str]:
    """Without those that a driver only passes on, such as the -E of `-Xlinker -E`."""
    return (word for before, word in pairwise(["", *words]) if not before.startswith(("-X", "-mllvm")))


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
        self._undefined: list[str] = []
        self._states: list[tuple[bool, bool]] = []
        self._is_classic = self._is_unbuilt = False
        self._offloads = self._needs_runtime = self._whole = self._static = False

    def read(self, job: Job) -> None:
        if not job.words:
            return
        words = self._without_foreach(job)
        tool, folder = os.path.basename(words[0]), job.folder
        is_linker, is_wrapper = LINKER.fullmatch(tool), bool(WRAPPER.fullmatch(tool))
        if not (is_linker or is_wrapper or DRIVER.fullmatch(tool) or BUNDLER.fullmatch(tool)):
            self._made.update(_outputs(words, folder))
            return
        self.toolchain = self.toolchain or Toolchain(words[0], folder)
        words = list(with_response_files(_with_configs(words[1:]), folder))
        self._device.doubts += job.overrides
        if BUNDLER.fullmatch(tool):
            self._read_bundler(words, folder)
        elif _COMPILES_ONLY.intersection(_driver_words(words)) and not (is_linker or is_wrapper):
            self._sources += (word for word in words[-1:] if _SOURCE.search(word) and "-cc1" in words)
            self._made.update(_outputs(words, folder))
        elif is_linker and not any(map(_HOST_EMULATION.fullmatch, words)):
            self.links = self._offloads = True
            self._device.flag = bool(self._device.flag)  # This is the real command, so no default applies.
            self._device.read(words, folder)
            self._made.add(self._device.output)
        else:
            self.links = True
            self._offloads |= is_wrapper or tool.startswith("hipcc")
            self._is_classic = _is_classic_hip_link(tool, words, self.toolchain)
            self._read_driver(words, folder, is_wrapper=is_wrapper, is_linker=bool(is_linker or is_wrapper))

    def _without_foreach(self, job: Job) -> list[str]:
        """icpx runs the device link through llvm-foreach."""
        if os.path.basename(job.words[0]) != "llvm-foreach" or "--" not in job.words:
            return job.words
        replaced = (word for word in job.words if word.startswith(("--in-replace=", "--out-replace=")))
        self._made.update(os.path.join(job.folder, word.partition("=")[2]) for word in replaced)
        return job.words[job.words.index("--") + 1 :]

    def _read_bundler(self, words: list[str], folder: str) -> None:
        for word in words:
            name, _, value = word.lstrip("-").partition("=")
            paths = [os.path.join(folder, path) for path in value.split(",")]
            if name in ("output", "outputs"):
                self._made.update(paths)
            elif name in ("input", "inputs") and "-unbundle" in words:
                self._wanted += map(Wanted, paths)

    def _read_driver(self, words: list[str], folder: str, *, is_wrapper: bool, is_linker: bool) -> None:
        is_direct = _targets_a_gpu(words)
        for_device: list[str] = []
        for_host: list[str] = []
        for_linker = for_device if is_direct else for_host
        remaining = iter(words)
        for word in remaining:
            if self._read_pair(word, remaining, folder, for_linker, for_device):
                continue
            if _SOURCE.search(word) and not word.startswith("-"):
                self._sources.append(os.path.join(folder, word))
            elif not word.startswith("-") or word.startswith(("-L", "-l", "-u")):
                for_linker.append(word)
            else:
                self._read_option(word)
                if word == "-static" or (is_linker and not harmless.to_the_driver(word)):
                    for_host.append(word)
                elif not harmless.to_the_driver(word):
                    self._device.doubts.append(word)
        self._read_host_linker(for_host, folder, for_device)
        self._device.read(list(with_response_files(for_device, folder)), folder)
        self._offloads |= is_direct
        has_openmp = any(word.startswith(("-fopenmp", "-fiopenmp")) for word in words)
        self._needs_runtime |= has_openmp and not {"-nogpulib", "--no-offloadlib", "-nodefaultlibs"}.intersection(words)
        if is_wrapper or is_direct:  # Neither adds the flag by itself.
            self._device.flag = bool(self._device.flag)

    def _read_pair(
        self, word: str, remaining: Iterator[str], folder: str, for_linker: list[str], for_device: list[str]
    ) -> bool:
        """Reads a driver's option that has a value, which may be the next word. Returns whether `word` is one."""
        if word.startswith("-Wl,") or word == "-Xlinker":
            passed = word.split(",")[1:] if word != "-Xlinker" else [next(remaining, "")]
            for_linker += with_response_files(passed, folder)
        elif word.startswith("-Xoffload-linker"):
            value, triple = next(remaining, ""), word.removeprefix("-Xoffload-linker").lstrip("-")
            if self._is_classic or family(triple) in ("amdgpu", ""):  # The classic driver ignores the triple.
                for_device.append(value)
        elif word.startswith(("-Xopenmp-target", "-Xarch_device", "-Xarch_gfx", "-Xarch_amdg", "-Xsycl-target")):
            self._read_device_compiler_option(next(remaining, ""))
        elif word == "-mllvm" or word.startswith("-mllvm="):
            self._device.llvm_option(word.partition("=")[2] or next(remaining, ""), is_late=not self._is_classic)
        elif word == "-o":
            self._output = os.path.join(folder, next(remaining, ""))
        elif harmless.TAKES_A_VALUE.fullmatch(word):
            next(remaining, None)
        elif word in ("-L", "-l", "-u"):
            for_linker += (word, next(remaining, ""))
        else:
            return False
        return True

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
        elif word.startswith("--no-offload-arch="):
            dropped = as_typed(word.partition("=")[2])
            self._archs = [arch for arch in self._archs if arch not in dropped and dropped != ["all"]]
        elif word.startswith("-mcpu=gfx"):
            self._device.archs.append(word.removeprefix("-mcpu="))
        elif re.fullmatch(r"-O(?:\d?|[gsz]|fast)", word):
            self._level = _LEVELS.get(word[2:], 3)
        elif word == "-fopenmp-target-jit" or word.startswith("--embed-bitcode"):
            self._device.doubts.append(word)

    def _read_host_linker(self, words: list[str], folder: str, for_device: list[str]) -> None:
        """With the new driver, the linker wrapper stands in for the host's linker, and acts on its own options."""
        for word in joined(words):
            name, _, value = word.lstrip("-").partition("=")
            if not word.startswith("-"):
                if word and not libraries.is_shared_library(word):
                    self._wanted.append(Wanted(os.path.join(folder, word), self._whole))
            elif name in ("whole-archive", "no-whole-archive"):
                self._whole = name == "whole-archive"
            elif name in ("static", "Bstatic", "Bdynamic"):
                self._static = name != "Bdynamic"
            elif name == "push-state":
                self._states.append((self._whole, self._static))
            elif name == "pop-state" and self._states:
                self._whole, self._static = self._states.pop()
            elif name in ("L", "library-path"):
                self._folders.append(os.path.join(folder, value))
            elif name in ("l", "library"):
                self._wanted.append(Wanted(LibraryOption(value, False, self._static), self._whole))
            elif (name in ("u", "undefined", "require-defined") and value) or re.fullmatch(r"-u\w+", word):
                self._undefined.append(value or word[2:])
            elif name == "device-linker":
                for_device += _for_device(value)
            elif name in ("device-compiler", "opt-level", "offload-opt"):
                self._read_wrapper_option(f"--{name}={value}")
            elif "amdgpu-internalize-symbols" in word or not harmless.to_the_host_linker(word):
                self._device.doubts.append(f"-Wl,{word}")

    def command(self, origin: str, llvm: int | None) -> LinkCommand:
        assert self.toolchain
        device = self._device
        output, sources = os.path.normpath(self._output or device.output or "a.out"), list(dict.fromkeys(self._sources))
        flag = device.flag if device.late_flag is None else device.late_flag
        if sources and os.path.isfile(output):
            doubt = f"it compiles {sources[0]} too, so nothing shows that {output} was made with these link options"
            can_lose_names = flag or device.version_scripts or device.hides_archives
            doubts = (f"{doubt}; check {output} itself, or compile with -c",) if can_lose_names else ()
            return LinkCommand(origin, output, (LinkedFile(output),), doubts, self._offloads)
        missing = [
            f"it compiles {source}, so there is no object to read; run it first, or compile with -c"
            for source in sources
        ]
        files = {os.path.normpath(file.path): file.whole_archive for file in self._files(self.toolchain, missing)}
        return LinkCommand(
            origin,
            output,
            tuple(LinkedFile(*item) for item in files.items()),
            tuple(missing),
            self._offloads,
            tuple(dict.fromkeys(self._archs or device.archs)),
            flag,
            next(level for level in (device.opt_level, self._level, 2) if level is not None),
            llvm or self.toolchain.llvm,
            VersionScript(device.version_scripts) if device.version_scripts else None,
            device.hides_archives,
            tuple(self._undefined),
            len(device.imports) == 2,
            self._is_unbuilt or bool(sources),
            tuple(
                dict.fromkeys(
                    (*device.doubts, *({"force-import-all"} & device.imports if len(device.imports) < 2 else ()))
                )
            ),
            tuple(dict.fromkeys(device.unknown)),
        )

    def _files(self, toolchain: Toolchain, missing: list[str]) -> Iterator[LinkedFile]:
        host_folders = [*self._folders, *toolchain.host_folders()]
        device_folders = [*self._device.folders, *toolchain.device_folders()]
        implied = []
        if self._needs_runtime and self._offloads:
            new = LibraryOption(libraries.RUNTIME, is_device=True)
            implied.append(new if libraries.find(new, device_folders) else LibraryOption(libraries.OLD_RUNTIME))
            implied += (LibraryOption(name, is_device=True) for name in ("c", "m"))  # If the toolchain has a GPU libc.
        for what, whole in (*self._wanted, *self._device.wanted, *map(Wanted, implied)):
            if isinstance(what, LibraryOption):
                found = libraries.find(what, device_folders if what.is_device else host_folders)
                if found is None:
                    missing.append(f"the library -l{what.name} cannot be found")
                yield from (LinkedFile(path, whole) for path in found or ())
            elif os.path.isfile(what):
                yield LinkedFile(what, whole)
            elif what not in self._made and not re.fullmatch(r"\w*crt\w*\.o", os.path.basename(what)):
                self._is_unbuilt = True
                missing.append(f"its input {os.path.normpath(what)} cannot be found")


def _is_classic_hip_link(tool: str, words: list[str], toolchain: Toolchain) -> bool:
    if not (tool.startswith("hipcc") or "--hip-link" in words):
        return False
    if choices := [word for word in words if word in ("--offload-new-driver", "--no-offload-new-driver")]:
        return choices[-1] == "--no-offload-new-driver"
    return RELEASES[min(max(toolchain.llvm or DEFAULT, min(RELEASES)), max(RELEASES))].hip_uses_classic_driver


def _targets_a_gpu(words: list[str]) -> bool:
    """Such a command links device code directly, and no host is involved."""
    triples = [word.partition("=")[2] for word in words if word.startswith("--target=")]
    triples += (value for word, value in pairwise(words) if word == "-target")
    return any(family(triple) in ("amdgpu", "nvptx") for triple in triples)


def _outputs(words: list[str], folder: str) -> Iterator[str]:
    return (os.path.join(folder, value) for word, value in pairwise(words) if word == "-o")


def _with_configs(words: list[str]) -> list[str]:
    """A configuration file's options come first. One that has to be searched for stays an unknown option."""
    words = [
        f"--config={word}" if before == "--config" else word
        for before, word in pairwise(["", *words])
        if word != "--config"
    ]
    files = [word for word in words if word.startswith("--config=") and "/" in word]
    return [*(f"@{word.removeprefix('--config=')}" for word in files), *(word for word in words if word not in files)]


def _for_device(value: str) -> list[str]:
    """The linker wrapper's options may start with `TRIPLE=`. Only lld's, for AMDGPU, are modelled."""
    triple, has_triple, rest = value.partition("=")
    if not has_triple or family(triple) not in ("amdgpu", "nvptx", "spir", "cpu"):
        return [value]
    return [rest] if family(triple) == "amdgpu" or rest.startswith(("-l", "-L")) else []
