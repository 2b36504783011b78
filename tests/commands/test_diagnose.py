import io
import re
from pathlib import Path

import pytest

from internalize import Options
from internalize.diagnosis import logs
from tests.support import samples
from tests.support.paths import DEVRT, FIXTURES, GRID, GRID_LOST, expected

FLAG = "-amdgpu-internalize-symbols"
NAMED, NAMELESS = (
    [line for line in part.splitlines() if line and not line.startswith("# ")]
    for part in (FIXTURES / "reports/error-lines.txt").read_text().split("# The lines below carry NO symbol name.")
)
MAIN = "__omp_offloading_fe00_20e791_main_l5"
NAMES = [
    *("tide_table", MAIN, MAIN, "tide_table", "__omp_offloading_2a_1b3c5d_loom_weave_l14", "tide_table", "kiln_fault"),
    *("kiln_fire", "tide_table", "tide_table", "mill_stock", "__omp_offloading_2a_1b3c5d_mill_grind_l9"),
    *("_Z10dye_fabricPu6__bf16", "_ZL9reed_hook.static.7e57ab1e5eed0b0e", "plough", "__orchard_abi_level"),
    *("orchard_weigh", "__orchard_abi_level", "orchard_weigh(int)", "_ZTS11LanternGlow", "_ZTS11LanternGlow"),
    *("counter", "counter", "counter", "k", *["__omp_offloading_fe00_1_callback_l21"] * 2),
    *("table", "table", "counter", "helper", "widen_bf16"),
]
DRESSINGS = {
    "plain": "{}\n",
    "no newline": "{}",
    "rank": "[1,12]<stderr>: {}\n",
    "slurm": " 17: {}\n",
    "timestamp, CRLF": "2026-03-01T10:11:12.1234567Z {}\r\n",
    "colour": "\x1b[1;31m{}\x1b[0m\n",
    "progress bar": "42%\r43%\r{}\n",
}


def read(tmp_path, data):
    (tmp_path / "log").write_bytes(data if isinstance(data, bytes) else data.encode())
    return logs.read_log(tmp_path / "log", Options()).failures


@pytest.mark.parametrize("dressing", DRESSINGS.values(), ids=DRESSINGS)
def test_every_format(tmp_path, dressing):
    for line, name in zip([*NAMED, *NAMELESS], [*NAMES, *[None] * len(NAMELESS)], strict=True):
        assert [failure.name for failure in read(tmp_path, dressing.format(line))] == [name], line


def test_ordinary_output_is_no_failure(tmp_path):
    assert read(tmp_path, "3 tests failed\nlaunching kernel foo\nwarning: undefined behaviour\nfile not found\n") == []


@pytest.mark.parametrize(
    "log",
    [
        ":0:hip_global.cpp:109 : Cannot find Symbol with name: \n_Z1kv\n",
        "[3] Cannot find Symbol with name:\r\n[7] other\r\n\r\n[3] _Z1kv \r\n",
        "12:00:01 3: Cannot find Symbol with name:\n12:00:01 3: _Z1kv\n",
        "omptarget \x1b[31merror: \x1b[0mFailed to load \x1b[1mkernel _Z1kv\x1b[0m",
    ],
)
def test_a_name_on_the_next_line_or_inside_colour(tmp_path, log):
    assert [failure.name for failure in read(tmp_path, log)] == ["_Z1kv"]


def test_a_message_whose_name_was_cut_off_is_still_a_failure(tmp_path):
    assert [f.name for f in read(tmp_path, "Cannot find Symbol with name:\nAborted (core dumped)\n")] == [None]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("chunk", [128, 131, 1000])
def test_the_log_is_a_stream(tmp_path, monkeypatch, encoding, chunk):
    monkeypatch.setattr(logs, "_CHUNK", chunk)
    text = ("noise é\r\n" * 7 + "Cannot find Symbol with name:\r\n_Z1kv\r\n" + NAMED[0] + "\r\n") * 50
    found = [(f.name, f.line, f.repeats) for f in read(tmp_path, text.encode(encoding))]
    assert found == [("_Z1kv", 8, 50), ("tide_table", 10, 50)]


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
    assert (run.code, run.rules) == (bool(lost), {("internalized", name) for name in lost})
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
    assert cli("diagnose --log log", GRID / "app-normal").code == 0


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
    for program, code in (("app-flag", 1), ("app-normal", 0)):
        run, found = diagnosis(cli, line, GRID / program)
        assert (run.code, found["confirmed"]) == (code, bool(code))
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
    assert diagnosis(cli, line.format("app"), FIXTURES / "hip-basic/app")[0].code == 0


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


@pytest.mark.parametrize(
    "piece", sorted({line[: len(line) * cut // 4] for line in NAMED + NAMELESS for cut in (3,)})[::7]
)
def test_a_line_of_a_megabyte_is_read_to_its_end(tmp_path, piece):
    line = piece * (2**20 // len(piece)) + " Cannot find the function: last"
    assert "last" in [failure.name for failure in read(tmp_path, line)] or "undefined" in piece


def test_a_log_that_was_copied_from_a_web_page(cli):
    Path("run.log").write_text((GRID / "run.log").read_text().replace(" ", "\xa0"), encoding="utf-8")
    assert [d["symbol"] for d in cli("diagnose --log run.log", GRID / "app-flag").json["diagnoses"]] == ["grid_points"]


@pytest.mark.parametrize(("gpu", "is_the_cause"), [("gfx1100", True), ("gfx90a", False)])
def test_a_loss_on_another_gpu_is_not_the_cause(cli, gpu, is_the_cause):
    """The fixture has lost its kernels on gfx1100 alone."""
    Path("log").write_text(f"launch for ISA: {gpu}: invalid device function\n")
    [diagnosis] = cli("diagnose --log log", FIXTURES / "hip-basic/broken").json["diagnoses"]
    assert diagnosis["confirmed"] == is_the_cause
