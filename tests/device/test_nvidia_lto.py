"""NVIDIA's LTO IR, through the real nvJitLink. $NVJITLINK is a folder in which its wheel is installed."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import cases, tools

WHEEL = os.environ.get("NVJITLINK", "/nonexistent")
SOURCE = """
__device__ int used_by_kernel, copied_by_host;
extern "C" __global__ void step(int *p) { *p = ++used_by_kernel; }
"""
pytestmark = tools.needs(WHEEL, shutil.which("nvcc"))


@pytest.fixture(params=["--ltoir", "--fatbin"])
def lto(cli, monkeypatch, request):
    Path("a.cu").write_text(SOURCE)
    cases.sh(f"nvcc -gencode arch=compute_80,code=lto_80 -rdc=true {request.param} a.cu -o a.bin")
    monkeypatch.syspath_prepend(WHEEL)
    return "a.bin"


def test_its_names_resolve(cli, lto):
    assert cli("check --need step --need copied_by_host", lto).code == 0
    assert cli("check --need absent", lto).rules == {("missing", "absent")}


def test_the_variable_that_only_the_host_uses_is_lost_under_the_option(cli, lto):
    run = cli("check --need used_by_kernel --need copied_by_host --optimize-unused-variables", lto)
    assert (run.code, run.rules) == (1, {("internalized", "copied_by_host")})


def test_damaged_ir_is_a_named_problem(cli, lto):
    Path(lto).write_bytes((data := Path(lto).read_bytes())[:150] + bytes(len(data) - 150))
    run = cli("check --need step", lto)
    assert (run.code, "a.bin" in run.err) == (3, True)
