"""compare, why and apply."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .support import samples, tools
from .support.paths import DEVRT, GRID, GRID_INPUTS, GRID_LOST, GRID_NEEDS, HIP, expected
from .support.samples import device

CHAIN = """
@leaf = internal addrspace(1) global i32 0
@shared = internal addrspace(1) global i32 0
define internal void @_ZN2ns6helperEi(i32) {
  store i32 0, ptr addrspace(1) @leaf
  store i32 0, ptr addrspace(1) @shared
  ret void
}
define internal void @detour() {
  call void @_ZN2ns6helperEi(i32 0)
  ret void
}
define amdgpu_kernel void @first() {
  call void @detour()
  call void @_ZN2ns6helperEi(i32 0)
  ret void
}
define amdgpu_kernel void @second() {
  store i32 0, ptr addrspace(1) @shared
  ret void
}
"""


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


def test_why_a_symbol_was_lost(cli):
    [story] = cli("why dead_only", *GRID_INPUTS).json["stories"]
    assert story["users"] == [{"name": "never_called", "note": "hidden and dead"}]
    assert "offload entry" in story["need"]["needed_by"]
    assert [decision["action"] for decision in story["decisions"]] == ["preserved", "internalized", "removed"]
    folded = cli.cd("reports/folded-constant")("why ferry_lane device.ll --policy amdgpu").json["stories"][0]
    assert folded["users"] == [{"name": "ferry_route", "note": "the optimizer removes this use"}]


def test_why_a_symbol_was_kept(cli):
    def story(name):
        return cli("why --policy entry-points", name, device("chain.ll", CHAIN)).json["stories"][0]

    assert story("leaf")["chain"] == ["first", "_ZN2ns6helperEi", "leaf"]
    assert story("leaf")["root_reason"] == "it is an entry point (amdgpu_kernel)"
    assert story("first")["keeps_alive"] == ["_ZN2ns6helperEi", "detour", "leaf"]
    assert story("second")["keeps_alive"] == []


@pytest.mark.parametrize("name", ["_ZN2ns6helperEi", "ns::helper(int)", "ns::helper", "ns::*", "*helper*"])
def test_why_takes_raw_names_demangled_names_and_globs(cli, name):
    run = cli("why", name, device("chain.ll", CHAIN))
    assert (run.code, [story["symbol"] for story in run.json["stories"]]) == (0, ["_ZN2ns6helperEi"])


def test_why_when_nothing_matches(cli):
    run = cli.text("why grid_point", *GRID_INPUTS)
    assert run.code == 1
    assert "the nearest is grid_points" in run.out


def test_why_on_finished_code(cli):
    [story] = cli("why grid_points", GRID / "app-flag").json["stories"]
    assert (story["outcome"], story["finding"]["rule"]) == (None, "missing")


def test_a_deep_chain_needs_no_recursion(cli):
    calls = (f"define void @f{n}() {{\n call void @f{n + 1}()\n ret void\n}}\n" for n in range(5000))
    device("deep.ll", "".join(calls) + "define void @f5000() { ret void }")
    assert len(cli("why f5000 deep.ll --policy generic --keep f0").json["stories"][0]["chain"]) == 5001


@tools.needs(shutil.which("dot"))
def test_graphviz_draws_the_neighbourhood(cli):
    graph = cli.text("why dead_only --format dot", *GRID_INPUTS).out
    svg = subprocess.run(["dot", "-Tsvg"], input=graph, capture_output=True, text=True, check=True).stdout
    assert all(f">{text}<" in svg for text in ("never_called", "dead_only", "hidden and dead", "host"))


def test_symbols_can_be_filtered(cli):
    assert cli("symbols --name kept_* --name table", *GRID_INPUTS).symbols.keys() == {
        "kept_used",
        "kept_retain",
        "table",
    }
    assert cli("symbols --name ns::*", device("chain.ll", CHAIN)).symbols.keys() == {"_ZN2ns6helperEi"}
    assert cli("symbols --fate removed", *GRID_INPUTS).symbols.keys() >= GRID_LOST


@tools.needs_llvm()
@pytest.mark.parametrize("output", ["out.bc", "out.ll"])
@pytest.mark.parametrize("policy", ["host-aware", "none", "amdgpu-lto", "amdgpu-thinlto"])
def test_the_applied_module_verifies_and_links(cli, policy, output):
    assert cli(f"apply --policy {policy} -o {output}", GRID / "grid.debug.o", DEVRT).code == 0
    tools.run("opt", "-passes=verify", output, "-o", "verified.bc")
    assert tools.link("out.co", "verified.bc") == (set(), set())
    assert GRID_NEEDS - tools.exports("out.co") == (GRID_LOST if "amdgpu" in policy else set())


@tools.needs_llvm()
def test_the_keep_file_is_enough_for_opt_and_no_line_can_go(cli):
    body = samples.variables(["a*[", "plain", "unwanted"]) + (
        "$c = comdat any\n@c1 = addrspace(1) global i32 0, comdat($c)\n@c2 = addrspace(1) global i32 0, comdat($c)\n"
        "@set = addrspace(1) externally_initialized global i32 0\n"
    )
    needs = {"a*[", "plain", "c1", "c2", "set"}
    assert cli("apply --emit-keep-file keep.txt", device("in.ll", body), *(f"--need={n}" for n in needs)).code == 0
    lines = Path("keep.txt").read_text().splitlines()

    def kept(patterns):
        Path("try.txt").write_text("\n".join(patterns))
        tools.run("opt", "-passes=internalize,globaldce", "-internalize-public-api-file=try.txt", "in.ll", "-o", "o.bc")
        return tools.symbol_table("o.bc", "-g").keys()

    assert kept(lines) == needs
    assert all(kept([other for other in lines if other != line]) < needs for line in lines)


def test_apply_never_overwrites_an_input_or_leaves_half_a_file(cli):
    shutil.copy(GRID / "grid.22.full.bc", "in.bc")
    os.link("in.bc", "same.bc")
    for output in ("in.bc", "same.bc"):
        assert cli(f"apply in.bc -o {output}").code == cli(f"check in.bc -o {output}").code == 2
    assert Path("in.bc").read_bytes() == (GRID / "grid.22.full.bc").read_bytes()
    Path("out.bc").write_text("precious")
    assert cli("apply in.bc absent.bc -o out.bc").code == 3
    assert "cannot write" in cli("apply in.bc -o no/such/folder.bc").err
    assert Path("out.bc").read_text() == "precious"
    assert sorted(os.listdir()) == ["in.bc", "out.bc", "same.bc"]


def test_apply_asks_which_target(cli):
    assert "--arch" in cli("apply -o out.bc", HIP / "rdc-second.22.old.o").err
    assert cli("apply -o out.bc --arch gfx1100", HIP / "rdc-second.22.old.o").code == 0
