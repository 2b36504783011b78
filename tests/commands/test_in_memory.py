"""`parse_ir`, `simulate`, and policies as values."""

from pathlib import Path

import llvmlite.binding
import pytest

import internalize
from internalize import Options, UsageError, get_policy, parse_ir, simulate
from tests.support import reductions, tools
from tests.support.paths import DEVRT, GRID, GRID_LOST

IR = """
target triple = "amdgcn-amd-amdhsa"
@table = protected addrspace(1) global i32 1
@used = protected addrspace(1) global i32 1
define protected amdgpu_kernel void @k() {
  store i32 0, ptr addrspace(1) @used
  ret void
}
"""


def protected(symbol, context):
    return "it is protected" if symbol.visibility == "protected" else None


def test_every_form_of_ir_gives_one_answer():
    reference = llvmlite.binding.parse_assembly(IR)
    for ir in (IR, IR.encode("utf-16"), reference, reference.as_bitcode(), bytearray(IR.encode()), parse_ir(IR), [IR]):
        result = simulate(ir, need="table")
        assert (result.exported, result.lost, result.fate("table")) == ({"k", "used"}, {"table"}, "removed")


def test_the_graph_leads_from_a_user_to_what_it_uses():
    graph = parse_ir(IR).graph()
    assert (list(graph.edges), graph.nodes["k"]["symbol"].is_kernel, len(graph)) == ([("k", "used")], True, 3)


def test_the_resulting_ir_is_valid_and_has_lost_the_variable():
    assert set(parse_ir(simulate(IR).to_ir()).symbols) == {"k", "used"}


def test_a_real_link_of_two_modules():
    assert simulate([(GRID / "grid.22.full.bc").read_bytes(), DEVRT.read_bytes()]).lost == GRID_LOST


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"preserve": protected}, "amdgpu-lto+protected"),
        ({"preserve": [lambda *_: None, lambda s, c: protected(s, c)]}, "amdgpu-lto+lambda+lambda"),
        ({"policy": get_policy("amdgpu-lto").derive("patched", "a patch", protected)}, "patched"),
        ({"policy": f"amdgpu-lto+{__name__}:protected"}, f"amdgpu-lto+{__name__}:protected"),
    ],
)
def test_a_function_as_a_predicate(arguments, name):
    result = simulate(IR, **arguments)
    assert (result.policy, result.fate("table"), result.reason("table")) == (name, "preserved", "it is protected")


def test_a_predicate_can_be_dropped():
    assert simulate(IR, "amdgpu-lto+no-has-uses").exported == {"k"}


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_commands_take_values_too(jobs):
    kept = "grid_points"
    patched = get_policy("amdgpu-lto").derive("patched", "", lambda symbol, _: "mine" if symbol.name == kept else None)
    inputs = [GRID / "grid.22.o", DEVRT]
    report = internalize.check(inputs, Options(policy=patched, jobs=jobs))
    assert {finding.symbol for finding in report.findings} == GRID_LOST - {kept}
    totals = internalize.compare(inputs, Options(jobs=jobs), policies=["amdgpu-lto", patched], with_bytes=False).totals
    assert [(total.policy, total.newly_kept) for total in totals] == [("amdgpu-lto", 0), ("patched", 1)]


@pytest.mark.parametrize(
    ("ir", "said"),
    [
        ("\n@x = glob i32 0", "line 2"),
        (b"BC\xc0\xde" + bytes(40), "bitcode"),
        ("define void @f() {\n  %a = add i32 %a, 1\n  ret void\n}", "Only PHI"),
    ],
)
def test_bad_ir_raises_with_llvms_message(ir, said):
    with pytest.raises(internalize.InternalizeError, match=said):
        simulate(ir)


@pytest.mark.parametrize(
    "call",
    [
        lambda: parse_ir(3),
        lambda: parse_ir(Path("a.ll")),
        lambda: simulate([]),
        lambda: simulate(IR, policy=3),
        lambda: simulate(IR, policy=protected),
        lambda: simulate(IR, preserve=3),
        lambda: simulate(IR, need=3),
        lambda: simulate(IR, "lto+no-has-uses"),
        lambda: simulate(IR).fate("tabel"),
        lambda: get_policy("lto").derive("a", "b", 3),
        lambda: Options(preserve=protected),
        lambda: internalize.check([IR.encode()]),
        lambda: internalize.check(parse_ir(IR)),
        lambda: internalize.compare([DEVRT], policies="lto"),
    ],
)
def test_a_wrong_argument_is_a_usage_error(call):
    with pytest.raises(UsageError):
        call()


@tools.needs_llvm()
@pytest.mark.parametrize("seed", range(8))
def test_real_llvm_exports_the_same(tmp_path, seed):
    assert reductions.simulation_agrees(seed, tmp_path)
