"""A clean OpenMP link is proved without the whole optimizer. The answer has to be the same."""

from pathlib import Path

import pytest

from internalize.ir import llvm
from internalize.ir.optimizer import Optimizer
from internalize.rules.link_inspection import LinkInspector
from tests.support import tools
from tests.support.generator import HEADER
from tests.support.paths import DEVRT, FIXTURES

OPENMP = '!llvm.module.flags = !{!0, !1}\n!0 = !{i32 7, !"openmp", i32 51}\n!1 = !{i32 7, !"openmp-device", i32 51}\n'
# As in LLVM 19's runtime, only inlining shows whether the error path is taken.
RUNTIME = """
declare void @rpc_fprintf()
define hidden void @__kmpc_fork(i32 %arguments) alwaysinline {
  %many = icmp ugt i32 %arguments, 32
  br i1 %many, label %error, label %done
error:
  call void @rpc_fprintf()
  br label %done
done:
  ret void
}
"""
PROGRAM = """
declare void @__kmpc_fork(i32)
define protected amdgpu_kernel void @k() {
  call void @__kmpc_fork(i32 ARGUMENTS)
  ret void
}
"""


def write(arguments):
    Path("runtime.ll").write_text(HEADER + RUNTIME + OPENMP)
    Path("program.ll").write_text(HEADER + PROGRAM.replace("ARGUMENTS", str(arguments)) + OPENMP)


@tools.needs_llvm()
@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize("arguments", [2, 33])
def test_the_runtimes_error_path_counts_if_lld_keeps_it(cli, arguments, level):
    write(arguments)
    for name in ("program", "runtime"):
        tools.run("llvm-as", f"{name}.ll")
    tools.run(
        "ld.lld", "-shared", f"--lto-O{level}", "-plugin-opt=mcpu=gfx90a", "program.bc", "runtime.bc", "-o", "a.co"
    )
    real = {name for name, letter in tools.symbol_table("a.co", "-D").items() if letter == "U"}
    assert cli(f"check program.ll runtime.ll --policy lto -O{level}").findings.keys() == real


@pytest.mark.skipif(not llvm.is_exact(), reason="this llvmlite hides LLVM's LTO pipeline")
def test_a_dead_error_path_does_not_take_the_whole_optimizer(cli, monkeypatch):
    write(2)
    monkeypatch.delattr(Optimizer, "lto")
    assert cli("check program.ll runtime.ll --policy lto").json["findings"] == []


@pytest.mark.parametrize("bitcode", sorted(FIXTURES.glob("openmp-*/*.22.full.bc")), ids=lambda path: path.name)
def test_the_names_that_the_runtime_probes_are_those_of_a_simulation(cli, monkeypatch, bitcode):
    quick = cli("check --policy lto", bitcode, DEVRT)
    monkeypatch.setattr(LinkInspector, "surely_clean", lambda *_: None)
    assert cli("check --policy lto", bitcode, DEVRT) == quick
