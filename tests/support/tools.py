"""The real LLVM tools, which judge the product."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import internalize

FLAG = "-amdgpu-internalize-symbols"
AMDGCN = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib"]
BARE = ["-nogpulib", "-nogpuinc", "-Wno-unused-command-line-argument"]


RELEASE = 22
"""The release that judges, unless a call names another."""


def path_of(tool, version=None):
    """LLVM_BIN_20 and the like name a release that is not in Debian's place."""
    version = version or RELEASE
    return Path(os.environ.get(f"LLVM_BIN_{version}", f"/usr/lib/llvm-{version}/bin"), tool)


def options(**more):
    """For the release that judges. LIBLLVM_23 and the like name its library, if it is newer than llvmlite's."""
    return internalize.Options(llvm=RELEASE, llvm_library=os.environ.get(f"LIBLLVM_{RELEASE}"), **more)


def needs(*paths):
    """Skips a test whose tools or libraries are absent. In CI a skip is a failure: see conftest.py."""
    missing = [str(path) for path in paths if not (path and Path(path).exists())]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


def needs_llvm(*versions):
    tools = ("clang", "ld.lld", "opt", "clang-offload-bundler")
    return needs(*(path_of(tool, version) for version in versions or (22,) for tool in tools))


class ToolError(Exception):
    pass


def run(tool, *arguments, version=None, cwd=None, check=True):
    command = [str(path_of(tool, version)), *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="surrogateescape", timeout=600)
    if done.returncode < 0 or (check and done.returncode):
        raise ToolError(f"{' '.join(command)}\n{done.stderr[:2000]}")
    return done


def symbol_table(path, *options):
    """llvm-nm's letter for each name."""
    listing = run("llvm-nm", "--quiet", *options, path).stdout
    return {name: letter for letter, name in re.findall(r"(?m)^(?:[-0-9a-f ]{16}|[-0-9a-f ]{8}) (\S) (.+)", listing)}


def exports(path):
    """The defined dynamic symbols of a code object, with a kernel under its plain name."""
    return {name.removesuffix(".kd") for name in symbol_table(path, "-D", "--defined-only")}


def link(output, *arguments, version=None, cwd=None):
    """`ld.lld -shared` that writes its output whatever is wrong. Returns the undefined and duplicate names."""
    options = [
        "-shared",
        "--no-undefined",
        "--noinhibit-exec",
        "--no-demangle",
        "--error-limit=0",
        "--threads=1",
    ]
    said = run("ld.lld", *options, "-plugin-opt=mcpu=gfx90a", "-o", output, *arguments, version=version, cwd=cwd).stderr
    undefined = re.findall(r"(?:undefined (?:hidden |protected )?symbol|symbol in a discarded section): (.*)", said)
    return set(undefined), set(re.findall(r"duplicate symbol: (.*)", said))
