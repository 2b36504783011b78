"""Law 6: for a link line that the real driver accepts, --link-command gives the linked file's verdict, or exit 3.

python -m tests.support.link_lines FIRST_SEED COUNT
"""

import contextlib
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import internalize

from . import cases, tools
from .paths import DEVRT

HIP = """#include "gpu.h"
__device__ int {0}_level, {0}_spare;
extern "C" __device__ int {1}_step();
extern "C" __device__ __attribute__((noinline)) int {0}_step() {{ return {0}_level; }}
extern "C" __global__ void {0}_kernel(int *p) {{ *p = {0}_step() + {1}_step(); }}
extern "C" int {1}_run();
extern "C" int {0}_run() {{ void *p; return hipGetSymbolAddress(&p, &{0}_spare) + {2}; }}
"""
OPENMP = """#pragma omp declare target
int {0}_level, {0}_spare;
int {1}_step(void);
__attribute__((noinline)) int {0}_step(void) {{ return {0}_level; }}
#pragma omp end declare target
int {1}_run(void);
int {0}_run(void) {{
  int r;
#pragma omp target map(from : r)
  r = {0}_step() + {1}_step();
  return r + {2};
}}
"""
UNITS = {"main": "ebb", "ebb": "ebb", "idle": "idle"}
"""Each with the one that it calls."""
_HIP = "clang++ -fgpu-rdc --offload-arch=gfx90a -nogpulib"
DRIVERS = {
    "classic": (f"{_HIP} --no-offload-new-driver", "--hip-link -no-hip-rt"),
    "thin": (f"{_HIP} --no-offload-new-driver -foffload-lto=thin", "--hip-link -no-hip-rt"),
    "new": (f"{_HIP} --offload-new-driver", "--hip-link -no-hip-rt"),
    "openmp": ("clang -fopenmp --offload-arch=gfx90a -nogpulib", f"-Xoffload-linker {DEVRT}"),
}
FLAG = "-amdgpu-internalize-symbols"
SWITCHES = f"""
    -Xoffload-linker -plugin-opt={FLAG} | -Xoffload-linker --plugin-opt={FLAG}=false | -Xoffload-linker -mllvm={FLAG}=0
    | -Xoffload-linker -mllvm -Xoffload-linker {FLAG} | -mllvm {FLAG} | -mllvm {FLAG}=false
    | -Xoffload-linker-amdgcn-amd-amdhsa -plugin-opt={FLAG} | -Xoffload-linker-nvptx64-nvidia-cuda -plugin-opt={FLAG}
    | -Wl,--device-linker=-plugin-opt={FLAG} | --config=./site.cfg | @more.rsp | -Xoffload-linker --exclude-libs=ALL
    | -Wl,-u,idle_run | -u idle_run | -Wl,--undefined=idle_run | -O0 | -O1 | -O2 | -O3 | -Os | -Xoffload-linker --lto-O0
""".split("|")
SCRIPTS = [
    "-Xoffload-linker --version-script=a.map", "-Xoffload-linker --version-script -Xoffload-linker a.map",
    "-Xoffload-linker-x86_64-pc-linux-gnu --version-script=a.map", "-Wl,--device-linker=--version-script=a.map",
    "-Wl,--version-script=a.map",
]  # fmt: skip
ORDINARY = """
    -g -Wall -fPIC -pthread -lm -ldl -Wl,--as-needed -Wl,-rpath,/opt/lib -Wl,-z,now -Wl,-E -Xlinker=-E
    -fuse-ld=lld -DNDEBUG
    -Wl,--gc-sections -march=x86-64 -ffast-math -Wl,-soname,libx.so -Wl,--build-id -s
    -fvisibility=hidden -Wl,-O1 -L/opt/lib
    -Wl,-Bsymbolic -fno-omit-frame-pointer -Wl,--hash-style=gnu --offload-compress
""".split()  # noqa: SIM905
UNKNOWN = ["-Wl,--wrap=ebb_run", "-Xoffload-linker --defsym=x=0", "-fno-jump-tables"]
PATTERNS = [
    "*",
    '"*"',
    "ebb*",
    '"ebb_*"',
    "*_level",
    "ebb_level",
    '"ebb_level"',
    "main_spare",
    "idle_*",
    "*_kernel*",
    "?ain_*",
]


def build_parts(folder):
    for kind, (driver, _) in DRIVERS.items():
        (own := folder / kind).mkdir()
        ending, source, language = ("c", OPENMP, "") if kind == "openmp" else ("hip", HIP, "-x hip")
        for name, callee in UNITS.items():
            (own / f"{name}.{ending}").write_text(
                source.format(name, callee, f"{callee}_run()" if name != callee else 0)
            )
        with contextlib.chdir(own):
            cases.sh(
                f'{driver} {language} -nogpuinc -I"$FIXTURES/common" -O2 -w -fPIC -c *.{ending}\n'
                "llvm-ar rc libebb.a ebb.o && llvm-ar rc libidle.a idle.o && llvm-ar rc libboth.a ebb.o idle.o"
            )
        for name in ("site.cfg", "more.rsp"):
            (own / name).write_text(f"-Xoffload-linker -plugin-opt={FLAG}\n")
    return folder


def version_script(rng):
    def node():
        lists = [f"{kind}: {'; '.join(rng.sample(PATTERNS, rng.randint(1, 2)))};" for kind in ("global", "local")]
        return "{ " + " ".join(rng.sample(lists, rng.randint(1, 2))) + " }"

    return f"{node()};" if rng.random() < 0.5 else " ".join(f"V{n} {node()};" for n in range(rng.randint(1, 3)))


def inputs(rng):
    def archive(name):
        plain = rng.choice([f"lib{name}.a", f"-L. -l{name}", f"-L. -l:lib{name}.a", f"-L. -Wl,-l,{name}"])
        return rng.choice(
            [
                plain,
                plain,
                f"-Wl,--whole-archive {plain} -Wl,--no-whole-archive",
                f"-Wl,--push-state,--whole-archive {plain} -Wl,--pop-state",
                f"-Wl,--start-group {plain} -Wl,--end-group",
            ]
        )

    choices = [
        ["ebb.o"],
        ["ebb.o", "idle.o"],
        ["ebb.o", archive("idle")],
        [archive("both")],
        [archive("ebb"), archive("idle")],
    ]
    return ["main.o", *rng.choice(choices)]


def compare(seed, parts):
    """Returns what came of it, and the line."""
    rng = random.Random(seed)
    kind = rng.choice(sorted(DRIVERS))
    options = [*rng.sample(SWITCHES, rng.randint(0, 2)), *rng.sample(ORDINARY, rng.randint(0, 4))]
    options += rng.sample(SCRIPTS, rng.random() < 0.4) + rng.sample(UNKNOWN, rng.random() < 0.02)
    rng.shuffle(options)
    cut = rng.randint(0, len(options))
    words = [*DRIVERS[kind], "-shared", *options[:cut], *inputs(rng), *options[cut:], "-o out.so"]
    line = " ".join(" ".join(words).split()).replace("-Xlinker=", "-Xlinker ")
    with contextlib.chdir(parts / kind):
        Path("a.map").write_text(script := version_script(rng))
        Path("link.txt").write_text(f"{tools.path_of('')}/{line}\n")
        Path("out.so").unlink(missing_ok=True)
        ours = internalize.check([], internalize.Options(link_command=["link.txt"]))
        if subprocess.run(["sh", "link.txt"], capture_output=True).returncode:
            return "not accepted", line
        real = internalize.check(["out.so"])
    said = f"{line}\n  {script}"
    said += "".join(f"\n  {who}: {r.exit_code} {sorted(lost(r))}" for who, r in (("real", real), ("ours", ours)))
    if ours.problems:
        return "unchecked", said
    return "agree" if (ours.exit_code, lost(ours)) == (real.exit_code, lost(real)) else "differ", said


def lost(report):
    """Only the host's names: a finished image cannot show that the runtime would have probed for one."""
    needs = (need for image in report.images for need in image.needs if need.source == "host")
    return {need.symbol for need in needs if not need.resolvable}


def main(first, count):
    outcomes, seed = Counter(), first
    with tempfile.TemporaryDirectory() as folder:
        parts = build_parts(Path(folder))
        while outcomes.total() - outcomes["not accepted"] < count:
            outcome, said = compare(seed, parts)
            outcomes[outcome] += 1
            print(f"seed {seed} differs: {said}\n" * (outcome == "differ"), end="", flush=True)
            seed += 1
    print(", ".join(f"{number:,} {what}" for what, number in outcomes.items()))
    return outcomes["differ"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
