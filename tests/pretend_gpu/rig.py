"""Runs a program under a real AMD runtime, on GPUs that nogpu.c pretends are there.

$RUNTIMES has a folder for each HIP release, such as 6.3: a conda prefix, or Debian's packages unpacked. Kernels are
retired and not run, so only messages and error codes can be judged, not a program's results.
"""

import functools
import os
import re
import resource
import subprocess
import tempfile
from pathlib import Path

from tests.support import tools

HERE = Path(__file__).parent
RUNTIMES = Path(os.environ.get("RUNTIMES", "/nonexistent"))
PINNED, RECORDED = ("6.1", "6.3"), ("6.4", "7.2")
"""CI runs the first two. The others come from suites that move, so their answers are kept in fixtures/runtimes."""
needs_runtimes = tools.needs(*(RUNTIMES / r for r in PINNED), "/usr/include/libdrm/amdgpu.h", tools.path_of("clang"))
_scratch = functools.cache(tempfile.TemporaryDirectory)


@functools.cache
def built(name):
    library, drm = f"{_scratch().name}/{name}.so", Path(_scratch().name, "drm")
    if not drm.exists():  # The kernel's header includes libdrm's under this name.
        drm.symlink_to("/usr/include/libdrm")
    command = ["cc", "-O1", "-shared", "-fPIC", f"-I{drm}", f"-I{drm.parent}", HERE / f"{name}.c", "-o", library]
    subprocess.run([*command, "-ldl", "-lpthread"], check=True)
    return library


def write_topology(top, gpus):
    """KFD's files for a CPU and these GPUs, each written as gfx90a or gfx90a:sramecc+."""

    def put(name, **values):
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text("".join(f"{key} {value}\n" for key, value in values.items()))

    first_core = re.search(r"(?m)^apicid\s*: (\d+)|\Z", Path("/proc/cpuinfo").read_text())[1] or 0
    put("system_properties", platform_oem=0, platform_id=0, platform_rev=0)
    put(
        "nodes/0/properties", cpu_cores_count=1, simd_count=0, mem_banks_count=1, caches_count=0,
        io_links_count=len(gpus), cpu_core_id_base=first_core, max_engine_clk_ccompute=2000, gfx_target_version=0,
    )  # fmt: skip
    put("nodes/0/mem_banks/0/properties", heap_type=0, size_in_bytes=16 << 30, flags=0, width=64, mem_clk_max=2000)
    (top / "generation_id").write_text("1\n")
    (top / "nodes/0/gpu_id").write_text("0\n")
    for n, gpu in enumerate(gpus, 1):
        major, minor, step = re.match(r"gfx(\d+)(\w)(\w)\b", gpu).groups()
        put(
            f"nodes/{n}/properties", cpu_cores_count=0, simd_count=32, mem_banks_count=1, caches_count=1,
            io_links_count=1, simd_id_base=n << 20, max_waves_per_simd=8, lds_size_in_kb=64, array_count=1,
            wave_front_size=32 if int(major) > 9 else 64, simd_arrays_per_engine=1, cu_per_simd_array=8,
            simd_per_cu=4, max_slots_scratch_cu=32, vendor_id=4098, device_id=1, location_id=n << 8,
            gfx_target_version=int(major) * 10000 + int(minor, 16) * 100 + int(step, 16), drm_render_minor=127 + n,
            num_sdma_engines=0, num_cp_queues=24, max_engine_clk_fcompute=1000, local_mem_size=0, fw_version=900,
            capability=2 << 12 | ("sramecc+" in gpu) << 26, unique_id=n, num_xcc=1,
        )  # fmt: skip
        put(f"nodes/{n}/mem_banks/0/properties", heap_type=1, size_in_bytes=8 << 30, flags=0, width=256, mem_clk_max=1)
        put(f"nodes/{n}/caches/0/properties", processor_id_low=n << 20, level=1, size=16, cache_line_size=64, type=9)
        put(f"nodes/{n}/io_links/0/properties", type=2, node_from=n, node_to=0, weight=20, flags=1)
        put(f"nodes/0/io_links/{n - 1}/properties", type=2, node_from=0, node_to=n, weight=20, flags=1)
        (top / f"nodes/{n}/gpu_id").write_text(f"{999 + n}\n")


def run(release, gpus, program, *arguments, preload=("libamdhip64.so",), **variables):
    """Standard output has the runtime's messages too. A GPU with xnack+ turns that mode on for the process."""
    libraries, loader = RUNTIMES / release / "lib", []
    if (RUNTIMES / release / "usr").is_dir():  # A newer Debian's packages need its own ld.so.
        libraries = RUNTIMES / release / "usr/lib/x86_64-linux-gnu"
        loader = [str(libraries / "ld-linux-x86-64.so.2")]
    with tempfile.TemporaryDirectory() as top:
        write_topology(Path(top), gpus)
        environment = {
            "NOGPU_TOPOLOGY": top, "HOME": top, "HSA_ENABLE_SDMA": "0", "HSA_DISABLE_IMAGE": "1",
            "AMD_COMGR_CACHE": "0", "HSA_XNACK": str(int(any("xnack+" in gpu for gpu in gpus))),
            "LD_PRELOAD": " ".join((built("nogpu"), *preload)),
            "LD_LIBRARY_PATH": ":".join((str(libraries), variables.pop("libraries", "/nonexistent"))),
            **({"NOGPU_LOADER": loader[0]} if loader else {}),
        }  # fmt: skip
        return subprocess.run(
            [*loader, os.path.abspath(program), *arguments], env=environment | variables, timeout=300, text=True,
            errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
        )  # fmt: skip


def probe(release, gpus, program, **variables):
    """For each visible GPU, whether HIP finds each registered name. Empty if this release does not know the GPU."""
    said = run(release, gpus, program, preload=(built("hipprobe"), "libamdhip64.so"), **variables).stdout
    found = {}
    for device, name, result in re.findall(r"PROBE (\d+) \w+ (\S+) (\S+)", said):
        found.setdefault(int(device), {})[name] = result == "hipSuccess"
    return list(found.values())
