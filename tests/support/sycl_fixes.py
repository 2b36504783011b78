"""Carries out the fixes for SYCL's failures, with Intel's OpenCL CPU runtime as the judge.

    ICPX=/path/to/icpx ROCM_DEVICE_LIBS=/path/to/bitcode python -m tests.support.sycl_fixes

It is no part of CI, because the compiler takes 3 GB.
"""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import internalize

SOURCE = """#include <sycl/sycl.hpp>
class Fall;
int main() {
  sycl::queue queue;
  queue.single_task<class Rise>([] {}).wait();
#if !(defined(__SYCL_DEVICE_ONLY__) && defined(GUARD))
  queue.single_task<Fall>([] {}).wait();
#endif
}
"""


def fails(*flags):
    icpx = Path(os.environ["ICPX"])
    libraries = f"--rocm-device-lib-path={os.environ['ROCM_DEVICE_LIBS']}"
    common = ["-O2", "-w", "-fsycl", "-fno-sycl-libspirv", "--gcc-toolchain=/usr", libraries]
    subprocess.run([icpx, *common, *flags, "a.cpp", "-o", "app"], check=True)
    lib = icpx.parent.parent / "lib"
    variables = {
        "LD_LIBRARY_PATH": f"{lib}:{lib}/intel-ocl-cpu",
        "OCL_ICD_FILENAMES": f"{lib}/intel-ocl-cpu/libintelocl.so",
    }
    with open("run.log", "w") as log:
        return subprocess.run(["./app"], env=variables, stdout=log, stderr=log).returncode != 0


def main():
    amd = "-fsycl-targets=amd_gpu_gfx90a"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("a.cpp").write_text(SOURCE)
        for broken, offer, fixed in (
            (["-DGUARD"], "__SYCL_DEVICE_ONLY__", []),
            ([amd], "spir64 first", [amd.replace("=", "=spir64,")]),
        ):
            assert fails(*broken)
            fix = internalize.diagnose("run.log", ["app"]).diagnoses[0].causes[0].fix
            assert offer in fix, fix
            assert not fails(*fixed)
            print(f"works: {fix}")


if __name__ == "__main__":
    main()
