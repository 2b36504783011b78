"""`compare`."""

import re

from tests.support import tools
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
    assert [score | {"bytes": None} for score in full["scores"]] == quick["scores"] != full["scores"]
    assert full["differences"] == quick["differences"]
