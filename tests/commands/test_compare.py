"""`compare`."""

import re
from pathlib import Path

import pytest

from tests.support import samples, tools
from tests.support.paths import GRID_INPUTS, GRID_NEEDS, expected


def test_compare_scores_every_policy_and_names_the_tightest(cli):
    run = cli("compare", *GRID_INPUTS)
    [comparison] = run.json["comparisons"]
    lost = {score["policy"]: set(score["lost"]) & GRID_NEEDS for score in comparison["scores"]}
    truth = expected("openmp-grid-points")["lost"]
    builds = {"lto": "full.normal", "amdgpu": "compile", "amdgpu-lto": "full.flag", "generic": "generic"}
    for policy, build in builds.items():
        assert lost[policy] == set(truth[f"grid.22.{build}"])
    assert (run.code, comparison["tightest"]) == (0, "host-aware")
    outcomes = next(d["outcomes"] for d in comparison["differences"] if d["symbol"] == "grid_points")
    assert outcomes["host-aware"]["reason"] == "the host looks it up"
    assert "kept_retain" not in {difference["symbol"] for difference in comparison["differences"]}


def test_compare_takes_the_policies_that_fit_or_those_named(cli):
    def policies(*arguments):
        return [score["policy"] for score in cli("compare", *arguments).json["comparisons"][0]["scores"]]

    cli.cd("cuda-basic")
    assert policies("lto.o") == ["none", "lto", "generic", "entry-points", "host-aware"]
    assert policies("lto.o", "--policy", "generic", "--policy", "lto") == ["generic", "lto"]
    assert cli("compare lto.o --policy generic").json["comparisons"][0]["tightest"] is None
    assert "compiled code" in cli("compare nvcc-app").err


@tools.needs_llvm()
def test_compare_counts_what_opt_leaves(cli):
    tools.run("llvm-link", *GRID_INPUTS[:2], "-o", "linked.bc")
    options = ["-passes=internalize,globaldce,function(instcount)", "-internalize-public-api-list=__omp_off*"]
    left = tools.run("opt", "-S", *options, "linked.bc").stdout
    [score] = cli("compare --policy generic --keep __omp_off*", *GRID_INPUTS).json["comparisons"][0]["scores"]
    assert score["instructions"] == sum(line.startswith("  ") for line in left.splitlines())


@tools.needs_llvm()
def test_bytes_are_those_of_the_machine_code_after_one_optimization(cli):
    cli("apply --policy host-aware -o kept.bc", *GRID_INPUTS)
    tools.run("opt", "-O2", "-mcpu=gfx90a", "kept.bc", "-o", "optimized.bc")
    tools.run("llc", "-O2", "-mcpu=gfx90a", "-relocation-model=pic", "-filetype=obj", "optimized.bc", "-o", "real.o")
    sections = re.findall(r"Flags \[ \((\w+)\).*?Size: (\d+)", tools.run("llvm-readobj", "-S", "real.o").stdout, re.S)
    [score] = cli("compare --policy host-aware", *GRID_INPUTS).json["comparisons"][0]["scores"]
    assert score["bytes"] == sum(int(size) for flags, size in sections if int(flags, 16) & 2)


def test_the_summary_is_the_table_and_the_recommendation(cli):
    summary, whole = (cli.text(f"compare {option}", *GRID_INPUTS).out for option in ("--summary", ""))
    assert whole.startswith(summary.partition("\nnote: ")[0].rstrip())
    assert ("tightest policy" in summary, "grid_points" in summary, "grid_points" in whole) == (True, False, True)


def test_without_bytes_the_rest_is_the_same(cli):
    full, quick = (cli(f"compare {option}", *GRID_INPUTS).json["comparisons"][0] for option in ("", "--no-bytes"))
    assert (
        [score | dict.fromkeys(("bytes", "code_bytes", "data_bytes")) for score in full["scores"]]
        == quick["scores"]
        != full["scores"]
    )
    assert full["differences"] == quick["differences"]


@pytest.fixture
def corpus(cli):
    """Each program defines the kernel `k`, so a link of them all would fail."""
    Path("corpus").mkdir()
    for name, variables in {"a": ["table"], "b": ["table", "spare"], "c": []}.items():
        samples.device(f"corpus/{name}.ll", samples.KERNEL + samples.variables(variables))
    Path("corpus/README").write_text("Programs.\n")


def test_each_file_is_a_program_of_its_own(cli, corpus):
    run = cli("compare corpus --each --need table --policy amdgpu-lto,amdgpu-lto+host-referenced")
    base, patch = run.json["totals"]
    assert (run.code, base["programs"], base["lost"], patch["lost"], patch["newly_kept"]) == (0, 3, 2, 0, 2)
    assert (patch["code_bytes"] - base["code_bytes"], patch["data_bytes"] - base["data_bytes"]) == (0, 8)
    assert {(shift["program"], shift["symbol"]) for shift in run.json["shifts"]} == {
        (f"corpus/{n}.ll", "table") for n in "ab"
    }


@pytest.mark.parametrize(("policies", "code"), [("lto,amdgpu-lto", 1), ("amdgpu-lto,lto", 0)])
def test_strict_fails_on_a_new_loss(cli, corpus, policies, code):
    assert cli(f"compare corpus --each --need table --no-bytes --strict --policy {policies}").code == code


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_an_unreadable_file_does_not_stop_the_rest(cli, corpus, format):
    Path("corpus/bad.ll").write_text(samples.HEADER + "@x = glob")
    run = cli.text(f"compare corpus --each --policy lto,amdgpu-lto --format {format}")
    assert (run.code, "bad.ll" in run.err, "3 programs" in run.out, "spare" in run.out) == (3, True, True, True)


def test_errors_that_all_policies_have_are_shared(cli, corpus):
    run = cli("compare corpus --need table --no-bytes --policy amdgpu-lto,amdgpu-lto+host-referenced")
    assert run.json["comparisons"][0]["shared_errors"] == ["k", "table"]
    assert [total["other_errors"] for total in run.json["totals"]] == [0, 0]


def test_a_changed_policy_has_another_name(cli, corpus):
    run = cli("compare corpus/a.ll --no-bytes --policy lto,amdgpu-lto --preserve rpc-client --no-preserve sanitizer")
    assert [total["policy"] for total in run.json["totals"]] == ["lto", "amdgpu-lto+rpc-client+no-sanitizer"]
