"""Which image a GPU loads, against the recorded answers of HIP and against NVIDIA's own tools."""

import json
import shutil
import subprocess
from itertools import product
from pathlib import Path

import pytest

import internalize
from internalize.gpus.processors import PROCESSORS
from internalize.gpus.targets import CodeTarget, Gpu
from tests.pretend_gpu import programs
from tests.support import samples, tools
from tests.support.paths import FIXTURES, HIP

LOADS = json.loads((FIXTURES / "runtimes/targets.json").read_text())
NVIDIA = tools.needs(shutil.which("ptxas"), shutil.which("nvlink"))


@pytest.mark.parametrize("release", LOADS)
def test_every_target_on_every_gpu_as_hip_answered(cli, release):
    for at, target in enumerate(programs.TARGETS):
        image = bytearray((HIP / "main.gfx90a.co").read_bytes())
        image[8], image[48] = 4 if "generic" in target else 3, int(PROCESSORS[target.partition(":")[0]].id, 16)
        entries = {"host-x86_64-unknown-linux-gnu": b"", f"hipv4-amdgcn-amd-amdhsa--{target}": image}
        Path(f"{at}.hipfb").write_bytes(samples.bundle(entries))
    for at, gpu in enumerate(LOADS[release]):
        Path(f"{at}.txt").write_text(programs.rocminfo([gpu]))
    options = internalize.Options(
        machine=[f"{at}.txt" for at in range(len(LOADS[release]))], runtime=[f"rocm-{release}"], need=["counter"]
    )
    ours = {gpu: [] for gpu in LOADS[release]}
    for at, target in enumerate(programs.TARGETS):
        for row in internalize.runs_on([f"{at}.hipfb"], options).gpus:
            ours[row.gpu] += [target] * (row.resolves == "all")
    assert ours == LOADS[release]


def ptxas(built, gpu, *more):
    Path("k.ptx").write_text(f".version 9.0\n.target sm_{built}\n.address_size 64\n.visible .entry k() {{ ret; }}\n")
    return subprocess.run(["ptxas", f"-arch=sm_{gpu}", "k.ptx", *more], capture_output=True).returncode == 0


@NVIDIA
def test_cubins_cross_between_gpus_as_nvlink_lets_them(cli):
    numbers = [75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121]
    assert all(ptxas(n, n, "-c", "-o", f"{n}.cubin") for n in numbers)
    for built, gpu in product(numbers, numbers):
        links = subprocess.run(["nvlink", f"-arch=sm_{gpu}", f"{built}.cubin", "-o", "x"], capture_output=True)
        assert CodeTarget.of(f"sm_{built}").runs_on(Gpu(f"sm_{gpu}")) == (links.returncode == 0), (built, gpu)


@NVIDIA
@pytest.mark.parametrize("target", ["90", "90a", "100a"])
def test_a_loose_cubin_knows_its_suffix_and_toolkit(cli, target):
    ptxas(target, target, "-o", "k.cubin")
    assert [(image["arch"], image["version"]) for image in cli("images k.cubin").json["images"]] == [
        (f"sm_{target}", "13.0")
    ]
    assert cli("check k.cubin --need k --require-arch", target.rstrip("a") + "a").code == (0 if "a" in target else 1)


@pytest.mark.parametrize(("runtime", "status"), [([], 1), (["--runtime=cuda-13.1"], 1), (["--runtime=cuda-13.2"], 0)])
def test_a_jetson_takes_an_older_cubin_only_from_cuda_13_2(cli, runtime, status):
    assert cli("check --require-arch Orin", FIXTURES / "cuda-basic/clang-app", *runtime).code == status


@pytest.mark.parametrize(
    "name", ["intel_gpu_dg2_g10", "intel_gpu_arl_s", "intel_gpu_tgl", "skl", "dg2,mtl,bmg", "xe2-hpg"]
)
def test_spirv_runs_under_every_name_of_an_intel_gpu(cli, name):
    assert cli("check --require-arch", name, FIXTURES / "toolchains/sycl-app-spirv").code == 0


@tools.needs(shutil.which("ocloc"))
def test_a_zebin_from_ocloc(cli):
    """It names only its family, and keeps its SPIR-V, which the driver compiles again for another GPU."""
    Path("k.cl").write_text("kernel void k(global int *p) { *p = 1; }")
    subprocess.run("ocloc -q -file k.cl -device acm-g10 --format zebin -output k -output_no_suffix".split(), check=True)  # noqa: SIM905
    Path("without").write_bytes(Path("k").read_bytes().replace(b".spv\0", b".xxx\0"))
    asked = [("without", "acm_g10"), ("without", "acm_g11"), ("without", "pvc"), ("k", "pvc")]
    assert [cli(f"check {file} --need k --require-arch {gpu}").code for file, gpu in asked] == [0, 0, 1, 0]
