"""The product beside the real HIP and libomptarget. Each "observed" row of docs/rules.md is observed here."""

import shutil
import subprocess
from pathlib import Path

import pytest

import internalize
from tests.support import cases, samples, tools

from . import compare, openmp, programs, rig
from .programs import Unit

pytestmark = rig.needs_runtimes
GPU = "gfx90a:sramecc+:xnack-"
SOURCE = """#include "gpu.h"
extern "C" int hipMemcpyToSymbol(const void *, const void *, __SIZE_TYPE__, __SIZE_TYPE__, int);
__device__ int table[SIZE];
extern "C" __global__ void step(int *p) { *p = table[0]; }
extern "C" __global__ void spare() {}
int main() { return hipMemcpyToSymbol(table, new int[SIZE], sizeof table, 0, 1) != 0; }
"""


def test_the_recorded_targets_are_still_the_real_ones(cli):
    compare.build_targets()
    assert {r: compare.real_targets(r) for r in rig.PINNED} == {r: compare.recorded("targets")[r] for r in rig.PINNED}


@pytest.mark.parametrize("seed", [0, 7, 10, 12, 79, 113, *range(190, 200)])
def test_generated_programs(cli, seed):
    runs = list(compare.compare_program(seed, rig.PINNED, compare.recorded("programs")))
    assert (len(runs), [run for run, _, agrees, _ in runs if not agrees]) == (12, [])


@pytest.mark.parametrize(
    "variables",
    [
        {"HIP_VISIBLE_DEVICES": "1,7,0"}, {"CUDA_VISIBLE_DEVICES": "1"}, {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"},
        {"ROCR_VISIBLE_DEVICES": "1,0", "HIP_VISIBLE_DEVICES": "1"}, {"HSA_OVERRIDE_GFX_VERSION_1": "10.3.0"},
        {"HIP_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "1"}, {"ROCR_VISIBLE_DEVICES": "1,0"},
    ],
    ids=str,
)  # fmt: skip
def test_variables_that_hide_or_rename_a_gpu(cli, variables):
    gpus = ["gfx1031", "gfx1030"]
    Path("a.hip").write_text(SOURCE)
    programs.link("app", programs.compile_unit("a.hip", Unit(["gfx1030"]), "-DSIZE=4"))
    Path("node.txt").write_text("\n".join((*gpus, *(f"{name}={value}" for name, value in variables.items()))))
    ours = [
        row.resolves == "all" for row in internalize.runs_on(["app"], internalize.Options(machine=["node.txt"])).gpus
    ]
    real = [all(found.values()) for found in rig.probe("6.3", gpus, "app", **variables)]
    assert list(dict.fromkeys(ours)) == list(dict.fromkeys(real))  # The table has one row for GPUs that are alike.


def with_code_object(recipe):
    """A program whose one code object is made by a shell recipe, from device.bc and device.o."""
    Path("a.hip").write_text(SOURCE)
    flags = [*programs.HIP, "--offload-arch=gfx90a", "-mcode-object-version=5", "-DSIZE=4"]
    tools.run("clang++", *flags, "--offload-device-only", "-emit-llvm", "-c", "a.hip", "-o", "device.bc")
    cases.sh(f"llc -mcpu=gfx90a -filetype=obj -relocation-model=pic device.bc -o device.o\n{recipe}")
    entries = {"host-x86_64-unknown-linux-gnu": b"", samples.GFX90A: Path("a.co").read_bytes()}
    Path("a.hipfb").write_bytes(samples.bundle(entries))
    tools.run(
        "clang++",
        *flags,
        "--offload-host-only",
        "-Xclang",
        "-fcuda-include-gpubinary",
        "-Xclang",
        "a.hipfb",
        "-c",
        "a.hip",
    )
    return programs.link("app", "a.o")


LINK = "ld.lld -shared device.o -o a.co"
AGAIN = "llvm-dis device.bc -o - | sed '{}' | llc {} -filetype=obj -relocation-model=pic -o device.o && " + LINK
UNDEFINED = "s/^@table = .*/@table = extern_weak addrspace(1) global [4 x i32]/"
REFUSALS = {
    "sound": (LINK, None),
    "no .symtab": (f"{LINK} -s", "unloadable"),
    "relocatable": ("cp device.o a.co", "unloadable"),
    "another processor": (
        AGAIN.format('s/gfx90a/gfx908/; s/"target-features"="[^"]*"//', "-mcpu=gfx908"),
        "unloadable",
    ),
    "no processor": (AGAIN.format("", ""), "unloadable"),
    "no metadata": (f"llvm-objcopy -R .note device.o && {LINK}", "unloadable"),
    "a descriptor is not exported": (
        f"echo '{{ local: spare.kd; }};' > map && {LINK} --version-script=map",
        "unloadable",
    ),
    "undefined": (AGAIN.format(UNDEFINED, "-mcpu=gfx90a"), "undefined-reference"),
}


@pytest.mark.parametrize(("recipe", "rule"), REFUSALS.values(), ids=REFUSALS)
def test_what_hip_refuses(cli, recipe, rule):
    run = cli("check", with_code_object(recipe))
    assert (run.code, rule is None or rule in dict(run.rules)) == (int(bool(rule)), True)
    assert [rig.probe(release, [GPU], "app")[0]["step"] for release in rig.PINNED] == [rule is None] * 2


@pytest.mark.parametrize(("host", "device"), [(8, 4), (4, 4), (4, 8)])
def test_a_hip_variable_of_another_size(cli, host, device):
    Path("a.hip").write_text(SOURCE)
    sizes = ["-Xarch_host", f"-DSIZE={host}", "-Xarch_device", f"-DSIZE={device}"]
    programs.link("app", programs.compile_unit("a.hip", Unit(["gfx90a"]), *sizes))
    assert cli("check app --strict").code == rig.run("6.3", [GPU], "app").returncode == (host > device)


@pytest.mark.parametrize(("host", "device"), [(8, 4), (4, 4), (4, 8)])
def test_an_openmp_variable_of_another_size(cli, host, device):
    openmp.build("gfx90a", 5, "-Xarch_host", f"-DSIZE={host}", "-Xarch_device", f"-DSIZE={device}")
    fails = "Failed to load symbol table" in openmp.run("6.3", [GPU]).stdout
    assert (cli("check app").rules == {("size-mismatch", "table")}) == fails == (host != device)


def test_offload_to_the_host_processor_compares_no_sizes(cli):
    Path("a.c").write_text(openmp.SOURCE)
    flags = ["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "-Xarch_host", "-DSIZE=8", "-Xarch_device", "-DSIZE=4"]
    tools.run("clang", *flags, "a.c", "-o", "app")
    done = openmp.run("6.3", [])
    assert (cli("check app").code, done.returncode, "omptarget" in done.stdout) == (0, 0, False)


@pytest.mark.parametrize(
    ("target", "version", "gpu"),
    [("gfx90a", 4, GPU), ("gfx90a", 5, GPU), ("gfx90a", 6, GPU), ("gfx908", 5, GPU), ("gfx11-generic", 6, "gfx1100")],
)
def test_libomptarget(cli, target, version, gpu):
    openmp.build(target, version)
    Path("node.txt").write_text(gpu)
    for release in rig.PINNED:
        ours = cli(f"check app --machine node.txt --runtime rocm-{release},libomptarget-22").code
        assert ours == (openmp.run(release, [gpu]).returncode != 0), release


@tools.needs(shutil.which("ptxas"))
def test_ptx_that_mentions_an_undefined_function(cli):
    body = ".extern .func gone();\n.func dead() { call gone; ret; }\n.visible .entry k() { ret; }\n"
    Path("k.ptx").write_text(f".version 8.0\n.target sm_80\n.address_size 64\n{body}")
    said = subprocess.run(["ptxas", "-arch=sm_80", "k.ptx"], capture_output=True, text=True).stderr
    assert ("Unresolved extern function" in said, cli("check k.ptx --need k").code) == (True, 1)
