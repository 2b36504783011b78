"""`apply`."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support import samples, tools
from tests.support.paths import DEVRT, GRID, GRID_LOST, GRID_NEEDS, HIP
from tests.support.samples import device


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
