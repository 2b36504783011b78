"""python -m bench [--repeat N] [--only PATTERN] [--cache DIR] [races] [growth]

Exits 1 if an answer differs from the real tools', or the time is far above the usual. Needs what .ci/run installs,
GNU time, and 10 GB of space. It downloads PyTorch, two more packages and LLVM 19's OpenMP runtime.
"""

import argparse
import compileall
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import internalize

from . import inputs
from .measure import best, measure
from .races import ABOVE_AIM, PRODUCT, RACES

MARGIN = 1.6
"""A race fails at this many times its aim, or its usual ratio. Noise alone moves a ratio by a third."""
GROWTH_LIMIT = 20
"""Ten times the input may cost this many times as much. Quadratic work would cost a hundred."""
SHORTEST, LONGEST = 12, 45
"""The seconds for which a race is repeated. One busy moment can spoil a few short runs in a row."""


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def races(folder, repeat, only, cache):
    inputs.large_programs(folder)
    inputs.shipped_libraries(folder, cache)
    inputs.openmp_programs(folder, 10, 1)
    inputs.corpus(folder, 500)
    inputs.torch_environment(folder, cache)
    row("Work", "Ours", "Theirs", "Ratio", "Aim", "Peak MB, ours / theirs", "Answers")
    row(*["---"] * 7)
    passed = True
    for race in (race for race in RACES if re.search(only, race.name)):
        ours, theirs, start = [], [], time.monotonic()
        while (spent := time.monotonic() - start) < LONGEST and (len(ours) < repeat or spent < SHORTEST):
            # In turns, so that both meet the same load.
            ours.append(measure(folder, [*PRODUCT, *race.ours]))
            cost, truth = race.theirs(folder)
            theirs.append(cost)
        command, *rest = race.ours
        to_file = ["--output=report.json"] if command == "run" else []  # Its standard output is the job's.
        printed = measure(folder, [*PRODUCT, command, "--format=json", *to_file, *rest]).output
        report = json.loads((folder / "report.json").read_text() if to_file else printed)
        agrees = race.agree(race.answer(report), truth)
        a, b = best(ours), best(theirs)
        mine, real = getattr(a, race.clock), getattr(b, race.clock)
        is_fast = mine <= MARGIN * ABOVE_AIM.get(race.name, race.aim) * real and a.megabytes <= (
            race.megabytes or a.megabytes
        )
        passed &= is_fast and agrees
        figures = (f"{mine:.2f} s {race.clock}", f"{real:.2f} s", f"{mine / real:.2f}x")
        aim = f"{race.aim}x" + ("" if is_fast else " TOO SLOW")
        row(race.name, *figures, aim, f"{a.megabytes:.0f} / {b.megabytes:.0f}", "agree" if agrees else "DIFFER")
    return passed


def growth(folder, only):
    row("Input", "Size", "CPU", "Peak MB", "Ten times the size: CPU", "Peak MB", "Growth in CPU")
    row(*["---"] * 7)
    passed = True
    for name, (family, size) in (item for item in inputs.FAMILIES.items() if re.search(only, item[0])):
        costs = []
        for count in (size, 10 * size):
            scratch = Path(tempfile.mkdtemp(dir=folder))
            arguments, status = family(scratch, count)
            costs.append(measure(scratch, [*PRODUCT, *arguments, "--format=json"]))
            passed &= costs[-1].status == status
        ratio = costs[1].cpu / costs[0].cpu
        passed &= ratio <= GROWTH_LIMIT
        figures = (cell for cost in costs for cell in (f"{cost.cpu:.1f} s", f"{cost.megabytes:.0f}"))
        row(name, f"{size:,}", *figures, f"{ratio:.1f}x" + ("" if costs[1].status == status else " FAILED"))
    return passed


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--only", default="", help="only the rows that match this pattern")
    parser.add_argument("--cache", type=Path, default=Path("build/wheels"))
    parser.add_argument("parts", nargs="*", default=["races", "growth"])
    arguments = parser.parse_args()
    compileall.compile_dir(Path(internalize.__file__).parent, quiet=1)  # As pip does on installing.
    passed = True
    with tempfile.TemporaryDirectory() as folder:
        if "races" in arguments.parts:
            passed &= races(Path(folder), arguments.repeat, arguments.only, arguments.cache)
            print()
        if "growth" in arguments.parts:
            passed &= growth(Path(folder), arguments.only)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
