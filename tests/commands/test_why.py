"""`why`."""

import shutil
import subprocess

import pytest

from tests.support import tools
from tests.support.paths import GRID, GRID_INPUTS
from tests.support.samples import CHAIN, device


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
