"""Several real builds of one program for each producer, with what their compiler options make true of them."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from . import cases
from .paths import FIXTURES, GRID, GRID_LOST, HIP, expected


class Build(NamedTuple):
    path: Path
    gpus: str
    """Those that it has code for."""
    lost: dict = {}  # noqa: RUF012
    """For each GPU, the names that its code lacks."""

    def fails(self, name, gpu):
        return gpu not in self.gpus.split() or name in self.lost.get(gpu, ())

    def fails_on(self, gpu):
        return gpu not in self.gpus.split() or bool(self.lost.get(gpu))


class Family(NamedTuple):
    builds: list
    gpus: list
    names: list
    """Some of the variables that every build looks up."""
    message: str
    """What the runtime prints when it cannot find one."""


AMD, NVIDIA = ["gfx90a", "gfx1100", "gfx942"], ["sm_75", "sm_80", "sm_90"]
OPENMP_SAYS, HIP_SAYS = "omptarget error: Failed to load symbol {}", "Cannot create GlobalVar Obj for symbol: {}"
CUDA_SAYS = "error in cuModuleGetGlobal for '{}'"


def _openmp_fixtures(_):
    builds = [Build(GRID / "app-normal", "gfx90a"), Build(GRID / "app-flag", "gfx90a", {"gfx90a": GRID_LOST})]
    return Family(builds, AMD, ["grid_points", "kernel_used"], OPENMP_SAYS)


def _hip_fixtures(_):
    lost = {"gfx1100": set(expected("hip-basic")["lost"]["broken.gfx1100"])}
    both = "gfx90a gfx1100"
    builds = [Build(HIP / "app", both), Build(HIP / "broken", both, lost), Build(HIP / "libmain.aarch64.so", "gfx90a")]
    return Family(builds, AMD, ["counter"], HIP_SAYS)


def _sycl_fixtures(_):
    lost = {"sycl-app": {"folded", "_ZL10file_local"}, "sycl-app-fixed": {"_ZL10file_local"}}  # By llvm-nm.
    builds = [Build(FIXTURES / "toolchains" / name, "gfx90a", {"gfx90a": lost[name]}) for name in lost]
    return Family(builds, AMD, ["folded", "live"], "hsa_executable_get_symbol_by_name({}): HSA_STATUS_ERROR")


_SOURCE = """
#if !(defined(GUARDED) && (defined(__gfx1100__) || __CUDA_ARCH__ == 800))
__device__ int table[4];
#endif
__device__ int counter;
extern "C" __global__ void step(int *p) { *p = counter++; }
void run(int *p) {
  step<<<1, 1>>>(p);
#if !defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)
  get_symbol_address((void **)&p, table);
#endif
}
"""


def _built(folder, source, command, variants):
    with contextlib.chdir(folder):
        Path("unit.cu").write_text(source)
        cases.sh("\n".join(f"{command} {flags} unit.cu -o lib{at}.so" for at, (flags, *_) in enumerate(variants)))
    return [Build(folder / f"lib{at}.so", *facts) for at, (_, *facts) in enumerate(variants)]


def _hip(folder):
    one, two = "--offload-arch=gfx90a", "--offload-arch=gfx90a,gfx1100"
    variants = [
        (one, "gfx90a"),
        (two, "gfx90a gfx1100"),
        (f"{two} -fgpu-rdc", "gfx90a gfx1100"),
        (f"{two} --offload-compress -DGUARDED", "gfx90a gfx1100", {"gfx1100": {"table"}}),
        ("--offload-arch=gfx942,gfx11-generic", "gfx942 gfx1100"),
    ]
    command = 'clang++ -x hip -O2 -w -nogpuinc -nogpulib -no-hip-rt -fPIC -shared -I"$FIXTURES/common"'
    return Family(_built(folder, f'#include "gpu.h"{_SOURCE}', command, variants), AMD, ["table", "counter"], HIP_SAYS)


def _cuda(folder):
    cubin, ptx, newer = (
        f"-gencode arch=compute_{n},code={kind}_{n}" for kind, n in (("sm", 80), ("compute", 80), ("sm", 90))
    )
    variants = [(cubin, "sm_80"), (f"{cubin} {ptx}", "sm_80 sm_90"), (newer, "sm_90")]
    variants += [(f"{flags} -rdc=true", gpus) for flags, gpus in variants]
    variants += [(f"{cubin} {newer} -DGUARDED", "sm_80 sm_90", {"sm_80": {"table"}})]
    command = "nvcc -Xcompiler -fPIC -shared -Dget_symbol_address=cudaGetSymbolAddress"
    return Family(_built(folder, _SOURCE, command, variants), NVIDIA, ["table", "counter"], CUDA_SAYS)


FROM_FIXTURES = {"openmp": _openmp_fixtures, "hip-fixtures": _hip_fixtures, "sycl": _sycl_fixtures}
FROM_COMPILERS = {"hip": _hip, "cuda": _cuda}
