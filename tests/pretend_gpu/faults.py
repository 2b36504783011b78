"""Programs that fail under a real runtime for one known reason, made from a seed.

Most also have features that could be blamed and are harmless there: a newer format, or a fault on another GPU.
"""

import random
from pathlib import Path
from typing import NamedTuple

from . import openmp, programs, rig
from .programs import Unit

MAIN = """
extern "C" {
int printf(const char *, ...), fflush(void *), hipSetDevice(int), hipGetDeviceCount(int *), run_0(), run_1();
const char *hipGetErrorString(int), *hipGetErrorName(int);
int check(int error) {
  if (error) { REPORT; fflush(0); }
  return error;
}
}
int main() {
  int count = 0;
  hipGetDeviceCount(&count);
  hipSetDevice(count - 1);
  return (run_0() | run_1()) != 0;
}
"""
REPORTS = [
    'printf("HIP error: %s\\n", hipGetErrorString(error))',
    'printf("main.cpp:31 returned %s\\n", hipGetErrorName(error))',
    'printf("HIP error %d at main.cpp:31\\n", error)',
]
USES = """
extern "C" int check(int), hipGetLastError(), hipMemcpyToSymbol(const void *, const void *, unsigned long, long, int);
__device__ char block_{n}[SIZE];
#ifndef __HIP_DEVICE_COMPILE__
static int launch() {{
  first_{n}<<<1, 1>>>(nullptr);
  return check(hipGetLastError());
}}
static int copy() {{
  static char data[SIZE];
  return check(hipMemcpyToSymbol(&table_{n}, data, 4, 0, 1)) || check(hipMemcpyToSymbol(&block_{n}, data, SIZE, 0, 1));
}}
extern "C" int run_{n}() {{ return {order}; }}
#else
__attribute__((used)) __device__ void *keep_{n}() {{ return block_{n}; }}
#endif
"""
GPUS = {
    "gfx90a": "gfx90a:sramecc+:xnack-", "gfx942": "gfx942:sramecc+:xnack-", "gfx908": "gfx908:sramecc+:xnack-",
    "gfx1030": "gfx1030", "gfx1100": "gfx1100",
}  # fmt: skip
FLAG = ["-Xoffload-linker", "-plugin-opt=-amdgpu-internalize-symbols"]
LOST = ("missing", "not-exported", "internalized")


class Kind(NamedTuple):
    rules: tuple
    """The right cause has one of these rules."""
    words: str = ""
    """And says this, in its reason or its fix."""
    releases: tuple = ("6.1", "6.3", "6.4", "7.2")


KINDS = {
    "wrong GPU": Kind(("missing-arch",), "--offload-arch"),
    "wrong xnack mode": Kind(("missing-arch",), "HSA_XNACK=1"),
    "other targets": Kind(("missing-arch", "uneven-targets"), "--offload-arch"),
    "second GPU": Kind(("missing-arch", None), "_VISIBLE_DEVICES"),
    "code object version": Kind(("runtime-refuses",), "-mcode-object-version", ("6.1",)),
    "bundle version": Kind(("runtime-refuses",), "--no-offload-compress", ("6.3",)),
    "generic target": Kind(("runtime-refuses",), "generic", ("6.3",)),
    "guarded kernel": Kind(("missing",), "#if"),
    "guarded variable": Kind(("missing",), "#if"),
    "undefined": Kind(("undefined-reference",)),
    "stripped": Kind(("unloadable",), "strip"),
    "script": Kind(LOST),
    "size": Kind(("size-mismatch",)),
    "OpenMP wrong GPU": Kind(("missing-arch",), "--offload-arch"),
    "OpenMP flag": Kind(("internalized",), "-amdgpu-internalize-symbols"),
    "OpenMP script": Kind(LOST, "version script"),
    "OpenMP size": Kind(("size-mismatch",)),
    "OpenMP code object version": Kind(("runtime-refuses",), "-mcode-object-version"),
}


class Job(NamedTuple):
    kind: str
    release: str
    gpus: list
    inputs: list
    variables: dict

    def run(self, **more):
        """The exit status, and the log with the line that a shell adds after a crash."""
        run = openmp.run if self.kind.startswith("OpenMP") else lambda *args, **env: rig.run(*args, "app", **env)
        done = run(self.release, self.gpus, **self.variables | more)
        crash = {-11: "Segmentation fault (core dumped)\n", -6: "Aborted (core dumped)\n"}
        return done.returncode, done.stdout + crash.get(done.returncode, "")


def build(kind, seed, releases, *, flags=(), edit=("", ""), drop=False, bundle_version=None):
    """Builds `app` in the working directory.

    The keywords carry out a fix: more flags, an edit of the source, dropping the faulty option, or another format.
    """
    rng = random.Random(f"{kind} {seed}")
    release = rng.choice([release for release in KINDS[kind].releases if release in releases])
    own, other, absent = rng.sample(sorted(GPUS), 3)
    if kind.startswith("OpenMP"):
        return _openmp(kind, release, own, other, flags, edit, drop)
    own = {"wrong xnack mode": "gfx90a", "generic target": "gfx1100"}.get(kind, own)
    other, absent = [gpu for gpu in dict.fromkeys((other, absent, *GPUS)) if gpu != own][:2]
    version = 6 if kind == "code object version" else rng.choice([5, 5 if release == "6.1" else 6])
    bundles = {"6.1": [0], "6.3": [0, 2]}.get(release, [0, 2, 3])
    bundle = 3 if kind == "bundle version" else 0 if kind == "second GPU" else rng.choice(bundles)
    target = {"wrong xnack mode": f"{own}:xnack+", "generic target": "gfx11-generic"}.get(kind, own)
    units = [Unit([target, other], version, bundle := bundle_version or bundle)] * 2
    faulty = rng.randrange(2)
    units[faulty] = units[faulty]._replace(fault=kind, targets=[other] if kind == "other targets" else [target, other])
    if rng.random() < 0.5 and kind != "bundle version":  # The first target is the one that a guard leaves out.
        units[1 - faulty] = Unit([other, target], version, bundle, rng.choice(["guarded kernel", "undefined"]))
    objects, order = [], rng.choice(["launch() || copy()", "copy() || launch()", "launch() | copy()"])
    for n, unit in enumerate(units):
        if drop and n == faulty:
            unit = unit._replace(fault="")
        Path(f"unit{n}.hip").write_text((programs.source_of(n, unit) + USES.format(n=n, order=order)).replace(*edit))
        sizes = ["-Xarch_host", f"-DSIZE={16 if unit.fault == 'size' else 8}", "-Xarch_device", "-DSIZE=8"]
        objects.append(programs.compile_unit(f"unit{n}.hip", unit, *sizes, *flags))
    gpus = {"wrong GPU": [absent], "second GPU": [absent, own]}.get(kind, [own])
    Path("main.cpp").write_text(MAIN.replace("REPORT", rng.choice(REPORTS)))
    programs.link("app", "main.cpp", *objects)
    return Job(kind, release, [GPUS[gpu] for gpu in gpus], ["app"], {"AMD_LOG_LEVEL": rng.choice("001")})


def _openmp(kind, release, own, other, more, edit, drop):
    # A script that hid host_only alone would make the same file as the flag does.
    Path("device.map").write_text("{ local: table; };")
    flags = {
        "OpenMP flag": FLAG,
        "OpenMP script": ["-Xoffload-linker", "--version-script=device.map"],
        "OpenMP size": ["-Xarch_host", "-DSIZE=8", "-Xarch_device", "-DSIZE=4"],
    }.get(kind, [])
    version = 4 if kind == "OpenMP code object version" and not drop else 5
    openmp.build(own, version, *([] if drop else flags), *more, source=openmp.SOURCE.replace(*edit))
    return Job(kind, release, [GPUS[other if kind == "OpenMP wrong GPU" else own]], ["app", "a.o", "runtime.bc"], {})
