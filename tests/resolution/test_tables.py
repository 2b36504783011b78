"""Small tables for the rules that decide what resolves on a GPU."""

import shutil
from pathlib import Path

import pytest

from internalize.gpus.targets import CodeTarget, Gpu
from tests.support import samples
from tests.support.paths import FIXTURES, GRID, HIP

CUDA = FIXTURES / "cuda-basic"


@pytest.mark.parametrize(
    ("arch", "format", "gpu", "runs"),
    [
        ("sm_90", "ptx", "sm_100", True),
        ("sm_90", "ptx", "sm_89", False),
        ("sm_90a", "ptx", "sm_90", True),
        ("sm_90a", "ptx", "sm_100", False),
        ("sm_100f", "ptx", "sm_103", True),
        ("sm_100f", "ptx", "sm_120", False),
        ("sm_80", "cubin", "sm_86", True),
        ("sm_86", "cubin", "sm_80", False),
        ("sm_80", "cubin", "sm_90", False),
        ("sm_100a", "cubin", "sm_103", False),
    ],
)
def test_which_gpus_run_nvidias_code(arch, format, gpu, runs):
    """From the CUDA C++ Programming Guide, "Feature Availability"."""
    assert CodeTarget.of(arch, format).runs_on(Gpu.of(gpu)) == runs


def extents(run):
    return {row["gpu"]: row["resolves"] for row in run.json["gpus"]}


def test_a_program_that_was_not_read_whole_is_unknown_on_every_gpu(cli):
    code = (HIP / "main.gfx90a.co").read_bytes()
    targets = {"hipv4-amdgcn-amd-amdhsa--gfx90a": code, "hipv4-amdgcn-amd-amdhsa--gfx942": code[:2000]}
    Path("damaged.hipfb").write_bytes(samples.bundle(targets))
    run = cli("runs-on damaged.hipfb --need counter")
    assert (run.code, extents(run)["gfx90a"]) == (3, "unknown")


def test_a_name_that_only_the_flag_would_lose_is_unknown(cli):
    assert extents(cli("runs-on", FIXTURES / "toolchains/grid.o")) == {"gfx90a": "unknown"}


@pytest.mark.parametrize(
    ("file", "gpu", "extent", "code"),
    [("app", "gfx90a", "all", 0), ("broken", "gfx1100", "some", 1), ("app", "gfx942", "none", 1)],
)
def test_how_much_resolves(cli, file, gpu, extent, code):
    run = cli(f"runs-on --arch {gpu}" if extent != "none" else f"runs-on --require-arch {gpu}", HIP / file)
    assert (extents(run), run.code) == ({gpu: extent}, code)


def test_a_library_of_only_special_targets_fails_on_another_gpu(cli):
    Path("special.ptx").write_text((CUDA / "main.ptx").read_text().replace("sm_80", "sm_90a"))
    Path("node.txt").write_text("sm_100")
    run = cli("check special.ptx --need counter --machine node.txt")
    assert (run.code, [(f["rule"], f["severity"]) for f in run.json["findings"]]) == (1, [("missing-arch", "error")])


@pytest.mark.parametrize(("gpus", "certainty"), [("gfx1100\ngfx90a", "confirmed"), ("gfx90a\ngfx1100", "likely")])
def test_the_first_gpu_decides_how_certain_a_cause_is(cli, gpus, certainty):
    Path("node.txt").write_text(gpus)
    Path("run.log").write_text("hipErrorNotFound: named symbol not found\n")
    [diagnosis] = cli("diagnose --log run.log --machine node.txt", HIP / "broken").json["diagnoses"]
    assert (diagnosis["causes"][0]["rule"], diagnosis["causes"][0]["certainty"]) == ("missing", certainty)


@pytest.mark.parametrize(("file", "is_confirmed"), [("./app", True), ("/opt/libother.so", False)])
def test_a_message_about_a_file_that_was_not_given_is_never_confirmed(cli, file, is_confirmed):
    Path("run.log").write_text(f"Cannot find CO in the bundle {file} for ISA: amdgcn-amd-amdhsa--gfx942\n")
    [diagnosis] = cli("diagnose --log run.log", HIP / "app").json["diagnoses"]
    assert diagnosis["confirmed"] == is_confirmed


@pytest.mark.parametrize(("is_same", "images"), [(True, 2), (False, 4)])
def test_another_hip_compilation_id_separates_an_object_from_its_program(cli, is_same, images):
    program = (HIP / "rdc-app.22.new").read_bytes()
    if not is_same:
        for unit in {
            program[at + 11 : at + 19] for at in range(len(program)) if program.startswith(b"__hip_cuid_", at)
        }:
            program = program.replace(b"__hip_cuid_" + unit, b"__hip_cuid_" + unit[::-1])
    Path("app").write_bytes(program)
    assert len(cli("check app", HIP / "rdc-main.22.new.o", HIP / "rdc-second.22.new.o").json["images"]) == images


@pytest.mark.parametrize(("program", "blames_flag"), [("grid-flagged", True), ("hidden", False)])
def test_an_unused_kernel_environment_rules_the_flag_out(cli, program, blames_flag):
    for name in ("grid-flagged", "grid.o"):
        shutil.copy(FIXTURES / "toolchains" / name, ".")
    healthy = (FIXTURES / "toolchains/grid-healthy").read_bytes()
    device = healthy.index(b"\x7fELF", 4)
    end = healthy.index(b"grid_points\0", healthy.index(b"grid_points\0", device) + 1) + 12
    Path("hidden").write_bytes(
        healthy[:device] + healthy[device:end].replace(b"grid_points", b"xxxxxxxxxxx") + healthy[end:]
    )
    run = cli("check grid.o", program)
    assert (run.code, run.findings["grid_points"]["rule"] == "internalized") == (1, blames_flag)


def test_the_flag_and_a_version_script_are_both_given_where_both_fit(cli):
    fix = cli("check", GRID / "app-flag", GRID / "grid.22.o").findings["grid_points"]["fix"]
    assert "link without -amdgpu-internalize-symbols" in fix and "version script" in fix


def test_an_archive_that_shows_a_link_without_the_flag_settles_its_spare_members(cli):
    members = {name: (FIXTURES / "toolchains" / name).read_bytes() for name in ("loop.o", "grid.o")}
    Path("lib.a").write_bytes(samples.archive(members))
    codes = [cli("check lib.a", *more).code for more in ([], [FIXTURES / "toolchains/loop-healthy"])]
    assert codes == [3, 0]
