import io
import re
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.messages import NAMED, NAMELESS
from tests.support.paths import DEVRT, FIXTURES, GRID, GRID_LOST, expected

FLAG = "-amdgpu-internalize-symbols"


@pytest.mark.parametrize("objects", [["grid.22.o"], ["grid.22.o", DEVRT], ["grid.22.full.bc"]])
def test_the_executable_shows_the_loss_and_the_objects_its_cause(cli, objects):
    run = cli.cd("openmp-grid-points")("diagnose --log run.log app-flag-stripped", *objects)
    [diagnosis] = run.json["diagnoses"]
    assert (run.code, diagnosis["confirmed"], diagnosis["policy"], diagnosis["flag"]) == (1, True, "amdgpu-lto", FLAG)
    assert run.rules == {("internalized", "grid_points")}
    assert "__attribute__((used))" in run.findings["grid_points"]["fix"]
    assert [image["basis"] for image in run.json["images"]] == ["observed"]


def test_the_objects_do_not_blame_an_executable_that_is_whole(cli):
    run = cli.cd("openmp-grid-points")("diagnose --log run.log app-normal grid.22.o")
    assert (run.code, run.json["findings"]) == (0, [])
    assert "do not explain" in run.json["diagnoses"][0]["explanation"]


def test_objects_alone_give_a_prediction_or_the_policies_that_would(cli):
    cli.cd("openmp-grid-points")
    assert cli("diagnose --log run.log grid.22.o").json["diagnoses"][0]["flag"] == FLAG
    run = cli("diagnose --log run.log grid.22.o --policy lto")
    assert run.code == 0
    assert "It would be lost under amdgpu-lto" in run.json["diagnoses"][0]["explanation"]


@pytest.mark.parametrize(("program", "lost"), expected("openmp-host-run")["lost"].items())
def test_real_libomptarget_logs(cli, program, lost):
    run = cli.cd("openmp-host-run")(f"diagnose --log {program}.log {program} run.bc")
    assert (run.code, run.rules) == (1 if lost else 3, {("internalized", name) for name in lost})
    assert [d["flag"] for d in run.json["diagnoses"]] == ["-passes=internalize"] * len(lost)


def test_a_log_about_another_program(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(NAMED[0].encode())))
    run = cli.text("diagnose --log -", GRID / "app-flag")
    assert run.code == 3
    assert "the inputs do not explain this" in run.out
    assert "grid_points" in run.out  # What else fails is mentioned, but not blamed.


def test_a_log_from_another_build_of_the_same_source(cli):
    Path("log").write_text("omptarget error: Failed to load symbol __omp_offloading_1_2_callback_l99")
    run = cli("diagnose --log log", GRID / "app-flag")
    assert [re.sub("_.*_", " ", name) for name in run.findings] == [" l21"]
    assert "from another build" in run.json["diagnoses"][0]["explanation"]


@pytest.mark.parametrize("log", [NAMELESS[0], "nothing of note"])
def test_without_a_name_everything_is_checked(cli, log):
    Path("log").write_text(log)
    assert cli("diagnose --log log", GRID / "app-flag").findings.keys() == GRID_LOST
    assert cli("diagnose --log log", GRID / "app-normal").code == 3


def test_names_that_only_the_log_knows(cli):
    Path("log").write_text("Cannot find the function: plough")
    assert cli("diagnose --log log --policy none", FIXTURES / "reports/kernel-alias/device.ll").rules == {
        ("no-descriptor", "plough")
    }
    Path("log").write_text("lld: error: undefined hidden symbol: orchard_weigh(int)")
    body = "declare hidden void @_Z13orchard_weighi()\n"
    body += "define amdgpu_kernel void @k() {\n call void @_Z13orchard_weighi()\n ret void\n}"
    run = cli("diagnose --log log", samples.device("a.ll", body))
    assert (run.code, run.rules) == (1, {("undefined-reference", "_Z13orchard_weighi")})


def diagnosis(cli, line, *inputs):
    Path("log").write_text(line)
    run = cli("diagnose --log log", *inputs)
    [found] = run.json["diagnoses"]
    return run, found


def test_a_fault_at_nil_runs_the_full_check_and_points_at_the_kernel_environment(cli):
    line = next(line for line in NAMELESS if "(nil)" in line)
    for program, code in (("app-flag", 1), ("app-normal", 3)):
        run, found = diagnosis(cli, line, GRID / program)
        assert (run.code, found["confirmed"]) == (code, False)
        assert "_kernel_environment" in found["explanation"]


def test_the_gpu_in_the_log_decides_which_image_matters(cli):
    line = "No compatible code objects found for: {}\nCannot find Symbol with name: never_launched"
    for gpu, confirmed in (("gfx1100", True), ("gfx90a:sramecc+:xnack-", False)):  # Only gfx1100 has lost it.
        Path("log").write_text(line.format(gpu))
        assert cli("diagnose --log log", FIXTURES / "hip-basic/broken").json["diagnoses"][1]["confirmed"] == confirmed


def test_the_file_in_the_log_has_to_be_among_the_inputs(cli):
    line = "Cannot find CO in the bundle /opt/{} for ISA: amdgcn-amd-amdhsa--gfx90a"
    run, found = diagnosis(cli, line.format("libother.so"), FIXTURES / "hip-basic/app")
    assert (run.code, "libother.so" in found["explanation"]) == (3, True)
    assert diagnosis(cli, line.format("app"), FIXTURES / "hip-basic/app")[0].code == 3


def test_the_sizes_in_the_log_are_compared_with_a_bare_image(cli):
    line = "failed to load global 'counter' due to size mismatch (4 != {})"
    assert diagnosis(cli, line.format(8), FIXTURES / "hip-basic/main.gfx90a.co")[0].rules == {
        ("size-mismatch", "counter")
    }
    assert diagnosis(cli, line.format(4), FIXTURES / "hip-basic/main.gfx90a.co")[0].code == 0


def test_ptx_that_is_too_new_is_answered_from_its_version(cli):
    Path("k.ptx").write_text(".version 9.0\n.target sm_80\n.visible .entry k() { ret; }\n")
    run, _ = diagnosis(cli, "the provided PTX was compiled with an unsupported toolchain.", "k.ptx")
    assert (run.code, run.json["problems"]) == (1, [])
    assert "PTX ISA 9.0, from CUDA 13" in run.findings["sm_80"]["cause"]
    assert [image["version"] for image in cli("images k.ptx").json["images"]] == ["9.0"]


def test_a_log_that_was_copied_from_a_web_page(cli):
    Path("run.log").write_text((GRID / "run.log").read_text().replace(" ", "\xa0"), encoding="utf-8")
    assert [d["symbol"] for d in cli("diagnose --log run.log", GRID / "app-flag").json["diagnoses"]] == ["grid_points"]


@pytest.mark.parametrize(("gpu", "is_the_cause"), [("gfx1100", True), ("gfx90a", False)])
def test_a_loss_on_another_gpu_is_not_the_cause(cli, gpu, is_the_cause):
    """The fixture has lost its kernels on gfx1100 alone."""
    Path("log").write_text("HIP error: invalid device function")
    run = cli("diagnose --log log --require-arch", gpu, FIXTURES / "hip-basic/broken")
    assert ("missing" in causes(run), run.code) == (is_the_cause, 1 if is_the_cause else 3)


def causes(run):
    return {cause["rule"]: cause["certainty"] for cause in reversed(run.json["diagnoses"][0]["causes"])}


def test_with_no_input_it_says_what_the_log_means_and_what_to_collect(cli):
    run, found = diagnosis(cli, "CUDA error: no kernel image is available for execution on the device")
    assert (run.code, found["causes"][0]["rule"], found["confirmed"]) == (3, "missing-arch", False)
    assert "internalize run -- COMMAND" in run.err
    assert "HIP" not in str(found["causes"])


def test_a_cuda_message_is_not_blamed_on_broken_amd_code(cli):
    run, found = diagnosis(cli, "cuModuleGetFunction: CUDA_ERROR_NOT_FOUND", FIXTURES / "hip-basic/broken")
    assert (run.code, run.json["findings"], {cause["rule"] for cause in found["causes"]}) == (3, [], {None})


def test_a_miss_that_successful_runs_print_is_no_fault_in_a_module(cli):
    module, hint = FIXTURES / "hip-basic/main.gfx90a.co", "Cannot find the function: Cijk_Ailk\n"
    assert diagnosis(cli, hint, module)[0].json["findings"] == []
    Path("log").write_text(f"{hint}HIP error: named symbol not found")
    assert cli("diagnose --log log", module).rules == {("missing", "Cijk_Ailk")}


def test_a_name_that_a_terminal_broke_in_two(cli):
    run, found = diagnosis(cli, "omptarget error: Failed to load sym\nbol grid_p\noints\nAborted", GRID / "app-flag")
    assert (run.code, found["symbol"]) == (1, "grid_points")


def test_the_gpu_that_the_runtime_names_wins_over_the_machine(cli):
    Path("node.txt").write_text("gfx90a")
    run, _ = diagnosis(
        cli, "No compatible code objects found for: gfx942", FIXTURES / "hip-basic/app", "--machine=node.txt"
    )
    assert (run.rules, causes(run)) == ({("missing-arch", "gfx942")}, {"missing-arch": "confirmed"})


def test_the_text_has_the_first_cause_in_full_and_a_line_for_each_other(cli):
    Path("log").write_text("HIP error: invalid device function")
    lines = cli.text("diagnose --log log", FIXTURES / "hip-basic/app").out.splitlines()
    labels = [line[2:12].strip() for line in lines if line[2:12].strip() and line.startswith("  ")]
    assert labels == ["log", "meaning", "possible", "fix", "next step", "possible", "possible", "possible"]


def test_the_flag_is_blamed_when_the_device_runtime_is_not_given(cli):
    """The program was linked with the real runtime, whose inlining leaves the kernel's environment with no use."""
    run = cli.cd("toolchains")("check loop-flagged loop.o")
    assert any(name.endswith("_kernel_environment") for name in run.findings)
    assert all(FLAG in finding["cause"] for finding in run.json["findings"])


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("No compatible code objects found for: gfx1152", "--offload-arch=gfx1152"),
        ("GPU 0: Tesla V100-SXM2-16GB\nCUDA error: no kernel image is available", "code=sm_70"),
        ("HSA_OVERRIDE_GFX_VERSION=11.0.0 ./app\naborting with error : HSA_STATUS_ERROR_INVALID_ISA", "unset it"),
    ],
)
def test_with_no_input_the_first_fix_suits_what_the_log_shows(cli, log, words):
    _, found = diagnosis(cli, log)
    assert (found["causes"][0]["certainty"], words in found["causes"][0]["fix"]) == ("possible", True)
