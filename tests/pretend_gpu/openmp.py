"""An OpenMP program, linked with the stand-in device runtime and run under the real libomptarget."""

from pathlib import Path

from tests.support import tools
from tests.support.paths import FIXTURES

from . import rig

SOURCE = """
#ifndef SIZE
#define SIZE 4
#endif
#pragma omp declare target
int table[SIZE];
int host_only;
#pragma omp end declare target
int main(void) {
#pragma omp target update to(host_only)
#pragma omp target
  table[0] = 1;
  return 0;
}
"""


def build(target, version, *more, source=SOURCE):
    Path("a.c").write_text(source)
    flags = ["-O2", "-w", f"-mcode-object-version={version}", *tools.BARE]
    runtime = ["--target=amdgcn-amd-amdhsa", f"-mcpu={target}", "-flto", "-c", FIXTURES / "common/devrt.c"]
    tools.run("clang", *flags, *runtime, "-o", "runtime.bc")
    offload = ["-fopenmp", f"--offload-arch={target}", *flags, *more]
    tools.run("clang", *offload, "-c", "a.c")
    tools.run("clang", *offload, "a.o", "-Xoffload-linker", "runtime.bc", "-o", "app")


def run(release, gpus, **variables):
    libraries = str(tools.path_of("").parent / "lib")
    return rig.run(release, gpus, "app", preload=(), libraries=libraries, OMP_TARGET_OFFLOAD="mandatory", **variables)
