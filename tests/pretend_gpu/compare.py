"""Holds `check` and `runs-on` to what the real HIP runtimes answer.

    python -m tests.pretend_gpu.compare [--programs N] [--record]

It asks each release that is in $RUNTIMES, and takes the others' answers from fixtures/runtimes.
"""

import argparse
import contextlib
import json
import operator
import tempfile
from collections import Counter
from pathlib import Path

import internalize
from tests.support.paths import FIXTURES

from . import programs, rig
from .programs import GPUS, TARGETS, Unit

RELEASES = (*rig.PINNED, *rig.RECORDED)
ANSWERS = FIXTURES / "runtimes"
RECORDED_SEEDS = 200


def recorded(name):
    return json.loads((ANSWERS / f"{name}.json").read_text())


def build_targets():
    """A program for each target, and `all`, which has a fat binary for each."""
    objects = []
    for at, target in enumerate(TARGETS):
        Path(f"t{at}.hip").write_text(f'#include "gpu.h"\nextern "C" __global__ void k{at}() {{}}\n')
        objects.append(programs.compile_unit(f"t{at}.hip", Unit([target])))
        programs.link(f"t{at}", objects[-1])
    programs.link("all", *objects)


def real_targets(release):
    """For each GPU that the release knows, the targets whose code it loads."""
    answers = {gpu: rig.probe(release, [gpu], "all") for gpu in GPUS}
    return {g: [t for at, t in enumerate(TARGETS) if found[0][f"k{at}"]] for g, found in answers.items() if found}


def options(release, gpus):
    Path("node.txt").write_text(programs.rocminfo(gpus))
    return internalize.Options(machine=["node.txt"], runtime=[f"rocm-{release}"])


def our_targets(release, gpu):
    return [t for at, t in enumerate(TARGETS) if not internalize.check([f"t{at}"], options(release, [gpu])).exit_code]


def real_program(release, gpus):
    """For each GPU, how many names fail. -1 if the release does not list the GPU, or the program never starts."""
    listed = [gpu for gpu in gpus if gpu in recorded("targets")[release]]
    found = dict(zip(listed, rig.probe(release, gpus, "app"), strict=False))
    return [list(found[gpu].values()).count(False) if gpu in found else -1 for gpu in gpus]


def judged(release, gpus, real):
    """Whether `check` gives the runtime's verdict and misses no failing name, and whether `runs-on` counts the same.

    It counts more where the runtime is erratic: HIP 7.2 fails only the first look-up in an image that does not load.
    """
    rows = {row.gpu: row for row in internalize.runs_on(["app"], options(release, gpus)).gpus}
    ours = [rows[gpu].failing for gpu in gpus]
    real = [rows[gpu].names if count < 0 else count for gpu, count in zip(gpus, real, strict=True)]
    status = internalize.check(["app"], options(release, gpus)).exit_code
    return status == any(real) and all(map(operator.ge, ours, real)), ours == real


def compare_program(seed, live, answers):
    """Yields each run's description, whether it failed, and how it is `judged`. Live answers go into `answers`."""
    machines = programs.generate(seed)
    for release in RELEASES:
        if release in live:
            answers.setdefault(release, {})[str(seed)] = [real_program(release, gpus) for gpus in machines]
        for gpus, real in zip(machines, answers.get(release, {}).get(str(seed), ()), strict=False):
            yield f"seed {seed}, HIP {release} on {gpus}", any(real), *judged(release, gpus, real)


def save(name, answers):
    blocks = (
        f' "{release}": {{\n' + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in rows.items()) + "\n }"
        for release, rows in answers.items()
    )
    ANSWERS.mkdir(exist_ok=True)
    (ANSWERS / f"{name}.json").write_text("{\n" + ",\n".join(blocks) + "\n}\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=int, default=RECORDED_SEEDS)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--record", action="store_true", help="write the answers to fixtures/runtimes")
    given = parser.parse_args()
    live, count = [release for release in RELEASES if (rig.RUNTIMES / release).is_dir()], Counter()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        build_targets()
        targets = {r: real_targets(r) if r in live else recorded("targets")[r] for r in RELEASES}
        if given.record:
            save("targets", targets)
        for release, gpu, real in ((r, gpu, real) for r in RELEASES for gpu, real in targets[r].items()):
            wrong = set(real) ^ set(our_targets(release, gpu))
            count.update({"pairs": len(TARGETS), "pairs that differ": len(wrong)})
            print(*(f"HIP {release} on {gpu}: {target} differs\n" for target in wrong), sep="", end="")
        answers = {} if given.record else recorded("programs")
        for seed in range(given.first, given.first + given.programs):
            for run, failed, agrees, is_exact in compare_program(seed, live, answers):
                count.update({"runs": 1, "runs that fail": failed, "runs that differ": not agrees})
                count["runs that agree with more names"] += agrees and not is_exact
                print("" if agrees else f"{run} differs\n", end="", flush=True)
        if given.record:
            save("programs", {release: answers[release] for release in rig.RECORDED})
    print(", ".join(f"{number:,} {what}" for what, number in count.items()))
    return int(bool(count["pairs that differ"] or count["runs that differ"]))


if __name__ == "__main__":
    raise SystemExit(main())
