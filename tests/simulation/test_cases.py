"""Real clang output against what the real links lost (fixtures/*/expected.json)."""

import json
from pathlib import Path

import pytest

from tests.support import samples, tools
from tests.support.paths import DEVRT, FIXTURES, GRID_FLAGGED, GRID_INPUTS, GRID_LOST, GRID_NEEDS, expected


def grid(version, lto="full", suffix=""):
    return f"grid.{version}.{lto}{suffix}.bc ../common/devrt.{version}.{lto}.bc grid.{version}.host.ll --llvm {version}"


CROSS = "cross_def.{0}.bc cross_use.{0}.bc ../common/devrt.22.{0}.bc"
LIBRARY = "--need exported_only --need hidden_only"
GRID_BUILDS = {
    **{f"grid.{v}.{lto}.normal": f"{grid(v, lto)} --policy lto" for v in (19, 22) for lto in ("full", "thin")},
    **{f"grid.{v}.full.flag": f"{grid(v)} --policy amdgpu-lto" for v in (19, 22)},
    **{f"grid.{v}.thin.flag": f"{grid(v, 'thin')} --policy amdgpu-thinlto" for v in (19, 22)},
    **{f"grid.{v}.compile": f"grid.{v}.o --llvm {v} --policy amdgpu" for v in (19, 22)},
    **{f"grid.{v}.prelink": f"grid.{v}.o --llvm {v} --policy amdgpu-prelink" for v in (19, 22)},
    "grid.22.full-O0.flag": f"{grid(22, 'full', '-O0')} --policy amdgpu-lto",
    "grid.22.thin-O0.flag": f"{grid(22, 'thin', '-O0')} --policy amdgpu-thinlto",
    "grid.22.link-O0": f"{grid(22)} -O0",
    "grid.22.generic": f"{grid(22)} --policy generic",
    "grid.22.twice": "compile.22.bc ../common/devrt.22.full.bc grid.22.host.ll --policy amdgpu-lto",
    "library.full.normal": f"library.full.bc {LIBRARY} --policy lto",
    "library.thin.normal": f"library.thin.bc {LIBRARY} --policy lto",
    "library.full.flag": f"library.full.bc {LIBRARY}",
    "library.thin.flag": f"library.thin.bc {LIBRARY} --policy amdgpu-thinlto",
    "library.compile": f"library.full.bc {LIBRARY} --policy amdgpu",
    "library.twice": f"library.compile.bc {LIBRARY}",
    "cross.full.flag": CROSS.format("full"),
    "cross.thin.normal": CROSS.format("thin") + " --policy lto",
}


@pytest.mark.parametrize(("build", "lost"), expected("openmp-grid-points")["lost"].items())
def test_grid_builds(cli, build, lost):
    run = cli.cd("openmp-grid-points")(f"check {GRID_BUILDS[build]}")
    assert run.lost - run.needs("runtime") == set(lost)
    assert run.code == bool(lost)


def test_the_reference_failure(cli):
    run = cli("check", *GRID_FLAGGED)
    assert run.needs("host") == GRID_NEEDS
    assert len(GRID_NEEDS) == 13
    assert run.rules == {("internalized", name) for name in GRID_LOST}
    assert run.json["images"][0]["policy"] == "amdgpu-lto"
    assert "its only user never_called is hidden and dead" in run.findings["dead_only"]["cause"]
    assert "\n6 of 13 host symbols cannot be resolved" in cli.text("check", *GRID_FLAGGED).out
    assert cli("check --policy host-aware", *GRID_INPUTS).code == 0


def test_inputs_come_in_any_order(cli):
    assert cli("check --policy amdgpu-lto", *reversed(GRID_INPUTS)).lost == GRID_LOST


def test_without_host_code_the_needs_are_inferred(cli):
    run = cli("check --policy amdgpu-lto", *GRID_INPUTS[:2])
    assert run.needs("inferred") == GRID_NEEDS
    assert run.lost == GRID_LOST
    assert run.findings["grid_points"]["needed_by"].startswith("inferred from !omp_offload.info")


def test_offload_info_outlives_a_symbol_deleted_at_compile_time(cli):
    run = cli.cd("openmp-grid-points")("check compile.22.bc ../common/devrt.22.full.bc --policy lto")
    assert run.lost == set(expected("openmp-grid-points")["lost"]["grid.22.compile"])


def test_thinlto_turns_a_cross_file_variable_into_a_link_error(cli):
    run = cli.cd("openmp-grid-points")(f"check {CROSS.format('thin')} --policy amdgpu-thinlto")
    undefined = [f for f in run.json["findings"] if f["rule"] == "undefined-reference"]
    assert [f["symbol"] for f in undefined] == expected("openmp-grid-points")["undefined"]["cross.thin.flag"]
    assert undefined[0]["severity"] == "error"


@pytest.mark.parametrize(("build", "lost"), expected("rpc-client")["lost"].items())
def test_rpc_client(cli, build, lost):
    mode, version, arch = build.split(".")
    app = f"app{'-no-rpc' * mode.endswith('no-rpc')}.{version}.{arch}.bc"
    command = f"check {app} {'' if mode == 'plain' else '--builtin'} runtime.{version}.{arch}.bc --llvm {version}"
    cli.cd("rpc-client")
    clients = (f"--need={name}" for name in expected("rpc-client")["needs"]["clients"])
    assert cli(f"{command} --policy none", *clients).lost == set(lost)
    # Unasked, only a client that is in use and local is an error.
    broken = mode == "builtin" and "__llvm_rpc_client" in lost
    errors = [(f["rule"], f["symbol"]) for f in cli(command).json["findings"] if f["severity"] == "error"]
    assert (cli(command).code, errors) == (broken, [("internalized", "__llvm_rpc_client")] * broken)


@tools.needs_llvm()
def test_openmp_opt_runs_while_the_runtime_is_still_whole(cli):
    """It rewrites a generic-mode kernel to call runtime functions that nothing called before."""
    Path("a.c").write_text(
        "void work(void);\nint main(void) {\n#pragma omp target\n{ work();\n#pragma omp parallel\nwork(); } }"
    )
    options = ["-fopenmp", "--offload-arch=gfx90a", *tools.BARE, "-O0", "--offload-device-only", "-emit-llvm", "-c"]
    tools.run("clang", *options, "a.c", "-o", "a.bc")
    late = ("barrier_simple_generic", "get_hardware_num_threads_in_block", "get_warp_size", "kernel_parallel")
    signatures = ("void @__kmpc_{}(ptr, i32)", "i32 @__kmpc_{}()", "i32 @__kmpc_{}()", "i1 @__kmpc_{}(ptr)")
    bodies = (f"define hidden {s.format(n)} {{\n unreachable\n}}\n" for s, n in zip(signatures, late, strict=True))
    tools.run("opt", samples.device("rt.ll", "".join(bodies)), "-o", "rt.bc")
    undefined, _ = tools.link("a.co", "a.bc", "rt.bc", DEVRT)
    assert cli("check a.bc rt.bc --policy lto", DEVRT).findings.keys() == undefined


def test_the_cost_of_retain_is_shown(cli):
    command = "check app{}.22.amdgcn.bc --builtin runtime.22.amdgcn.bc"
    assert "retain keeps retained_client" in cli.cd("rpc-client").text(command.format("-no-rpc")).out
    assert "retain keeps" not in cli.text(command.format("")).out


POLICIES = {"normal": "lto", "flag": "amdgpu-lto", "generic": "generic"}


@pytest.mark.parametrize(("build", "lost"), expected("hip-pgo")["lost"].items())
def test_profile_symbols(cli, build, lost):
    program, policy = build.split(".")
    rest = "hip.host.ll" if program == "hip" else "../common/devrt.22.full.bc"
    run = cli.cd("hip-pgo")(f"check {program}.bc {rest} --policy {POLICIES[policy]}")
    needs = set(expected("hip-pgo")["needs"][program])
    assert needs <= run.needs("runtime")
    assert run.lost & needs == set(lost)
    assert run.code == (policy == "generic")  # That the version is read is not established.


def test_the_per_unit_profile_scheme(cli):
    table = "__llvm_profile_sections_5eed"
    samples.device(
        "device.ll",
        f"@{table} = protected addrspace(1) constant [7 x ptr] zeroinitializer\n{samples.KERNEL}"
        f"@llvm.compiler.used = appending global [1 x ptr addrspace(1)] [ptr addrspace(1) @{table}], "
        'section "llvm.metadata"',
    )
    assert cli("check device.ll").code == 0
    assert cli("check device.ll --policy entry-points").findings[table]["severity"] == "error"
    # The host registers counters without knowing whether the device has any.
    host = """@n = constant [10 x i8] c"__profc_k\\00"
        declare void @__hipRegisterVar(ptr, ptr, ptr, ptr)
        define void @f() { call void @__hipRegisterVar(ptr null, ptr null, ptr @n, ptr @n) ret void }"""
    run = cli("check device.ll", samples.device("host.ll", host, header=""))
    assert (run.code, run.findings["__profc_k"]["rule"]) == (0, "missing")


@pytest.mark.parametrize("policy", POLICIES)
def test_constructor_kernels(cli, policy):
    truth = expected("asan")
    run = cli.cd("asan")(f"check ctors.bc ctors.host.ll ../common/devrt.22.full.bc --policy {POLICIES[policy]}")
    assert set(truth["needs"]["ctors"]) <= run.needs()
    assert run.lost & set(truth["needs"]["ctors"]) == set(truth["lost"][f"ctors.{policy}"])


def test_sanitizer_prefixes(cli):
    truth = expected("asan")
    run = cli.cd("asan")("check runtime.bc --policy amdgpu", *(f"--need={n}" for n in truth["needs"]["runtime"]))
    assert run.lost == set(truth["lost"]["runtime.flag"])


@pytest.mark.parametrize("version", [19, 22])
def test_cuda_kernels_of_both_spellings(cli, version):
    truth = expected("cuda-basic")
    run = cli.cd("cuda-basic")(f"check main.{version}.bc --policy generic")
    assert run.needs() == set(truth["needs"]["clang-app"])
    assert run.lost == set(truth["lost"][f"main.{version}.generic"])
    assert cli(f"check main.{version}.bc --policy entry-points").code == 0


REPORTS = sorted(path.parent.name for path in FIXTURES.glob("reports/*/case.json"))


@pytest.mark.parametrize("name", REPORTS)
def test_field_failures(cli, tmp_path, name):
    case = json.loads((FIXTURES / "reports" / name / "case.json").read_text())
    cli.cd(f"reports/{name}")
    arguments = case["args"]
    if "libmember.a" in arguments:
        library = tmp_path / "libmember.a"
        library.write_bytes(samples.archive({"member.ll": (FIXTURES / "reports" / name / "member.ll").read_bytes()}))
        arguments = [library if argument == library.name else argument for argument in arguments]
    run = cli("check", *arguments)
    assert run.rules == {(case["rule"], symbol) for symbol in case["symbols"]}
    assert run.needs("host", "option") == set(case["needs"])
    assert {symbol: f["nearest"] for symbol, f in run.findings.items() if f["nearest"]} == case.get("nearest", {})
    for policy, lost in case.get("lost_by_policy", {}).items():
        assert cli("check", *arguments, "--policy", policy).lost == set(lost), policy


def test_an_inline_body_that_was_not_inlined_is_undefined(cli):
    run = cli.cd("reports/undefined-reference")("check hidden-variant.ll --policy none")
    assert run.rules == {("undefined-reference", "orchard_weigh")}
