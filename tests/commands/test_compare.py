"""`compare`."""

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
    assert "finished code" in cli("compare nvcc-app").err


@tools.needs_llvm()
def test_compare_counts_what_opt_leaves(cli):
    tools.run("llvm-link", *GRID_INPUTS[:2], "-o", "linked.bc")
    options = ["-passes=internalize,globaldce,function(instcount)", "-internalize-public-api-list=__omp_off*"]
    left = tools.run("opt", "-S", *options, "linked.bc").stdout
    [score] = cli("compare --policy generic --keep __omp_off*", *GRID_INPUTS).json["comparisons"][0]["scores"]
    assert score["instructions"] == sum(line.startswith("  ") for line in left.splitlines())
