"""HIP programs with several files and faults, made from a seed, and the machines to run them on."""

import random
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support import tools
from tests.support.paths import FIXTURES

HIP = ["-x", "hip", *tools.BARE, "-w", "-O1", "-fPIC", f"-I{FIXTURES / 'common'}"]
TARGETS = """
    gfx803 gfx900 gfx900:xnack+ gfx906 gfx906:sramecc+ gfx908 gfx90a gfx90a:xnack+ gfx90a:xnack- gfx90a:sramecc+
    gfx90a:sramecc-:xnack- gfx90c gfx942 gfx942:xnack+ gfx950 gfx1010 gfx1010:xnack+ gfx1030 gfx1031 gfx1036 gfx1100
    gfx1101 gfx1103 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201 gfx9-generic gfx9-generic:xnack+ gfx9-4-generic
    gfx9-4-generic:sramecc+ gfx10-1-generic gfx10-3-generic gfx11-generic gfx12-generic
""".split()  # noqa: SIM905
GPUS = """
    gfx803 gfx900:xnack- gfx900:xnack+ gfx906:sramecc-:xnack- gfx906:sramecc+:xnack- gfx906:sramecc+:xnack+
    gfx908:sramecc+:xnack- gfx90a:sramecc-:xnack- gfx90a:sramecc+:xnack- gfx90a:sramecc-:xnack+ gfx90a:sramecc+:xnack+
    gfx90c:xnack- gfx942:sramecc-:xnack- gfx942:sramecc+:xnack- gfx942:sramecc+:xnack+ gfx950:sramecc+:xnack-
    gfx1010:xnack- gfx1010:xnack+ gfx1012:xnack- gfx1030 gfx1031 gfx1036 gfx1100 gfx1101 gfx1103 gfx1150 gfx1151 gfx1152
    gfx1153 gfx1200 gfx1201
""".split()  # noqa: SIM905
_SETS = [
    ["gfx90a"], ["gfx90a", "gfx1100"], ["gfx90a:xnack+", "gfx90a:xnack-", "gfx942"], ["gfx906", "gfx1030", "gfx1100"],
    ["gfx11-generic", "gfx90a"], ["gfx9-generic", "gfx10-3-generic"], ["gfx1100", "gfx11-generic", "gfx1201"],
    ["gfx942:xnack+"], ["gfx9-4-generic", "gfx12-generic"],
]  # fmt: skip
_FAULTS = ["other targets", "one target fewer", "guarded kernel", "guarded variable", "undefined", "stripped", "script"]
_SOURCE = """#include "gpu.h"
extern "C" __device__ __attribute__((weak, visibility("default"))) int nowhere_{n}[];
#if !(defined({guard}) && {no_variable})
__device__ int table_{n}[4];
#endif
#if !(defined({guard}) && {no_kernel})
extern "C" __global__ void first_{n}(int *p) {{ *p = 1; }}
#endif
extern "C" __global__ void second_{n}(int *p) {{
#if defined({guard}) && {undefined}
  *p = nowhere_{n}[0];
#endif
}}
"""


class Unit(NamedTuple):
    targets: list
    version: int = 5
    bundle: int = 0
    fault: str = ""


def compile_unit(source, unit, *more):
    """Returns the object's name."""
    Path(f"{source}.o").unlink(missing_ok=True)
    version = 6 if any("generic" in target for target in unit.targets) else unit.version
    flags = [f"--offload-arch={','.join(unit.targets)}", f"-mcode-object-version={version}"]
    flags += ["--offload-compress"] * bool(unit.bundle) + list(more)
    if unit.fault == "script":
        Path("device.map").write_text("{ local: table_*; };")
    linker = {"undefined": "--unresolved-symbols=ignore-all", "stripped": "-s", "script": "--version-script=device.map"}
    flags += ["-Xoffload-linker", linker[unit.fault]] if unit.fault in linker else []
    variables = {"PATH": "/usr/bin:/bin", "COMPRESSED_BUNDLE_FORMAT_VERSION": str(unit.bundle or 3)}
    subprocess.run(
        [tools.path_of("clang++"), *HIP, *flags, "-c", source, "-o", f"{source}.o"], env=variables, check=True
    )
    return f"{source}.o"


def link(output, *objects):
    Path("empty.c").write_text("__attribute__((weak)) int main(void) { return 0; }\n")
    tools.run("clang", "-fuse-ld=lld", "-Wl,--unresolved-symbols=ignore-all", "empty.c", *objects, "-o", output)
    return output


def source_of(n, unit):
    guard = "__" + unit.targets[0].partition(":")[0].replace("-", "_") + "__"
    flags = {"no_variable": "guarded variable", "no_kernel": "guarded kernel", "undefined": "undefined"}
    return _SOURCE.format(n=n, guard=guard, **{key: int(unit.fault == fault) for key, fault in flags.items()})


def generate(seed):
    """Builds `app` in the working directory, and returns the machines for it: lists of GPUs."""
    rng = random.Random(seed)
    usual, version, bundle = rng.choice(_SETS), rng.choice([4, 5, 5, 6]), rng.choice([0, 0, 0, 2, 3])
    objects = []
    for n in range(rng.randint(2, 4)):
        fault = rng.choice(_FAULTS) if rng.random() < 0.25 else ""
        targets = rng.choice(_SETS) if fault == "other targets" else rng.sample(usual, len(usual))
        targets = targets[1:] or targets if fault == "one target fewer" else targets
        unit = Unit(targets, version if rng.random() < 0.9 else 6, bundle if rng.random() < 0.8 else 0, fault)
        Path(f"unit{n}.hip").write_text(source_of(n, unit))
        objects.append(compile_unit(f"unit{n}.hip", unit))
    link("app", *objects)
    stems = tuple(re.sub(r"-(\d)-generic|-generic|:.*", r"\1", target) for target in usual)
    near = [gpu for gpu in GPUS if gpu.startswith(stems) and "xnack+" not in gpu]
    with_xnack = [gpu for gpu in GPUS if gpu.startswith(stems) and "xnack+" in gpu]
    others = [gpu for gpu in GPUS if "xnack+" not in gpu]
    return [[rng.choice(with_xnack + near)], [rng.choice(near)], rng.sample([rng.choice(near), rng.choice(others)], 2)]


def rocminfo(gpus):
    """The lines of rocminfo that matter."""
    agents = "".join(
        f"*******\nAgent {at}\n*******\n  Name:                    {gpu.partition(':')[0]}\n"
        "  Device Type:             GPU\n"
        f"  ISA Info:\n    ISA 1\n      Name:                    amdgcn-amd-amdhsa--{gpu}\n"
        for at, gpu in enumerate(gpus, 2)
    )
    return (
        f"*******\nAgent 1\n*******\n  Name:                    AMD EPYC 7763\n  Device Type:             CPU\n{agents}"
    )
