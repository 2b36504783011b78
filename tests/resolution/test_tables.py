"""Small tables for the rules that decide what resolves on a GPU."""

import shutil
import struct
from pathlib import Path

import pytest

from internalize import Options
from internalize.commands.analysis import Analysis
from internalize.commands.check import COMMAND
from internalize.gpus.targets import CodeTarget, Gpu
from internalize.programs.fat_binaries import Program
from internalize.programs.image_selection import features_needed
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


def test_an_image_in_data_has_to_load_once_a_name_in_it_is_needed(cli):
    run = cli("check --need counter --require-arch gfx942", FIXTURES / "cases/zeroed-tables/zeroed.o")
    assert ("missing-arch", "gfx942") in run.rules


@pytest.mark.parametrize(("gpus", "code"), [("sm_70\nsm_75", 1), ("sm_70\nsm_80", 3), ("sm_80\nsm_86", 0)])
def test_it_matters_which_gpu_is_visible_only_if_they_differ(cli, gpus, code):
    Path("node.txt").write_text(f"{gpus}\nCUDA_VISIBLE_DEVICES=0\n")
    assert cli("check --machine node.txt", CUDA / "nvcc-app").code == code


@pytest.fixture
def uneven(cli):
    """A library whose second fat binary has lost its last image, which is for gfx90a."""
    before, magic, after = (HIP / "libtwo.22.so").read_bytes().rpartition(b"__CLANG_OFFLOAD_BUNDLE__")
    start, size = struct.unpack_from("<QQ", after, after.index(b"hipv4-amdgcn-amd-amdhsa--gfx90a") - 24)
    bundle = bytearray(magic + b"\2" + after[1:])
    bundle[start : start + size] = bytes(size)
    Path("libuneven.so").write_bytes(before + bundle)
    return "libuneven.so"


def test_a_fat_binary_that_lacks_a_target_of_the_rest(cli, uneven):
    assert {rule for rule, _ in cli("check", uneven).rules} == {"uneven-targets"}


@pytest.mark.parametrize(("gpu", "code"), [("gfx90a", 0), ("gfx942", 1)])
def test_a_dispatcher_fails_only_where_it_has_nothing(cli, uneven, monkeypatch, gpu, code):
    assert cli("check --require-arch", gpu, uneven).code == 1
    monkeypatch.setattr(Program, "is_dispatcher", True)
    assert cli("check --require-arch", gpu, uneven).code == code


def test_an_image_that_does_not_load_takes_every_name_with_it(cli):
    body = "declare hidden void @absent()\n" + samples.KERNEL.replace(
        "{", '"target-cpu"="gfx90a" {\ncall void @absent()'
    )
    Path("link.txt").write_text(f"ld.lld -shared -plugin-opt=mcpu=gfx90a {samples.device('a.ll', body)} -o a.co")
    assert extents(cli("runs-on --need k --link-command link.txt")) == {"gfx90a": "none"}


@pytest.mark.parametrize(("inputs", "code"), [(["both"], 0), (["both/app", "other/nvcc-app"], 1)])
def test_another_vendors_program_is_excused_only_by_one_that_comes_with_it(cli, inputs, code):
    for folder, program in (("both", HIP / "app"), ("both", CUDA / "nvcc-app"), ("other", CUDA / "nvcc-app")):
        Path(folder).mkdir(exist_ok=True)
        shutil.copy(program, folder)
    assert cli("check --require-arch sm_80", *inputs).code == code


@pytest.mark.parametrize(
    ("edit", "images"), [((b"", b""), 1), ((b"grid_points", b"grid_pointz"), 2), ((b"gfx90a", b"gfx908"), 2)]
)
def test_an_object_gives_way_only_to_a_program_that_it_could_have_made(cli, edit, images):
    Path("grid.o").write_bytes((GRID / "grid.22.o").read_bytes().replace(*edit))
    assert len(cli("check grid.o", GRID / "app-normal").json["images"]) == images


def test_ir_with_a_kernel_that_the_program_lacks_is_not_part_of_it(cli):
    ir = samples.variables(["counter"]).replace("global", "externally_initialized global") + samples.KERNEL
    assert len(cli("check --arch gfx90a", samples.device("a.ll", ir), HIP / "app").json["images"]) == 2


def test_a_link_is_simulated_if_its_output_is_another_program(cli):
    for name in ("grid.o", "libompdevice.a", "link.txt"):
        shutil.copy(FIXTURES / "toolchains" / name, ".")
    shutil.copy(FIXTURES / "toolchains/loop-healthy", Path("link.txt").read_text().partition("-o ")[2].split()[0])
    assert "grid_points" in cli("check --link-command link.txt").lost


@pytest.mark.parametrize(("release", "code"), [("rocm-6.1", 1), ("rocm-7.2", 0)])
def test_a_release_may_not_know_the_gpu_at_all(cli, release, code):
    samples.device("a.ll", samples.KERNEL.replace("()", '() "target-cpu"="gfx950"'))
    assert cli("check a.ll --need k --require-arch gfx950 --runtime", release).code == code


@pytest.mark.parametrize(("file", "is_zstd"), [("size.fatbin", True), ("speed.fatbin", False)])
def test_only_a_zstd_fat_binary_asks_the_driver_for_zstd(file, is_zstd):
    [program] = Analysis.of(COMMAND, [CUDA / file], Options()).build.programs
    [fat] = program.fat_binaries
    assert any(f.kind == "zstd" for image in fat.images for f in features_needed(image, Gpu("sm_80"), fat)) == is_zstd


def test_a_report_of_some_gpus_is_not_taken_for_the_whole(cli):
    cli("check --arch gfx90a -o part.json", HIP / "app")
    assert (cli("diff", HIP / "app", "part.json").code, cli("diff --arch gfx90a", HIP / "app", "part.json").code) == (
        3,
        0,
    )


@pytest.mark.parametrize(("given", "certainty"), [("top/app", "confirmed"), ("top", "likely")])
def test_only_code_that_is_known_to_have_run_is_confirmed(cli, given, certainty):
    Path("top").mkdir()
    shutil.copy(HIP / "app", "top")
    shutil.copy(CUDA / "nvcc-app", "top")
    Path("run.log").write_text("HIP error: invalid device function\n")
    Path("node.txt").write_text("gfx942\n")
    [diagnosis] = cli("diagnose --log run.log --machine node.txt", given).json["diagnoses"]
    assert diagnosis["causes"][0]["certainty"] == certainty
