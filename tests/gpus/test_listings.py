"""Machines, from the output of the vendors' tools as people paste it, and from this machine."""

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import internalize
from internalize.gpus import here
from internalize.gpus.listings import read_listing
from tests.pretend_gpu import rig
from tests.support import tools
from tests.support.paths import FIXTURES, HIP

ROCMINFO = """\x1b[37mROCk module version 6.8.5 is loaded\x1b[0m
Runtime Version:         1.14
XNACK enabled:           NO
*******
Agent 1
*******
  Name:                    AMD Ryzen 9 7940HS w/ Radeon 780M Graphics
  Uuid:                    CPU-XX
  Marketing Name:          AMD Ryzen 9 7940HS w/ Radeon 780M Graphics
  Node:                    0
  Device Type:             CPU
*******
Agent 2
*******
  Name:                    gfx1103
  Uuid:                    GPU-XX
  Marketing Name:          AMD Radeon Graphics
  Node:                    1
  Device Type:             GPU
  ISA Info:
    ISA 1
      Name:                    amdgcn-amd-amdhsa--gfx1103
    ISA 2
      Name:                    amdgcn-amd-amdhsa--gfx11-generic
*******
Agent 3
*******
  Name:                    gfx90a
  Uuid:                    GPU-5c1a
  Marketing Name:          AMD Instinct MI210
  Node:                    2
  Device Type:             GPU
  ISA Info:
    ISA 1
      Name:                    amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-
"""
BOTH = "gfx1103 gfx90a:sramecc+:xnack-"
NVIDIA_SMI = """| NVIDIA-SMI 550.54.15              Driver Version: 550.54.15      CUDA Version: 12.4     |
| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |
|   0  NVIDIA A100-SXM4-80GB          On  |   00000000:07:00.0 Off |                    0 |
| N/A   31C    P0             61W /  400W |       0MiB /  81920MiB |      0%      Default |
|   1  Tesla T4                       Off |   00000000:0F:00.0 Off |                    0 |
"""
DEVICE_QUERY = """Device 0: "NVIDIA GeForce GTX 1080"
  CUDA Driver Version / Runtime Version          12.2 / 11.8
  CUDA Capability Major/Minor version number:    6.1
"""
COLLECT_ENV = """CUDA used to build PyTorch: 13.0
GPU models and configuration:
GPU 0: Tesla V100-SXM2-16GB
GPU 1: Tesla V100-SXM2-16GB

Nvidia driver version: 535.183.01
"""
AMD_SMI = "GPU: 0\n    ASIC:\n        MARKET_NAME: AMD Instinct MI300X\n"


def grep(word, text):
    return "".join(line for line in text.splitlines(keepends=True) if word in line)


LISTINGS = [
    (ROCMINFO, BOTH),
    (grep("gfx", ROCMINFO), BOTH),
    (grep("Name", ROCMINFO), BOTH),
    (grep("  Name:                    gfx", ROCMINFO), "gfx1103 gfx90a"),
    (ROCMINFO.partition("Agent 3")[0] + "gfx1103\ngfx90a\n", "gfx1103 gfx90a"),
    ("gfx000\ngfx906\ngfx906\n", "gfx906 gfx906"),
    ("gfx942:sramecc+:xnack+\nsm_90\n", "gfx942:sramecc+:xnack+ sm_90"),
    (AMD_SMI, "gfx942"),
    (AMD_SMI + "        TARGET_GRAPHICS_VERSION: gfx942\nROCm version: 6.4.1\n", "gfx942 rocm-6.4"),
    (
        '{"gpu_data": [{"asic": {"market_name": "AMD Radeon Graphics", "target_graphics_version": "gfx1151"}}]}',
        "gfx1151",
    ),
    ("GPU[0]\t\t: Card Series: \t\tAMD INSTINCT MI250X\nGPU[0]\t\t: GFX Version: \t\tgfx9010\n", "gfx90a"),
    (
        '{"card0": {"Card Series": "Navi 32", "GFX Version": "gfx11001"}, "card1": {"GFX Version": "gfx9402"}}',
        "gfx1101 gfx942",
    ),
    (NVIDIA_SMI, "sm_80 sm_75 cuda-12.4"),
    (
        NVIDIA_SMI.replace("Driver Version", "KMD Version").replace("CUDA Version: 12.4", "CUDA UMD Version: 13.3"),
        "sm_80 sm_75 cuda-13.3",
    ),
    ("NVIDIA H100 80GB HBM3, 9.0, 580.65.06\n", "sm_90 cuda-13.0"),
    ("name, compute_cap, driver_version\nNVIDIA Graphics Device, 12.0, 570.86.10\n", "sm_120 cuda-12.8"),
    ('"name","compute_cap","driver_version"\n"NVIDIA A10","8.6","535.104.05"\n', "sm_86 cuda-12.2"),
    ("NVIDIA GeForce RTX 3060, 8.6, 551.86\n", "sm_86 cuda-12.4"),
    (DEVICE_QUERY, "sm_61 cuda-12.2"),
    (COLLECT_ENV, "sm_70 sm_70 cuda-12.2"),
    ("ggml_cuda_init: found 1 CUDA devices:\n  Device 0: Tesla P40, compute capability 6.1, VMM: yes\n", "sm_61"),
    ("  Device 0: AMD Radeon RX 6700 XT, gfx1031 (0x1031), VMM: no, Wave Size: 32\n", "gfx1031"),
    ('time=2026-03-01T10:11:12Z level=INFO library=cuda compute=5.2 driver=12.4 name="M40"', "sm_52 cuda-12.4"),
    ("compute_cap\n8.6\n8.9\n", "sm_86 sm_89"),
    ("GPU 0: NVIDIA GeForce RTX 4090 (UUID: GPU-01234567-89ab-cdef-0123-456789abcdef)\n", "sm_89"),
    (NVIDIA_SMI + ROCMINFO + "HIP version: 6.3.42134-a9a80e791\n", f"{BOTH} sm_80 sm_75 rocm-6.3 cuda-12.4"),
]
PREFIXES = ["", " 3: ", "node017: ", "[1,2]<stdout>:", "2026-03-01T10:11:12.1234567Z ", "> ", "    ", "web-1  | "]


@pytest.mark.parametrize(("text", "meant"), LISTINGS, ids=range(len(LISTINGS)))
@given(st.sampled_from(PREFIXES), st.sampled_from(["", "   "]))
def test_listings_as_people_paste_them(text, meant, prefix, padding):
    found = read_listing("".join(f"{prefix}{line}{padding}\n" for line in text.splitlines()))
    assert [str(item) for item in (*(device.gpu for device in found.devices), *found.releases)] == meant.split()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "lists no GPU"),
        ("ROCk module is NOT loaded, possibly no GPU devices\n", "lists no GPU"),
        (ROCMINFO.partition("Agent 2")[0], "lists no GPU"),
        ("gfx000\n", "lists no GPU"),
        (
            NVIDIA_SMI.replace("Tesla T4          ", "NVIDIA GeForce ..."),
            "does not give the target of NVIDIA GeForce ...",
        ),
        (grep("Marketing", ROCMINFO), "does not give the target of AMD Radeon Graphics"),
    ],
)
def test_a_machine_that_is_not_known_never_passes(cli, text, cause):
    Path("node.txt").write_text(text)
    run = cli("check --machine node.txt", FIXTURES / "cuda-basic/nvcc-app" if "NVIDIA" in text else HIP / "app")
    assert (run.code != 0, "node.txt" in run.err, cause in run.err) == (True, True, True)


@pytest.mark.parametrize(
    ("text", "variable"),
    [
        ("gfx90a\nHIP_VISIBLE_DEVICES=-1\n", "HIP_VISIBLE_DEVICES"),
        ("gfx1031\nHSA_OVERRIDE_GFX_VERSION=10.3\n", "HSA_OVERRIDE_GFX_VERSION"),
        ("gfx906\nHSA_OVERRIDE_GFX_VERSION=11.0.0\n", "HSA_OVERRIDE_GFX_VERSION"),
    ],
)
def test_a_variable_that_breaks_the_job_is_a_fault(cli, text, variable):
    Path("node.txt").write_text(text)
    run = cli("check --machine node.txt", HIP / "app")
    assert (run.code, run.rules) == (1, {("wrong-variable", variable)})


def gpus(**options):
    return " ".join(row.gpu for row in internalize.runs_on([HIP / "app"], internalize.Options(**options)).gpus)


@pytest.mark.parametrize(
    ("variables", "seen"),
    [
        ("export HIP_VISIBLE_DEVICES=1", "gfx90a:sramecc+:xnack-"),
        ("CUDA_VISIBLE_DEVICES=1,0", "gfx90a:sramecc+:xnack- gfx1103"),
        ("HIP_VISIBLE_DEVICES=0\nCUDA_VISIBLE_DEVICES=1", "gfx1103"),
        ("HIP_VISIBLE_DEVICES=1,7,0", "gfx90a:sramecc+:xnack-"),
        ("ROCR_VISIBLE_DEVICES=GPU-5c1a", "gfx90a:sramecc+:xnack-"),
        ("HSA_XNACK=1", "gfx1103 gfx90a:sramecc+:xnack+"),
        ('HSA_OVERRIDE_GFX_VERSION="11.0.0"', "gfx1100"),
        ("HSA_OVERRIDE_GFX_VERSION=9.0.10\nHSA_OVERRIDE_GFX_VERSION_1=11.0.0", "gfx1100 gfx90a:sramecc+:xnack-"),
    ],
)
def test_variables_in_the_file(cli, variables, seen):
    Path("node.txt").write_text(f"{ROCMINFO}{variables}\n")
    assert gpus(machine=["node.txt"]) == seen


@pytest.fixture
def this_machine(cli, monkeypatch):
    monkeypatch.setattr(here, "TOPOLOGY", os.path.abspath("topology"))
    monkeypatch.setattr(here, "CUDA_DRIVER", os.path.abspath("libcuda.so"))
    for name in here.variables():
        monkeypatch.delenv(name)
    return Path("topology")


def test_here_reads_the_topology_and_the_variables(cli, this_machine, monkeypatch):
    run = cli("check --machine here", HIP / "app")
    assert (run.code, "this machine has no GPU" in run.err) == (3, True)
    rig.write_topology(this_machine, ["gfx1036", *["gfx1100"] * 9, "gfx90a:sramecc+"])
    assert gpus(machine=["here"]) == "gfx1036 gfx1100 gfx90a:sramecc+:xnack-"
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "10,1")
    monkeypatch.setenv("HSA_XNACK", "1")
    assert gpus(machine=["here"]) == "gfx90a:sramecc+:xnack+ gfx1100"
    Path("internalize.toml").write_text('machine = "here"\nruntime = ["rocm-6.1"]\n')
    assert {rule for rule, _ in cli("check", HIP / "app").rules} == {"runtime-refuses"}


@tools.needs("/usr/bin/cc")
def test_here_asks_nvidias_driver(cli, this_machine):
    Path("driver.c").write_text("""
        int cuInit(int flags) { return 0; }
        int cuDeviceGetCount(int *count) { *count = 2; return 0; }
        int cuDeviceGet(int *device, int number) { *device = number; return 0; }
        int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
        int cuDeviceGetAttribute(int *v, int which, int device) { *v = which == 75 ? 8 + device : 0; return 0; }
    """)
    subprocess.run(["cc", "-shared", "-fPIC", "driver.c", "-o", "libcuda.so"], check=True)
    run = cli("check --machine here", FIXTURES / "cuda-basic/nvcc-app")
    causes = {finding["symbol"]: finding["cause"].partition(", which is")[0] for finding in run.json["findings"]}
    assert causes == {
        "sm_80": "a driver for CUDA 12.4 cannot load a cubin from CUDA 13.0",
        "sm_90": "a driver for CUDA 12.4 cannot load PTX ISA 9.0, from CUDA 13.0",
    }


@tools.needs("/usr/bin/cc")
def test_a_driver_that_does_not_start_is_not_no_gpu(cli, this_machine):
    subprocess.run(
        ["cc", "-shared", "-xc", "-", "-o", "libcuda.so"], input=b"int cuInit(int f) { return 803; }", check=True
    )
    run = cli("check --machine here", FIXTURES / "cuda-basic/nvcc-app")
    assert (run.code, "driver did not start: cuInit gave error 803" in run.err) == (3, True)
