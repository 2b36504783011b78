"""Holds `run` to the known causes of real failing jobs.

    python -m tests.pretend_gpu.jobs [--first SEED] [--seeds N]

Each seed gives one job of each shape. The tool is told nothing: it finds the pretend GPUs as `--machine here` would.
"""

import argparse
import contextlib
import json
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tests.support import tools

from . import faults, programs, rig
from .programs import Unit

HIP_KINDS = [kind for kind in faults.KINDS if not kind.startswith("OpenMP")]
SILENT_KINDS = ["OpenMP wrong GPU", "OpenMP flag", "OpenMP script"]
WORK = "_Z4workv"
OPENS = f"""
#include <dlfcn.h>
int main(int count, char **paths) {{
  void *last = 0;
  for (int at = 1; at < count; at++) last = dlopen(paths[at], RTLD_NOW);
  return ((int (*)(void))dlsym(last, "{WORK}"))();
}}
"""
IMPORTS = """
import ctypes, os
library = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "libwork.so"))
"""
SCRIPT = f"""
import json, ssl, sound, solver
if solver.library.{WORK}():
    raise RuntimeError("the solver failed")
"""


class Job(NamedTuple):
    built: faults.Job
    command: list
    culprit: str
    """The file that has the fault."""
    variables: dict


def _library(path, built, *sources):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    runtime = [f"-L{rig.RUNTIMES / built.release / 'lib'}", "-lamdhip64"]
    tools.run("clang++", "-fuse-ld=lld", "-shared", "-fPIC", "-w", "-Dmain=work", *sources, *runtime, "-o", path)
    return path


def _faulty(path, built):
    return _library(path, built, "main.cpp", "unit0.hip.o", "unit1.hip.o")


def _other(path, built, target, fault=""):
    Path("other.hip").write_text(programs.source_of(7, unit := Unit([target], fault=fault)))
    return _library(path, built, programs.compile_unit("other.hip", unit))


def _sound(path, built):
    """It has code for every GPU of the machine."""
    Path("other.hip").write_text(programs.source_of(8, unit := Unit([gpu.partition(":")[0] for gpu in built.gpus])))
    return _library(path, built, programs.compile_unit("other.hip", unit))


def _program(source, *more):
    Path("driver.c").write_text(source)
    tools.run("clang", "-fuse-ld=lld", "driver.c", *more, "-o", "driver")
    return "./driver"


def python(built):
    libraries = (
        _faulty("site-packages/solver/libwork.so", built),
        _sound("site-packages/sound/libsound.so", built),
        _other("site-packages/aaa/libnever_imported.so", built, "gfx803"),
    )
    for library in map(Path, libraries):
        library.with_name("__init__.py").write_text(IMPORTS.replace("libwork.so", library.name))
    Path("train.py").write_text(SCRIPT)
    return Job(built, [sys.executable, "train.py"], "site-packages/solver/libwork.so", {"PYTHONPATH": "site-packages"})


def plugin(built):
    _other("plugins/liba.so", built, built.gpus[-1].partition(":")[0], "guarded kernel")
    loaded = [_sound("plugins/libb.so", built), _faulty("plugins/libc_.so", built)]
    return Job(built, [_program(OPENS), *loaded], loaded[1], {})


def launcher(built):
    library = _faulty("opt/lib/libwork.so", built)
    _program(
        f"int {WORK}(void); int main(void) {{ return {WORK}(); }}", "-Lopt/lib", "-lwork", "-Wl,-rpath,$ORIGIN/lib"
    )
    shutil.move("driver", "opt/driver")
    Path("launch.sh").write_text("echo starting; mkdir -p out; cd out; ../opt/driver; status=$?; date; exit $status\n")
    return Job(built, ["sh", "launch.sh"], library, {})


def stale_copy(built):
    _sound("new/libwork.so", built)
    library = _faulty("old/libwork.so", built)
    driver = _program(f"int {WORK}(void); int main(void) {{ return {WORK}(); }}", "-Lold", "-lwork")
    return Job(built, [driver], library, {"libraries": "old:new"})


def two_releases(built):
    """The release that could load the code comes second on the library path."""
    [other] = set(rig.PINNED) - {built.release}
    job = plugin(built)
    return job._replace(variables={"libraries": str(rig.RUNTIMES / other / "lib")})


def no_message(built):
    """The program prints nothing, and turns the runtime's own log off."""
    Path("main.cpp").write_text(faults.MAIN.replace("REPORT", "*(volatile int *)0 = 0"))
    return plugin(built)._replace(variables={"AMD_LOG_LEVEL": "0"})


def silent_openmp(built):
    return Job(built, ["./app"], "app", {"libraries": str(tools.path_of("").parent / "lib")})


SHAPES = {
    python: HIP_KINDS, plugin: HIP_KINDS, launcher: HIP_KINDS, stale_copy: HIP_KINDS,
    two_releases: ["code object version"], no_message: ["wrong GPU", "generic target", "undefined", "stripped"],
    silent_openmp: SILENT_KINDS,
}  # fmt: skip


def build(shape, seed):
    kinds = SHAPES[shape]
    kind = kinds[(seed + random.Random(shape.__name__).randrange(len(kinds))) % len(kinds)]
    return shape(faults.build(kind, seed, rig.PINNED))


def report_of(job, *options):
    tool = ["-m", "internalize", "run", "--format=json", "--output=report.json", *options, "--", *job.command]
    variables = {"PATH": "/usr/bin:/bin", "INTERNALIZE_TRACEBACK": "1", **job.variables}
    done = rig.run(job.built.release, job.built.gpus, sys.executable, *tool, preload=(), **variables)
    assert Path("report.json").exists(), done.stdout
    return done, json.loads(Path("report.json").read_text())


def judged(job):
    done, report = report_of(job)
    known = faults.KINDS[job.built.kind]

    def is_right(rule, words, file):
        has_file = file is None or Path(file).resolve() == Path(job.culprit).resolve()
        # With no objects to read, a lost OpenMP name has no more exact cause than that it is missing.
        is_lost = job.built.kind in SILENT_KINDS[1:] and rule in faults.LOST
        return has_file and (is_lost or (rule in known.rules and known.words in words))

    causes = [diagnosis["causes"] for diagnosis in report.get("diagnoses", ())]
    firsts = [(c[0]["rule"], c[0]["why"] + c[0]["fix"], c[0].get("file") or "") for c in causes if c]
    firsts = firsts or [
        (f["rule"], f["cause"] + f["fix"], f["origin"].partition(" > ")[0]) for f in report["findings"][:1]
    ]
    confirmed = [c for each in causes for c in each if c["certainty"] == "confirmed"]
    return {
        "right cause and file first": bool(firsts) and is_right(*firsts[0]) and done.returncode != 0,
        "never wrongly confirmed": all(is_right(c["rule"], c["why"] + c["fix"], c.get("file")) for c in confirmed),
    }, {"confirmed": bool(confirmed) or not causes}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=8)
    given, count, has_failed = parser.parse_args(), Counter(), False
    for seed in range(given.first, given.first + given.seeds):
        for shape in SHAPES:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                required, more = judged(job := build(shape, seed))
            count.update({"jobs": 1, **required, **more})
            for what in (what for what, holds in required.items() if not holds):
                print(
                    f"{shape.__name__}, seed {seed}: {job.built.kind}, ROCm {job.built.release}: not {what}", flush=True
                )
                has_failed = True
    print(", ".join(f"{number} {what}" for what, number in count.items()))
    return int(has_failed)


if __name__ == "__main__":
    raise SystemExit(main())
