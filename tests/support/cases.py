"""Builds a case of fixtures/cases in the working directory. Its README describes case.json."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from . import tools
from .paths import FIXTURES

CASES = FIXTURES / "cases"


def marks(name):
    """Skips a case whose build.sh runs a tool that is absent."""
    script = (CASES / name / "build.sh").read_text()
    programs = [shutil.which(tool) for tool in ("nvcc", "cmake", "ninja", "zstd") if re.search(rf"\b{tool} ", script)]
    programs += [shutil.which("x86_64-linux-gnu-accel-nvptx-none-gcc-12")] if "-foffload" in script else []
    return [tools.needs(*programs), *([tools.needs_llvm()] if re.search("clang|llvm-|llc|lld", script) else [])]


def every_case():
    return [pytest.param(path.parent.name, marks=marks(path.parent.name)) for path in sorted(CASES.glob("*/case.json"))]


def sh(script):
    path = f"{tools.path_of('')}:{os.environ['PATH']}"
    environment = {**os.environ, "FIXTURES": str(FIXTURES), "PATH": path, "PYTHON": sys.executable}
    done = subprocess.run(["sh", "-euc", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def build(name):
    """Returns the case's checks."""
    shutil.copytree(CASES / name, ".", dirs_exist_ok=True)
    sh(". ./build.sh")
    return json.loads((CASES / name / "case.json").read_text())["checks"]
