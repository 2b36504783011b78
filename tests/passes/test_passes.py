"""The passes and the glob syntax against LLVM's own, which llvmlite carries, and against opt."""

import re
from pathlib import Path

import pytest

import internalize
from internalize.facts.releases import RELEASES
from tests.support import samples, tools
from tests.support.oracle import llvms_own
from tests.support.paths import FIXTURES
from tests.support.tools import FLAG

CORNERS = (FIXTURES / "corners/corners.ll").read_text()
VIRTUAL = """
@vtable = internal constant [2 x ptr] [ptr @called, ptr @uncalled], !type !0, !vcall_visibility !1
declare { ptr, i1 } @llvm.type.checked.load(ptr, i32, metadata)
define void @called() { ret void }
define void @uncalled() { ret void }
define { ptr, i1 } @keep_caller(ptr %object) {
  store ptr @vtable, ptr %object
  %slot = call { ptr, i1 } @llvm.type.checked.load(ptr %object, i32 0, metadata !"Base")
  ret { ptr, i1 } %slot
}
!0 = !{i64 0, !"Base"}
!1 = !{i64 2}
!llvm.module.flags = !{!2}
!2 = !{i32 1, !"Virtual Function Elim", i32 1}
"""


def definitions(text):
    """Each definition's line up to its name or body, with the comdats that are in use."""
    lines = re.findall(r"(?m)^(?:[@$]|define ).*", text)
    return {re.sub(r'@"@\d+"|@\d+| !\w+ !\d+', "", line) for line in lines if " external " not in line}


@pytest.mark.parametrize("triple", ["amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda", "powerpc64-ibm-aix", "wasm32"])
@pytest.mark.parametrize("patterns", [[], ["keep_*"], ["*"], ["keep_*", "pair", "?raw", "odd*"], ["raw"]])
@pytest.mark.parametrize("text", [CORNERS, VIRTUAL], ids=["corners", "virtual"])
def test_the_written_module_is_the_one_that_llvm_makes(tmp_path, triple, patterns, text):
    text = f'target triple = "{triple}"\ntarget datalayout = "e"\n{text}'
    (tmp_path / "in.ll").write_text(text)
    options = internalize.Options(policy="generic", keep=patterns)
    assert not internalize.apply([tmp_path / "in.ll"], options, output=tmp_path / "out.ll").problems
    assert definitions((tmp_path / "out.ll").read_text()) == definitions(llvms_own(text, patterns))


@tools.needs_llvm()
def test_the_amdgpu_entry_conventions(cli):
    conventions = [0, *range(8, 25), *range(64, 128)]
    conventions = [n for n in conventions if n not in (83, 84, 85, 121, 124)]  # These need special parameters.
    samples.device("all.ll", "".join(f"define cc{n} void @f{n}() {{ ret void }}\n" for n in conventions))
    tools.run("opt", "-O1", FLAG, "all.ll", "-o", "real.bc")
    rows = cli("symbols all.ll --policy amdgpu -O1").symbols
    assert {name for name, row in rows.items() if row["exported"]} == tools.symbol_table("real.bc").keys()


@pytest.mark.parametrize("version", [v for v in RELEASES if v in (19, 22) or tools.path_of("opt", v).exists()])
@tools.needs_llvm(19, 22)
def test_the_table_of_releases(cli, version):
    def survives(file, *options):
        return bool(re.search("_client = (?!internal)", tools.run("opt", "-S", *options, file, version=version).stdout))

    amd, nvidia = (
        samples.device(f"{triple}.ll", "@__llvm_rpc_client = global i32 0", f'target triple = "{triple}"\n')
        for triple in ("amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda")
    )

    def resolves(file, *options):
        return not cli(f"check --llvm {version} --need __llvm_rpc_client", file, *options).lost

    for file in (amd, nvidia):
        assert resolves(file, "--policy=generic") == survives(file, "-passes=internalize")
    listed = survives(amd, "-passes=internalize", "-internalize-public-api-list=__llvm*")
    assert resolves(amd, "--policy=generic", "--keep=__llvm*") == listed
    pipelines = {
        "amdgpu": "default",
        "amdgpu-lto": "lto",
        "amdgpu-thinlto": "thinlto",
        "amdgpu-prelink": "lto-pre-link",
    }
    for policy, pipeline in pipelines.items():
        assert resolves(amd, f"--policy={policy}") == survives(amd, FLAG, f"-passes={pipeline}<O2>"), policy


def test_a_producer_that_behaves_differently_is_pointed_out(cli):
    cli.cd("openmp-grid-points")
    assert "pass --llvm 19" in cli.text("check grid.19.o").out
    assert "pass --llvm" not in cli.text("check grid.19.o --policy lto").out
    assert "pass --llvm" not in cli.text("check grid.19.o --llvm 19").out


LIBRARIES = [
    *(Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode", f"{name}.bc") for name in ("ocml", "ockl", "opencl", "asanrtl")),
    Path("/usr/lib/clc/amdgcn-amd-amdhsa.bc"),
]


@tools.needs(tools.path_of("opt"), *LIBRARIES)
@pytest.mark.parametrize("library", LIBRARIES, ids=lambda path: path.name)
def test_debians_device_libraries(cli, library):
    keep = "*sin*,*_f64,__ockl_get_*,__asan_report_*,_Z[3-5]*"
    tools.run("opt", "-passes=internalize,globaldce", f"-internalize-public-api-list={keep}", library, "-o", "real.bc")
    real = tools.symbol_table("real.bc", "--defined-only")
    rows = cli("symbols --policy generic --keep", keep, library).symbols
    kept = {name: row for name, row in rows.items() if row["fate"] not in ("removed", "declared")}
    listed = {name for name, row in kept.items() if "private" not in row["reason"] and not name.startswith("llvm.")}
    assert listed == real.keys()
    assert {name for name in listed if kept[name]["fate"] == "preserved"} == {n for n in real if real[n].isupper()}
