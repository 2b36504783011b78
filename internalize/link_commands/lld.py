"""The options of the device linker, ld.lld."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .libraries import LibraryOption, Wanted

_FLAG = re.compile(r"--?amdgpu-internalize-symbols(?:=(\w*))?")
_LEVEL = re.compile(r"(?:lto-|plugin-opt=)O([0-3])")
_TAKES_A_VALUE = re.compile(
    r"--?(?:[omLlzueT]|flavor|mllvm|plugin(?:-opt)?|version-script|exclude-libs|library(?:-path)?|soname|rpath(?:-link)?"
    r"|Map|script|wrap|defsym|dynamic-list|export-dynamic-symbol|undefined|require-defined|entry|dynamic-linker|h|init|fini)"
)
_HARMLESS = re.compile(
    r"""(?:no-)?(?:undefined|gc-sections|as-needed|demangle|fatal-warnings|export-dynamic|undefined-version)\Z
    |(?:shared|static|Bstatic|Bdynamic|Bsymbolic\S*|(?:start|end)-group|[()vtSE]|verbose|trace|strip-debug|O\d)\Z
    |(?:m|z|flavor|soname|rpath|Map|plugin|threads|build-id|hash-style|error-limit|eh-frame-hdr|color-diagnostics
      |save-temps|time-trace\S*|lto-CGO\d|lto-partitions|thinlto-(?:jobs|cache\S+)|opt-remarks\S*|why-\w+
      |(?:no-)?allow-shlib-undefined|noinhibit-exec|compress-debug-sections|print-\S+)(?:=|\Z)
    |plugin-opt=(?:save-temps|thinlto|jobs=|opt-remarks|fintel-|dwo_dir=)""",
    re.X,
)
# Options for LLVM itself that decide which passes run, and so which uses are left.
_CHANGES_PASSES = re.compile(
    r"amdgpu-int|internalize|passes|opt-(?:bisect|disable)|openmp-opt-disable|import|lto|dead|globalopt"
)


@dataclass
class DeviceLinker:
    """What the device linker has been told so far."""

    wanted: list[Wanted] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    output: str = ""
    archs: list[str] = field(default_factory=list)
    flag: bool | None = None
    late_flag: bool | None = None
    """As -mllvm sets it, which lld applies after -plugin-opt whatever their order."""
    imports: set[str] = field(default_factory=set)
    """HIP's two options for ThinLTO, which are modelled only together."""
    opt_level: int | None = None
    version_scripts: list[str] = field(default_factory=list)
    hides_archives: bool = False
    doubts: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    def read(self, words: list[str], folder: str) -> None:
        whole, states = False, []
        for option in joined(words):
            name, _, value = option.lstrip("-").partition("=")
            if not option.startswith("-"):
                self.wanted.append(Wanted(os.path.join(folder, option), whole))
            elif name in ("whole-archive", "no-whole-archive"):
                whole = name == "whole-archive"
            elif name == "push-state":
                states.append(whole)
            elif name == "pop-state" and states:
                whole = states.pop()
            elif name in ("l", "library"):
                self.wanted.append(Wanted(LibraryOption(value, is_device=True), whole))
            elif name in ("L", "library-path"):
                self.folders.append(os.path.join(folder, value))
            elif name == "o":
                self.output = os.path.join(folder, value)
            elif name == "version-script":
                self.version_scripts.append(os.path.join(folder, value))
            elif (name, value) == ("exclude-libs", "ALL"):
                self.hides_archives = True
            elif level := _LEVEL.fullmatch(option.lstrip("-")):
                self.opt_level = int(level[1])
            elif name == "plugin-opt" and value.startswith("mcpu="):
                self.archs.append(value.removeprefix("mcpu="))
            elif name in ("mllvm", "plugin-opt") and value.startswith("-"):
                self.llvm_option(value, is_late=name == "mllvm")
            elif not _HARMLESS.match(option.lstrip("-")):
                self.doubts.append(option)

    def llvm_option(self, option: str, *, is_late: bool = False) -> None:
        if flag := _FLAG.fullmatch(option):
            setattr(self, "late_flag" if is_late else "flag", (flag[1] or "true").lower() not in ("false", "0"))
        elif option.lstrip("-") in ("force-import-all", "avail-extern-to-local"):
            self.imports.add(option.lstrip("-"))
        else:
            (self.doubts if _CHANGES_PASSES.search(option) else self.unknown).append(option)


def joined(words: list[str]) -> Iterator[str]:
    """Writes each option and its value as one word, `-name=value`."""
    remaining = iter(words)
    for word in remaining:
        if _TAKES_A_VALUE.fullmatch(word):
            yield f"{word}={next(remaining, '')}"
        elif word.startswith(("-L", "-l")) and not word.startswith(("-lto-", "-library")):
            yield f"{word[:2]}={word[2:]}"
        else:
            yield word
