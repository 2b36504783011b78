"""Each rule has a case that fires and a near miss that does not."""

from pathlib import Path

import pytest

from internalize.commands import analysis
from internalize.errors import InputError
from internalize.gpus.processors import PROCESSORS
from internalize.rules.rule import Rule
from tests.support import samples
from tests.support.paths import GRID_FLAGGED, GRID_LOST, HIP
from tests.support.samples import KERNEL, device

V = "addrspace(1) global i32 0"
READS = "define amdgpu_kernel void @k() {{\n load volatile i32, ptr addrspace(1) @{}\n ret void\n}}\n"
CALLS = "define {} void @{}() {{\n call void @f()\n ret void\n}}\n"
CASES = [
    # The first file, a second file, the options, and the rule that fires for v or f.
    (f"@v = protected {V}", "", "", "internalized"),
    (f"@v = protected {V}\n" + READS.format("v"), "", "", None),
    (f"@v = linkonce_odr unnamed_addr {V}", "", "--policy lto", "discarded"),
    (f"@v = linkonce_odr {V}", "", "--policy lto", None),
    (f"@v = linkonce_odr {V}", "", "--policy host-aware", "discarded"),
    (f"@v = internal {V}", "", "--policy none", "not-exported"),
    (f"@v = hidden {V}", "", "--policy generic", "not-exported"),
    ("@v = protected addrspace(3) global i32 undef", "", "--policy none", "not-exported"),
    (f"@v = protected {V}", "@v = external hidden addrspace(1) global i32", "--policy lto", "not-exported"),
    (f"@v = protected {V}", "@v = external addrspace(1) global i32", "--policy lto", None),
    ("@v = external addrspace(1) global i32", "", "", "missing"),
    (f'@"\\01v" = protected {V}', "", "--policy host-aware", None),
    (f"@v = protected {V}", f"@v = protected {V}", "--policy lto", "duplicate-definition"),
    (f"@v = protected {V}", f"@v = weak protected {V}", "--policy lto", None),
    (f"@v = protected {V}", f"@v = internal {V}\n" + READS.format("v"), "--policy lto", "shadowed"),
    (f"@v = protected {V}", f"@v = internal {V}", "--policy lto", None),
    (f"@v = {V}\ndeclare void @f()\n" + CALLS.format("amdgpu_kernel", "k"), "", "--policy lto", "undefined-reference"),
    (f"@v = {V}\ndeclare void @f()\n" + CALLS.format("hidden", "dead"), "", "--policy lto", None),
    (
        f"@v = {V}\ndeclare extern_weak hidden void @f()\n" + CALLS.format("amdgpu_kernel", "k"),
        "",
        "--policy lto",
        None,
    ),
    (
        f"@v = {V}\ndeclare extern_weak void @f()\n" + CALLS.format("amdgpu_kernel", "k"),
        "",
        "--policy lto",
        "undefined-reference",
    ),
    (f"@v = {V}\ndeclare void @f()\n" + CALLS.format("amdgpu_kernel", "k"), "", "--policy lto --supplied f", None),
]


@pytest.mark.parametrize(("first", "second", "options", "rule"), CASES)
def test_rules(cli, first, second, options, rule):
    files = [device("a.ll", first), *([device("b.ll", second)] if second else [])]
    run = cli(f"check --need v {options}", *files)
    assert [finding["rule"] for finding in run.json["findings"]] == ([rule] if rule else [])
    is_warning = rule in ("shadowed", "undefined-reference")
    assert run.code == (rule is not None and not is_warning)
    assert cli(f"check --need v --strict {options}", *files).code == (rule is not None)


def test_a_plain_function_resolves_unless_a_kernel_is_wanted(cli):
    device("a.ll", "define protected void @f() { ret void }")
    assert cli("check a.ll --policy none --need f").code == 0
    assert cli("check a.ll --policy none --need f.kd").rules == {("no-descriptor", "f")}


def test_ptx_has_no_visibility(cli):
    device("a.ll", "@v = hidden addrspace(1) global i32 0", 'target triple = "nvptx64-nvidia-cuda"\n')
    assert cli("check a.ll --need v --policy none").code == 0
    assert cli("check a.ll --need v --policy lto").rules == {("not-exported", "v")}


@pytest.mark.parametrize(
    ("host", "actual", "difference"),
    [
        ("_ZL1v.static.12ab", "_ZL1v.static.34cd", "per-unit suffix"),
        ("_ZL1v", "_ZL1v__static__34cd", "per-unit suffix"),
        ("__omp_offloading_1_2_main_l5", "__omp_offloading_1_3_main_l6", "file id, line number"),
        ("_Z3dyePu6__bf16", "_Z3dyePDF16b", "parameter type's mangling"),
        ("_Z3dyeB5cxx11v", "_Z3dyev", "ABI tag"),
        ("dye", "_Z3dyePi", "mangled as C++"),
        ("tide_table", "tide_tables", "spelling"),
        ("xide_table", "tide_table", "spelling"),
    ],
)
def test_the_nearest_name_and_how_it_differs(cli, host, actual, difference):
    device("a.ll", samples.variables([actual, "unrelated", "_Z4tintv"]))
    finding = cli("check a.ll --policy none --need", host).findings[host]
    assert finding["nearest"] == actual
    assert difference in finding["cause"]


def test_no_name_is_suggested_when_none_is_near(cli):
    device("a.ll", samples.variables(["unrelated"]))
    assert cli("check a.ll --policy none --need tide_table").findings["tide_table"]["nearest"] is None


def test_archive_members(cli):
    member = (samples.HEADER + samples.variables(["v"])).encode()
    Path("lib.a").write_bytes(samples.archive({"member.ll": member}))
    command = "check lib.a --need v --policy lto"
    assert cli(command, device("main.ll", KERNEL)).rules == {("not-linked", "v")}
    assert cli(command, "main.ll", "--whole-archive").code == 0
    assert cli(command).code == 0  # Alone, it is the library under test.
    assert cli(command, device("uses.ll", "@v = external addrspace(1) global i32")).code == 0
    assert cli(command, device("weak.ll", "@v = extern_weak addrspace(1) global i32")).code == 1


def test_targets_never_merge(cli):
    for cpu, name in (("gfx90a", "k"), ("gfx1100", "other")):
        device(f"{cpu}.ll", f'define amdgpu_kernel void @{name}() "target-cpu"="{cpu}" {{ ret void }}')
    run = cli("check gfx90a.ll gfx1100.ll --need k --need shared --policy lto", device("lib.ll", f"@shared = {V}"))
    assert [(f["symbol"], f["arch"]) for f in run.json["findings"]] == [("k", "gfx1100")]


def test_predicates_can_be_added_and_dropped(cli):
    assert cli("check --preserve host-referenced", *GRID_FLAGGED).code == 0
    assert "kernel_used" in cli("check --no-preserve has-uses", *GRID_FLAGGED).lost
    kept = cli("check --keep grid_*,table", *GRID_FLAGGED)
    assert kept.lost == GRID_LOST - {"grid_points", "table"}
    assert "only a what-if" in kept.json["notes"][0]


def test_module_asm_may_define_what_the_ir_does_not(cli):
    run = cli("check --need from_asm", device("a.ll", f'module asm ".globl from_asm"\n{KERNEL}'))
    assert run.code == 3
    assert "module asm" in run.err


@pytest.mark.parametrize(
    ("built", "gpu", "runs"),
    [
        ("gfx90a", "gfx90a:xnack+", True),
        ("gfx90a:xnack-", "gfx90a", True),
        ("gfx90a:xnack-", "gfx90a:sramecc+:xnack+", False),
        ("gfx10-3-generic", "gfx1031", True),
        ("gfx10-3-generic", "gfx1100", False),
        ("gfx1030", "gfx10-3-generic", False),
        ("gfx90a", "gfx90c", False),
    ],
)
def test_required_targets_match_as_the_runtime_matches(cli, built, gpu, runs):
    image = bytearray((HIP / "main.gfx90a.co").read_bytes())
    image[48] = int(PROCESSORS[built.partition(":")[0]].id, 16)  # e_flags
    Path("fat").write_bytes(samples.bundle({f"hipv4-amdgcn-amd-amdhsa--{built}": image}))
    run = cli("check fat --need counter --require-arch", gpu)
    assert run.rules == (set() if runs else {("missing-arch", gpu)})
    assert cli("check fat --need counter --arch", gpu).code == (0 if runs else 3)


def test_ptx_serves_later_gpus_and_a_cubin_does_not(cli):
    cli.cd("cuda-basic")
    assert cli("check nvcc-app --require-arch sm_90").code == 0
    assert cli("check clang-app --require-arch sm_86").code == 0
    assert cli("check clang-app --require-arch sm_90").rules == {("missing-arch", "sm_90")}


def test_offload_binaries_for_several_targets_are_one_fat_binary(cli):
    assert cli.cd("hip-basic")("check rdc-second.22.new.o --require-arch gfx90a,gfx1100").code == 0
    for command in ("check", "images", "symbols", "compare", "why second_used"):
        run = cli.text(f"{command} rdc-second.22.new.o --require-arch gfx942")
        assert (run.code, run.out.count("lacks code for gfx942")) == (1, 1)


def test_a_rule_that_cannot_finish_leaves_the_rest_of_the_report(cli, monkeypatch):
    def gives_up(case):
        raise InputError(HIP / "app", "it has too much code")

    monkeypatch.setattr(analysis, "RULES", (*analysis.RULES, Rule(in_build=gives_up)))
    run = cli("check", HIP / "app")
    assert (run.code, bool(run.needs()), run.json["inputs"][0]["outcome"]) == (3, True, "unchecked")
