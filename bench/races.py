"""Each piece of work, the real tools that do the same, and the test that their answers agree."""

import json
import operator
import shlex
import sys
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from field import truth
from tests.support import reductions

from .inputs import GRID, LLVM, OPENMP_19, ROCSPARSE, RUNTIME_19
from .measure import measure, total

PRODUCT = [sys.executable, "-m", "internalize"]
FLAG = "-amdgpu-internalize-symbols"
REDUCE_SECONDS = 100
"""llvm-reduce is stopped after this long, so its real time is longer."""


class Race(NamedTuple):
    name: str
    ours: list
    theirs: Callable
    """Runs the real tools in a folder, and returns their cost and their answer."""
    answer: Callable
    """The same answer, from our JSON."""
    aim: float
    """The ratio of our time to theirs that we work towards."""
    clock: str = "cpu"
    megabytes: float | None = None
    agree: Callable = operator.eq


def _nm(file, table="-D"):
    return [LLVM / "llvm-nm", table, "--defined-only", "--quiet", "-j", file]


def _names(cost):
    return {line.removesuffix(".kd") for line in cost.output.splitlines() if line and not line.endswith(":")}


def _lld(file, *options):
    return [LLVM / "ld.lld", "-shared", "-plugin-opt=mcpu=gfx90a", *options, file, "-o", "real.co"], _nm("real.co")


def _generic(file):
    passes = ["-passes=internalize,globaldce", "-internalize-public-api-list=kernel_*"]
    return _nm(file, "-g"), [LLVM / "opt", *passes, file, "-o", "real.bc"], _nm("real.bc", "-g")


def _amdgpu(file):
    return (
        [LLVM / "opt", "-O2", "-mcpu=gfx90a", FLAG, file, "-o", "real.bc"],
        [LLVM / "llc", "-mcpu=gfx90a", "-filetype=obj", "real.bc", "-o", "real.o"],
        *_lld("real.o"),
    )


def _needs(folder):
    return set((folder / "needs.txt").read_text().split())


def real_link(file):
    def run(folder):
        cost = measure(folder, *_lld(file, f"-plugin-opt={FLAG}"))
        return cost, _needs(folder) - _names(cost)

    return run


def real_generic(folder):
    cost = measure(folder, *_generic("plain.bc"))
    return cost, _names(cost)


def real_policies(folder):
    builds = (_generic("plain.bc"), _amdgpu("plain.bc"), _lld("plain.bc"), _lld("plain.bc", f"-plugin-opt={FLAG}"))
    costs = [measure(folder, *commands) for commands in builds]
    return total(costs), [_names(cost) for cost in costs]


def real_extraction(folder):
    def images():
        return sorted(folder.glob("lib.so.*amdgcn*"))

    (folder / "lib.so").symlink_to(ROCSPARSE)
    cost = measure(
        folder, [LLVM / "llvm-objdump", "--offloading", "lib.so"], lambda: [*_nm(images()[0]), *images()[1:]]
    )
    answer = len(images()), {line[:-3] for line in cost.output.splitlines() if line.endswith(".kd")}
    for path in folder.glob("lib.so*"):
        path.unlink()
    return cost, answer


@cache
def _kernels_in(library):
    real = truth.of(library)
    return real.kernels, {name for name, _ in real.absent}


def beside(library, *command):
    """The answer is not this command's: it is the one that `make field` gets from the real tools."""
    return lambda folder: (measure(folder, [*command, library]), _kernels_in(folder / library))


def real_openmp_link(folder):
    cost = measure(folder, [*OPENMP_19, "loop.o", "-o", "loop"])
    extract = [LLVM / "llvm-offload-binary", "loop", "--image=file=loop.co,arch=gfx90a"]
    return cost, _names(measure(folder, extract, _nm("loop.co")))


def real_openmp_links(folder):
    cost = measure(folder, *map(shlex.split, (folder / "links.txt").read_text().splitlines()))
    names = set()
    for program in folder.glob("program*"):
        extract = [LLVM / "llvm-offload-binary", program, "--image=file=loop.co,arch=gfx90a"]
        names |= _names(measure(folder, extract, _nm("loop.co")))
        program.unlink()  # Or it would be checked in place of its objects.
    return cost, names


def real_reduction(folder):
    """As a maintainer would: the variable is exported without the flag, and lost with it."""
    link = f"{LLVM}/ld.lld -shared -plugin-opt=mcpu=gfx90a $2 $1 -o $1.co && {LLVM}/llvm-nm -D -j --defined-only $1.co"
    script = f"names() {{ {link}; }}\nnames $1 | grep -qx unused_7 && names $1 -plugin-opt={FLAG} > $1.txt"
    (folder / "test.sh").write_text(f"#!/bin/sh\n{script} && ! grep -qx unused_7 $1.txt\n")
    (folder / "test.sh").chmod(0o755)
    cost = measure(folder, ["timeout", str(REDUCE_SECONDS), LLVM / "llvm-reduce", "--test=./test.sh", "plain.bc"])
    return cost, True


def real_corpus(folder):
    files = sorted(folder.glob("corpus/*.bc"))
    costs = [[measure(folder, *_lld(file, *flag)) for file in files] for flag in ([], [f"-plugin-opt={FLAG}"])]
    return total([*costs[0], *costs[1]]), [sum(len(_names(cost)) for cost in each) for each in costs]


def bare_import(folder):
    lost = json.loads((GRID / "expected.json").read_text())["lost"]["grid.22.full.flag"]
    return measure(folder, [sys.executable, "-c", "import llvmlite.binding"]), set(lost)


def _lost(report):
    return {need["symbol"] for image in report["images"] for need in image["needs"] if not need["resolvable"]}


def _exported(image):
    return {row["name"] for row in image["symbols"] if row["exported"]}


def _resolved(report):
    names = {need["symbol"] for image in report["images"] for need in image["needs"] if need["resolvable"]}
    return len(report["images"]), names - _lost(report)


def _kernels(report):
    needs = [need for image in report["images"] for need in image["needs"] if need["kind"] == "kernel"]
    return {need["symbol"] for need in needs}, {need["symbol"] for need in needs if not need["resolvable"]}


def _among(ours, theirs):
    """The images also hold kernels that nothing registers."""
    return ours[0] == theirs[0] and bool(ours[1]) and ours[1] <= theirs[1]


def real_environment(answer):
    def run(folder):
        libraries = (path for path in (folder / "venv").glob("lib/**/*.so*") if not path.is_symlink())
        return measure(folder, *(["cuobjdump", "-lelf", "-lptx", library] for library in libraries)), answer

    return run


def real_job(folder):
    cost = measure(folder, JOB)
    return cost, cost.status


def _first_package(report):
    return report["diagnoses"][0]["causes"][0]["package"]["name"]


JOB = [sys.executable, "-c", "for step in range(200_000): print('step', step, 'loss', sum(range(6000)))"]
SMALL = [GRID / "grid.22.full.bc", GRID / "../common/devrt.22.full.bc", GRID / "grid.22.host.ll"]
POLICIES = "generic,amdgpu,lto,amdgpu-lto"
RACES = [
    *(
        Race(f"check {library}", ["check", library], beside(library, "cuobjdump", "-symbols"), _kernels, aim, "cpu", mb)
        for library, aim, mb in (("warp.so", 2.0, None), ("libtorch_cuda.so", 0.5, 400), ("libxgboost.so", 1.0, None))
    ),
    Race(
        "check a PyTorch environment on an H100",
        ["check", "venv", "--machine=h100.txt", "--omit-resolved"],
        real_environment("clean"),
        operator.itemgetter("status"),
        0.5,
        "wall",
        1000,
    ),
    Race(
        "diagnose a torchvision traceback",
        ["diagnose", "--log=v100.log"],
        real_environment("torchvision"),
        _first_package,
        0.1,
        "wall",
    ),
    Race("run a job that prints", ["run", "--", *JOB], real_job, lambda report: report["job"]["status"], 1.03, "wall"),
    Race(
        "check loop.o",
        ["check", "loop.o", RUNTIME_19, "--policy=driver"],
        real_openmp_link,
        lambda report: _resolved(report)[1] if report["status"] == "clean" else set(),
        1.0,
        agree=lambda ours, theirs: bool(ours) and ours <= theirs,
    ),
    Race(
        "check ten unlinked programs",
        ["check", "--link-command=links.txt"],
        real_openmp_links,
        lambda report: _resolved(report)[1] if report["status"] == "clean" else set(),
        0.7,
        agree=lambda ours, theirs: bool(ours) and ours <= theirs,
    ),
    Race("check pinned.bc", ["check", "pinned.bc", "--need-file=needs.txt"], real_link("pinned.bc"), _lost, 0.2),
    Race("check plain.bc", ["check", "plain.bc", "--need-file=needs.txt"], real_link("plain.bc"), _lost, 0.4),
    Race(
        "symbols plain.bc",
        ["symbols", "plain.bc", "--policy=generic", "--keep=kernel_*"],
        real_generic,
        lambda report: _exported(report["images"][0]),
        0.8,
    ),
    *(
        Race(
            " ".join(("compare plain.bc", *options)),
            ["compare", "plain.bc", f"--policy={POLICIES}", "--keep=kernel_*", *options],
            real_policies,
            lambda report: [_exported(image) for image in report["images"]],
            target,
        )
        # To measure its bytes, each policy's result is optimized and compiled once more, which the real builds skip.
        for options, target in ((["--no-bytes"], 0.6), ([], 1.5))
    ),
    Race(
        "reduce plain.bc",
        ["reduce", "unused_7", "plain.bc", "--policy=lto,amdgpu-lto"],
        real_reduction,
        lambda report: reductions.passes(report["test"]) and reductions.ir_lines(report["test"]) <= 20,
        0.1,
        "wall",
    ),
    Race(
        "compare --each on 500 modules",
        ["compare", "corpus", "--each", "--no-bytes", "--policy=lto,amdgpu-lto"],
        real_corpus,
        lambda report: [sum(c["scores"][at]["exported"] for c in report["comparisons"]) for at in (0, 1)],
        0.3,
        "wall",
    ),
    Race("check librocsparse.so", ["check", ROCSPARSE], real_extraction, _resolved, 0.7, "wall", 400, _among),
    Race("check a small fixture", ["check", "--policy=amdgpu-lto", *SMALL], bare_import, _lost, 2.5),
]
ABOVE_AIM = {
    "check warp.so": 2.8, "check libtorch_cuda.so": 0.9, "check libxgboost.so": 1.5, "check pinned.bc": 0.6,
    "check plain.bc": 0.9, "symbols plain.bc": 2.2, "check librocsparse.so": 0.9, "check a small fixture": 3.2,
}  # fmt: skip
"""The usual ratios of the races that do not reach their aims. A regression is measured from these."""
