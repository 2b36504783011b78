"""Baselines."""

import json
import os
from pathlib import Path

import pytest

from tests.support import samples, tools
from tests.support.paths import DEVRT, GRID, GRID_INPUTS, GRID_LOST, HIP
from tests.support.samples import device


@tools.needs_llvm()
def test_a_baseline_survives_a_rebuild_elsewhere_and_not_a_new_loss(cli):
    assert cli("check --policy amdgpu-lto --write-baseline base.json", *GRID_INPUTS).code == 0

    def rebuilt(source):
        Path("grid.c").write_text(source)
        options = ["-fopenmp", "-fopenmp-version=51", "--offload-arch=gfx90a", *tools.BARE, "-O2", "-c"]
        tools.run("clang", *options, "grid.c", "-o", "grid.o")
        return cli("check --policy amdgpu-lto --baseline base.json grid.o", DEVRT)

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


def test_ignore_accepts_by_pattern_and_target(cli):
    cli.cd("hip-basic")
    lost = cli("check broken").lost
    run = cli("check broken --ignore *@GFX1100")
    assert (run.code, len(run.json["accepted"])) == (0, len(lost))
    assert cli("check broken --ignore *@gfx90a").code == 1
    assert set(cli("check broken --ignore coeffs* --ignore fill<float>*").findings) == {
        name for name in lost if "coeffs" not in name and "fill" not in name
    }


def test_an_ignore_pattern_that_matches_nothing_is_stale(cli):
    run = cli.cd("hip-basic")("check app --ignore gone*")
    assert (run.code, [entry["symbol"] for entry in run.json["stale"]]) == (0, ["gone*"])
    assert cli("check app --ignore @").code == 0
    assert cli("check app --ignore a@").code == 2


def test_a_further_warning_is_not_accepted(cli):
    def build(*lines):
        names = [f"@__omp_offloading_1_2_f_l{line}" for line in lines]
        calls = "".join(f"  call void {name}()\n" for name in names)
        declared = "".join(f"declare void {name}()\n" for name in names)
        return device("a.ll", f"{declared}define protected amdgpu_kernel void @k() {{\n{calls}  ret void\n}}")

    assert cli("check --strict --write-baseline b.json", build(1)).code == 0
    run = cli("check --strict --baseline b.json", build(1, 2))
    assert (run.code, [finding["severity"] for finding in run.json["findings"]]) == (1, ["warning"] * 2)


def with_entries(cli, *entries, **more):
    device("a.ll", samples.variables(["a", "b"]))
    Path("base.json").write_text(json.dumps({"internalize-baseline": 1, "accepted": list(entries), **more}))
    return cli.text("check a.ll --need a --baseline base.json")


ENTRY = {"rule": "internalized", "symbol": "a"}


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ([], "an entry is an object"),
        ({"rule": "missing"}, "an entry is an object"),
        (ENTRY | {"count": 0}, "'count' must be a positive number"),
        (ENTRY | {"count": True}, "'count' must be a positive number"),
        (ENTRY | {"arch": 9}, "'arch' must be a string"),
        (ENTRY | {"severity": "note"}, "'severity' must be error or warning"),
    ],
)
def test_a_wrong_entry_is_refused_by_its_number(cli, wrong, cause):
    run = with_entries(cli, ENTRY, wrong)
    assert (run.code, f"base.json, entry 2: {cause}" in run.err) == (3, True)


def test_an_unknown_key_beside_the_entries_is_refused(cli):
    assert with_entries(cli, ENTRY, rejected=[]).code == 3


def test_an_entry_holds_only_for_its_member(cli):
    assert [with_entries(cli, ENTRY | {"member": name}).code for name in ("a.ll", "b.ll", ".ll")] == [0, 1, 1]


def test_entries_add_up_and_count_one_by_default(cli):
    assert "stale" not in with_entries(cli, ENTRY).out
    assert "stale" in with_entries(cli, ENTRY, ENTRY).out
    assert "stale" in with_entries(cli, ENTRY | {"count": 2}).out


def test_only_a_baseline_that_is_also_written_may_be_new(cli):
    device("a.ll", samples.variables(["a"]))
    assert cli.text("check a.ll --need a --baseline base.json").code == 3
    assert cli.text("check a.ll --need a --baseline base.json --write-baseline other.json").code == 3
    for _ in range(2):
        run = cli("check a.ll --need a --baseline base.json --write-baseline base.json")
        assert (run.code, run.json["written"], len(run.json["accepted"])) == (0, ["base.json"], 1)


def test_an_incomplete_check_writes_no_baseline(cli):
    device("a.ll", samples.variables(["a"]))
    assert cli("check a.ll gone.o --need a --write-baseline base.json").json["problems"]
    assert not os.path.exists("base.json")
