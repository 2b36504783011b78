"""diff, baselines and settings."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from internalize.names import stable

from .support import samples, tools
from .support.paths import DEVRT, FIXTURES, GRID, GRID_INPUTS, GRID_LOST, HIP, ROOT
from .support.samples import KERNEL, device


def changes(run, kind):
    return {change["symbol"] for change in run.json["changes"] if change["change"] == kind}


def test_diff_of_two_builds(cli):
    run = cli.cd("openmp-grid-points")("diff app-normal app-flag")
    assert (run.code, changes(run, "lost"), run.findings.keys()) == (1, GRID_LOST, GRID_LOST)
    back = cli("diff app-flag app-normal")
    assert (back.code, changes(back, "gained")) == (0, GRID_LOST)


@pytest.mark.parametrize("build", [GRID / "app-flag", GRID / "grid.22.o", HIP / "broken", HIP / "main.gfx90a.co"])
def test_a_build_against_itself(cli, build):
    run = cli("diff", build, build)
    assert (run.code, run.json["changes"], run.json["findings"]) == (0, [], [])


def test_diff_against_a_saved_report(cli):
    for name in ("normal", "flag"):
        cli(f"check -o {name}.json", GRID / f"app-{name}")
    assert cli("diff normal.json", GRID / "app-flag").findings.keys() == GRID_LOST
    assert cli("diff normal.json flag.json").findings.keys() == GRID_LOST
    assert cli("diff", GRID / "app-normal", "normal.json").code == 0
    cli("check absent -o failed.json", GRID / "app-normal")
    assert cli("diff failed.json normal.json").code == 3


def test_diff_of_a_library_goes_by_its_exports(cli):
    device("old.ll", samples.variables(["a", "b", "_ZL1s.static.1f"]))
    device("new.ll", samples.variables(["a", "c", "_ZL1s.static.2e"]))
    run = cli("diff old.ll new.ll --policy lto")
    assert (run.code, changes(run, "lost"), changes(run, "gained")) == (1, {"b"}, {"c"})


def test_a_name_that_the_host_stopped_needing_is_not_lost(cli):
    run = cli("diff", HIP / "libtwo.22.so", HIP / "app")
    assert (run.code, changes(run, "dropped")) == (0, {"_Z11second_stepv", "second_used", "second_unused"})


def test_a_target_that_vanished(cli):
    assert cli("diff", HIP / "app", HIP / "main.aarch64.o").rules == {("missing-arch", "gfx1100")}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("__omp_offloading_fe00_1a_main_l28", "__omp_offloading_30_99ff_main_l31"),
        ("__omp_offloading_1_2__Z1fv_l2_kernel_environment", "__omp_offloading_1_3__Z1fv_l4_kernel_environment"),
        ("__profc___omp_offloading_1_2_main_l2", "__profc___omp_offloading_1_3_main_l9"),
        ("_ZL1k.intern.db956436e78dd5fa", "_ZL1k.intern.123456789abcdef"),
        ("_ZL1v__static__aa", "_ZL1v__static__bb"),
        ("__llvm_profile_sections_12ab", "__llvm_profile_sections_f"),
    ],
)
def test_names_that_a_rebuild_changes(first, second):
    assert stable(first) == stable(second) == stable(stable(first))
    assert stable(first) != stable("x" + second.replace("main", "other"))


@tools.needs_llvm()
def test_a_baseline_survives_a_rebuild_elsewhere_and_not_a_new_loss(cli):
    assert cli("check --write-baseline base.json", *GRID_INPUTS).code == 0

    def rebuilt(source):
        Path("grid.c").write_text(source)
        options = ["-fopenmp", "-fopenmp-version=51", "--offload-arch=gfx90a", *tools.BARE, "-O2", "-c"]
        tools.run("clang", *options, "grid.c", "-o", "grid.o")
        return cli("check --baseline base.json grid.o", DEVRT)

    source = "\n\n" + (GRID / "grid.c").read_text()
    run = rebuilt(source)
    assert (run.code, len(run.json["accepted"]), "stale" in run.json) == (0, 6, False)
    assert run.lost != GRID_LOST
    run = rebuilt(source.replace("int dead_only", "int another;\nint dead_only"))
    assert (run.code, run.rules) == (1, {("internalized", "another")})


def test_the_first_baseline_format_still_opens(cli):
    run = cli("check --baseline", GRID / "baseline.v1.json", *GRID_INPUTS)
    assert (run.code, {item["finding"]["symbol"] for item in run.json["accepted"]}) == (0, GRID_LOST)
    assert "only the host reads it" in {item["reason"] for item in run.json["accepted"]}


def test_a_rewrite_keeps_reasons_and_a_stale_entry_is_reported(cli):
    command = "check a.ll --need a --need b"
    device("a.ll", samples.variables(["a", "b"]))
    cli(command, "--write-baseline=base.json")
    document = json.loads(Path("base.json").read_text())
    document["accepted"][0]["reason"] = "café"
    Path("base.json").write_text(json.dumps(document))
    run = cli("check a.ll --need a --baseline base.json")
    assert (run.code, [entry["symbol"] for entry in run.json["stale"]]) == (0, ["b"])
    assert "stale baseline entry: internalized b" in cli.text("check a.ll --need a --baseline base.json").out
    cli("check a.ll --need a --write-baseline base.json")
    assert [(e["symbol"], e["reason"]) for e in json.loads(Path("base.json").read_text())["accepted"]] == [
        ("a", "café")
    ]


def test_one_entry_does_not_cover_a_second_name_of_its_shape(cli):
    names = ["_ZL1v.static.1a", "_ZL1v.static.2b"]
    device("a.ll", samples.variables(names))
    cli("check a.ll --write-baseline base.json --need", names[0])
    assert cli("check a.ll --baseline base.json --need", names[1]).code == 0
    assert cli("check a.ll --baseline base.json --need", names[0], "--need", names[1]).code == 1


def test_a_baseline_is_per_target_and_keeps_those_not_checked(cli):
    cli("check --write-baseline base.json", HIP / "broken")
    before = Path("base.json").read_text()
    assert "stale" not in cli("check --arch gfx90a --write-baseline base.json", HIP / "broken").json
    assert Path("base.json").read_text() == before
    Path("base.json").write_text(before.replace("gfx1100", "gfx90a"))
    assert cli("check --baseline base.json", HIP / "broken").code == 1


def test_no_baseline_is_written_over_another_file_or_from_half_a_check(cli):
    Path("notes.json").write_text("{}")
    assert cli("check --write-baseline notes.json", *GRID_INPUTS).code == 3
    assert cli("check --write-baseline base.json absent", GRID / "app-normal").code == 3
    assert os.listdir() == ["notes.json"]
    assert Path("notes.json").read_text() == "{}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"internalize-baseline": 2, "accepted": []}', "version 2"),
        ('{"internalize-baseline": 1, "accepted": [{"rule": "missing", "symbol": "a", "raeson": ""}]}', "'reason'?"),
        ('{"internalize-baseline": 1, "accepted": [{"rule": "mising", "symbol": "a"}]}', "'missing'?"),
        ('{"internalize-baseline": 1,', "line 1"),
    ],
)
def test_a_bad_baseline(cli, text, message):
    Path("base.json").write_text(text)
    run = cli("check --baseline base.json", *GRID_INPUTS)
    assert run.code == 3
    assert "base.json" in run.err
    assert message in run.err


@pytest.mark.parametrize(("name", "table"), [("internalize.toml", ""), ("pyproject.toml", "[tool.internalize]\n")])
def test_settings_apply_from_any_subdirectory_and_flags_win(cli, monkeypatch, name, table):
    Path(name).write_text(table + 'policy = "lto"\nneed-file = "api.txt"\nstrict = true\n')
    Path("api.txt").write_text("v\n")
    os.mkdir("sub")
    monkeypatch.chdir("sub")
    device("a.ll", samples.variables(["v"]) + KERNEL)
    assert (cli("check a.ll").code, cli("check a.ll").needs("option")) == (0, {"v"})
    assert cli("check a.ll --policy amdgpu-lto").lost == {"v"}
    assert cli("check a.ll --no-config").needs("option") == set()
    warns = FIXTURES / "reports/undefined-reference/device.ll"
    assert (cli("check a.ll", warns).code, cli("check a.ll --no-strict", warns).code) == (1, 0)


def test_the_first_settings_format_still_opens(cli):
    run = cli.cd("openmp-grid-points").text("check --config settings.v1.toml", *GRID_INPUTS)
    assert (run.code, len(run.json["accepted"]), run.json["images"][0]["opt_level"]) == (0, 6, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('polcy = "lto"', "did you mean 'policy'?"),
        ('need_file = ["a"]', "did you mean 'need-file'?"),
        ("strict = 1", "true or false"),
        ("llvm = 9", "14 to 22"),
        ('format = "pdf"', "format must be"),
        ("policy = ", "not valid TOML"),
    ],
)
def test_bad_settings(cli, text, message):
    Path("internalize.toml").write_text(text)
    run = cli.text("check", *GRID_INPUTS)
    assert run.code == 2
    assert message in run.err


@pytest.mark.parametrize("setting", ['preserve = ["{}:f"]', 'no-preserve = "{}:f"', 'policy = "{}:f"'])
def test_settings_never_import_code_unasked(cli, tmp_path, setting):
    module = tmp_path.name
    Path(f"{module}.py").write_text("open('ran', 'w').close()\ndef f(symbol, context): return 'yes'")
    Path("internalize.toml").write_text(setting.format(module))
    run = cli("check", *GRID_INPUTS)
    assert (run.code, Path("ran").exists()) == (2, False)
    assert "--allow-plugins" in run.err
    if setting.startswith("preserve"):
        assert (cli("check --allow-plugins", *GRID_INPUTS).code, Path("ran").exists()) == (0, True)


@tools.needs(shutil.which("cmake"), shutil.which("ctest"))
@pytest.mark.parametrize(("app", "passes"), [("app-normal", True), ("app-flag", False)])
def test_the_cmake_recipe(tmp_path, app, passes):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    configure = ["cmake", "-S", ROOT / "examples/cmake", "-B", tmp_path, f"-DAPP={GRID / app}"]
    subprocess.run(configure, env=environment, check=True, capture_output=True)
    done = subprocess.run(["ctest", "--output-on-failure"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode == 0) == passes
    assert ("cannot resolve grid_points" in done.stdout) != passes


def test_the_first_report_format_still_opens(cli):
    assert cli("diff", GRID / "report.v1.json", GRID / "app-flag").findings.keys() == GRID_LOST
