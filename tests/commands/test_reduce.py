"""`reduce`."""

from pathlib import Path

import pytest

from tests.support import reductions, samples, tools
from tests.support.paths import DEVRT, FIXTURES, GRID

RPC = FIXTURES / "rpc-client"
FILE_CHECK = [tools.needs_llvm(), tools.needs(tools.path_of("FileCheck"))]


def test_an_unused_variable_needs_nothing_else(cli):
    assert cli("reduce grid_points --policy lto,amdgpu-lto -o test.ll", GRID / "grid.22.o").json["written"] == [
        "test.ll"
    ]
    assert Path("test.ll").read_text().partition("; END.")[2].split("\n")[2:-1] == [
        'target triple = "amdgcn-amd-amdhsa"',
        "@grid_points = protected addrspace(1) global i32 0",
    ]


def test_a_use_that_saves_a_variable_stays(cli):
    test = cli("reduce kernel_used --policy amdgpu-lto,generic", GRID / "grid.22.o", DEVRT).json["test"]
    assert ("amdgpu_kernel" in test, reductions.ir_lines(test) <= 10) == (True, True)


def test_a_hypothetical_half_is_not_run(cli):
    run = cli.cd(RPC)(
        "reduce __llvm_rpc_client app.22.amdgcn.bc --builtin runtime.22.amdgcn.bc --policy lto,lto+rpc-client"
    )
    running = [line for line in run.json["test"].splitlines() if "RUN:" in line and "FileCheck" in line]
    assert (len(running), "LOST" in running[0], "LLVM has no lto+rpc-client yet" in run.json["notes"][0]) == (
        1,
        True,
        True,
    )


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("kernel_used --policy lto,amdgpu-lto", 3, "both export"),
        ("grid_point --policy lto,amdgpu-lto", 2, "grid_points"),
        ("grid_points --policy lto", 2, "two policies"),
    ],
)
def test_nothing_is_written_without_a_difference(cli, arguments, code, said):
    run = cli(f"reduce {arguments} -o test.ll", GRID / "grid.22.o")
    assert (run.code, said in run.err, Path("test.ll").exists()) == (code, True, False)


def test_a_name_is_never_a_command_for_lit(cli):
    name = "x RUN: touch owned"
    test = cli("reduce --policy lto,amdgpu-lto", name, samples.device("a.ll", samples.variables([name]))).json["test"]
    assert "RUN: touch" not in test.partition("; END.")[0]


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=FILE_CHECK) for seed in range(12)])
def test_real_llvm_passes_the_test_and_fails_it_without_the_flag(tmp_path, seed):
    assert [fault for case in reductions.random_case(seed, tmp_path) if (fault := reductions.judged(*case)[0])] == []


@pytest.mark.parametrize("arch", [pytest.param("amdgcn", marks=FILE_CHECK)])
def test_real_llvm_loses_the_rpc_client_of_the_reduced_library(cli, arch):
    command = f"reduce __llvm_rpc_client app.22.{arch}.bc --builtin runtime.22.{arch}.bc --policy lto,lto+rpc-client"
    assert reductions.passes(cli.cd(RPC)(command).json["test"])
