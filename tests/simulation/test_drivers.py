"""The verdict when nothing shows how IR is linked, and the output of other toolchains."""

import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from tests.support import samples, tools
from tests.support.paths import FIXTURES, GRID, GRID_LOST, HIP, expected

TOOLCHAINS = FIXTURES / "toolchains"


@pytest.mark.parametrize(
    ("path", "code", "policy", "source"),
    [
        (HIP / "rdc-main.22.old.o", 0, "amdgpu-lto", "driver"),
        (TOOLCHAINS / "globals.o", 1, "amdgpu-lto", "driver"),
        (TOOLCHAINS / "loop.o", 0, "lto", "driver"),
        (TOOLCHAINS / "grid.o", 3, "lto", "driver"),
    ],
)
def test_with_no_evidence_of_the_link_the_driver_decides(cli, path, code, policy, source):
    run = cli("check", path)
    assert (run.code, {(image["policy"], image["policy_from"]) for image in run.json["images"]}) == (
        code,
        {(policy, source)},
    )


def test_what_only_the_flag_would_lose_is_a_warning_and_the_report_says_how_to_choose(cli):
    run = cli("check", TOOLCHAINS / "grid.o")
    finding = run.findings["grid_points"]
    assert (finding["rule"], finding["severity"]) == ("internalized", "warning")
    assert finding["cause"].startswith("only if linked with")
    assert "--policy driver" in run.err
    assert cli("check --policy driver", TOOLCHAINS / "grid.o").code == 0


def test_for_ir_of_no_known_producer_the_pass_is_the_question(cli):
    run = cli("check --need v", samples.device("by-hand.ll", "@v = protected addrspace(1) global i32 0"))
    assert (run.code, run.json["images"][0]["policy"]) == (1, "amdgpu-lto")


def test_the_flag_without_the_device_runtime_is_never_clean(cli):
    run = cli("check --policy amdgpu-lto", TOOLCHAINS / "loop.o")
    assert (run.code, "_kernel_environment" in run.err) == (3, True)


@pytest.mark.parametrize("name", ["grid", "loop"])
def test_what_the_flag_loses_with_the_real_runtime(cli, name):
    lost = set(expected("toolchains")["lost"][name])
    assert cli("check", TOOLCHAINS / f"{name}-flagged").lost == lost
    assert cli("check --policy amdgpu-lto", TOOLCHAINS / f"{name}.o", TOOLCHAINS / "libompdevice.a").lost == lost


def test_the_objects_explain_their_program_and_an_older_baseline_still_accepts_it(cli):
    inputs = [GRID / "app-flag", GRID / "grid.22.o"]
    run = cli("check", *inputs)
    assert (run.rules, len(run.json["images"])) == ({("internalized", name) for name in GRID_LOST}, 1)
    assert len(cli("check --policy lto", *inputs).json["images"]) == 2
    assert cli("check --baseline", GRID / "baseline.v1.json", *inputs).code == 0


def test_a_runtime_archive_adds_no_targets(cli):
    runtime = (FIXTURES / "common/devrt.22.full.bc").read_bytes()
    archs = ("gfx908", "gfx90a", "gfx1100")
    members = {f"{arch}.o": samples.bundle({f"openmp-amdgcn-amd-amdhsa--{arch}": runtime}) for arch in archs}
    Path("runtime.a").write_bytes(samples.archive(members))
    run = cli("check --policy lto runtime.a", GRID / "grid.22.o")
    assert (run.code, [image["arch"] for image in run.json["images"]], run.json["notes"]) == (0, ["gfx90a"], [])


def test_llvm_23_hides_its_profile_version_by_design(cli):
    run = cli("check --policy driver", TOOLCHAINS / "profile.23.o")
    assert (run.lost, run.json["images"][0]["llvm"]) == (set(), 23)


def test_text_from_a_newer_llvm_is_not_called_invalid(cli):
    samples.device("new.ll", '@v = future global i32 0\n!llvm.ident = !{!0}\n!0 = !{!"clang version 24.0.0git"}')
    assert "LLVM 24 wrote this IR, and it is too new" in cli("check new.ll").err


def test_fortran_names(cli):
    samples.device("tide.ll", samples.variables(["_QMtideElevel"]))  # As flang 22 names `level` in module `tide`.
    assert cli("check tide.ll --policy lto --need tide::level").code == 0
    assert "resolve tide::level\n\n  symbol     _QMtideElevel" in cli.text("check tide.ll --need tide::level").out


@tools.needs_llvm()
def test_an_unnamed_global_is_not_exported_after_lto(cli):
    samples.device("a.ll", "@0 = addrspace(1) global i32 0\n@p = addrspace(1) global ptr addrspace(1) @0")
    tools.run("opt", "a.ll", "-o", "a.bc")
    tools.link("a.co", "a.bc")
    assert {name for name, row in cli("symbols a.bc --policy lto").symbols.items() if row["exported"]} == {"p"}
    assert tools.exports("a.co") == {"p"}


@tools.needs_llvm()
def test_the_upstream_sycl_wrapper_passes_an_offload_binary(cli):
    symbols = struct.pack("<III", 1, 12, 8) + b"_Z4stepi"
    strings = {"triple": b"amdgcn-amd-amdhsa", "arch": b"gfx90a", "symbols": symbols}
    Path("image").write_bytes(samples.offload_binary_v2([((HIP / "main.gfx90a.co").read_bytes(), strings)]))
    Path("wrapper.c").write_text(
        '__attribute__((section(".llvm.offloading"))) static const char image[] = {\n#embed "image"\n};\n'
        "void __sycl_register_lib(const void *, long);\n"
        "__attribute__((constructor)) static void start(void) { __sycl_register_lib(image, sizeof image); }\n"
    )
    tools.run("clang", "-std=c23", "-w", "-funsigned-char", "-O1", "-shared", "-fPIC", "wrapper.c", "-o", "lib.so")
    run = cli("check lib.so")
    assert (run.lost, run.json["problems"]) == ({"_Z4stepi"}, [])


@tools.needs(shutil.which("nvcc"))
def test_old_bitcode_with_no_string_table(cli):
    jobs = subprocess.run(["nvcc", "--dryrun", "-c", "a.cu"], capture_output=True, text=True).stderr
    library = re.search(r"NVVMIR_LIBRARY_DIR=(.*)", jobs)[1] + "/libdevice.10.bc"
    assert cli("symbols --policy none", library).symbols["__nv_sinf"]["exported"]
