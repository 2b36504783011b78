"""SPIR-V and zebin, as icpx and ocloc write them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import samples, tools
from tests.support.paths import FIXTURES

JIT, AOT = FIXTURES / "toolchains/sycl-app-spirv", FIXTURES / "intel/sycl-app-aot"
KERNEL = "_ZTSZ4mainE4Step"


@pytest.mark.parametrize("path", [JIT, AOT], ids=["spirv", "zebin"])
def test_kernels_and_device_globals_resolve(cli, path):
    run = cli("check --strict", path)
    assert (run.code, len(run.needs())) == (0, 4)
    assert run.needs() > {KERNEL, "_Z4live", "_Z6folded"}


def test_a_static_device_global_is_no_loss_in_the_ir_either(cli):
    assert cli("check --strict", FIXTURES / "intel/globals.o").code == 0


@pytest.mark.parametrize("name", [KERNEL, "_Z4live"])
@pytest.mark.parametrize(
    ("path", "start", "arch"), [(JIT, b"\x03\x02\x23\x07", "spir64"), (AOT, b"64.12.56.5", "acm_g11")]
)
def test_a_renamed_symbol_is_caught(cli, path, start, arch, name):
    Path("app").write_bytes(samples.renamed_after(path.read_bytes(), start, name, within=900 if path == JIT else 4000))
    run = cli("check app")
    assert (run.code, [(f["symbol"], f["arch"]) for f in run.json["findings"]]) == (1, [(name, arch)])


@pytest.mark.parametrize("typed", ["acm_g10", "ACM-G10", "intel_gpu_acm_g10", "12.55.8", "intel_gpu_12_55_8"])
def test_arch_selects_a_zebin_and_the_spirv_that_any_intel_gpu_can_compile(cli, typed):
    assert [image["arch"] for image in cli("check --arch", typed, AOT).json["images"]] == ["acm_g10", "spir64"]


def test_spirv_serves_any_intel_gpu_and_no_other(cli):
    assert cli("check --require-arch pvc", JIT).code == 0
    assert cli("check --require-arch gfx90a", JIT).rules == {("missing-arch", "gfx90a")}
    both = cli("check --arch gfx90a", JIT, FIXTURES / "toolchains/sycl-app-fixed")
    assert [image["arch"] for image in both.json["images"]] == ["gfx90a"]


MODULE = """
    OpCapability Addresses
    OpCapability Linkage
    OpCapability Kernel
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %k "four"
    OpDecorate %table LinkageAttributes "table" Export
    OpDecorate %elsewhere LinkageAttributes "elsewhere" Import
    OpName %local "local"
    %int = OpTypeInt 32 0
    %pointer = OpTypePointer CrossWorkgroup %int
    %void = OpTypeVoid
    %type = OpTypeFunction %void
    %table = OpVariable %pointer CrossWorkgroup
    %elsewhere = OpVariable %pointer CrossWorkgroup
    %local = OpVariable %pointer CrossWorkgroup
    %k = OpFunction %void None %type
    %start = OpLabel
    OpReturn
    OpFunctionEnd
"""


@tools.needs(shutil.which("spirv-as"))
def test_only_what_a_module_exports_resolves_and_no_cut_goes_unnoticed(cli):
    subprocess.run(["spirv-as", "-", "-o", "a.spv"], input=MODULE.encode(), check=True)
    needs = [f"--need={name}" for name in re.findall(r'"(\w+)"', MODULE)]
    assert cli("check a.spv", *needs).lost == {"elsewhere", "local"}
    whole = Path("a.spv").read_bytes()
    for size in range(4, len(whole), 3):
        Path("a.spv").write_bytes(whole[:size])
        # What comes before the entry point is a whole module, with nothing in it.
        assert cli("check a.spv --need four").code == (1 if size == whole.index(b"four") - 12 else 3), size


@tools.needs_llvm()
@tools.needs(shutil.which("spirv-as"))
def test_amdgcnspirv_serves_any_amd_gpu(cli):
    subprocess.run(["spirv-as", "-", "-o", "a.spv"], input=MODULE.encode(), check=True)
    entry = "hip-spirv64-amd-amdhsa--amdgcnspirv"
    Path("a.hipfb").write_bytes(samples.bundle({entry: Path("a.spv").read_bytes()}))
    assert cli("check a.hipfb --need four --arch gfx1201 --require-arch gfx942").code == 0


CALLER = """
    OpCapability Addresses
    OpCapability Linkage
    OpCapability Kernel
    OpMemoryModel Physical64 OpenCL
    OpEntryPoint Kernel %k "k"
    OpDecorate %callee LinkageAttributes "NAME" Import
    %void = OpTypeVoid
    %signature = OpTypeFunction %void
    %callee = OpFunction %void None %signature
    OpFunctionEnd
    %k = OpFunction %void None %signature
    %entry = OpLabel
    %result = OpFunctionCall %void %callee
    OpReturn
    OpFunctionEnd
"""


@tools.needs(shutil.which("spirv-as"))
@pytest.mark.parametrize(
    ("name", "severities"),
    [("_Z4tidei", ["error"]), ("__assert_fail", ["warning"]), ("_Z17__spirv_ocl_printfPc", []), ("llvm.trap", [])],
)
def test_an_import_that_nothing_defines(cli, name, severities):
    subprocess.run(["spirv-as", "-", "-o", "a.spv"], input=CALLER.replace("NAME", name).encode(), check=True)
    assert [finding["severity"] for finding in cli("check a.spv --need k").json["findings"]] == severities
    assert cli("check a.spv --need k --strict --supplied", name).code == 0


@tools.needs(shutil.which("spirv-as"), shutil.which("ocloc"))
def test_ocloc_leaves_an_import_undefined_in_a_zebin(cli):
    command = ["spirv-as", "--target-env", "spv1.2", "-", "-o", "a.spv"]
    subprocess.run(command, input=CALLER.replace("NAME", "tide").encode(), check=True)
    options = ["-spirv_input", "-device", "dg1", "--format", "zebin", "-output", "a", "-output_no_suffix"]
    subprocess.run(["ocloc", "-file", "a.spv", *options], check=True, capture_output=True)
    [zebin] = (path for path in Path().glob("a*") if path.read_bytes().startswith(b"\x7fELF"))
    assert cli("check --need k", zebin).rules == {("undefined-reference", "tide")}
