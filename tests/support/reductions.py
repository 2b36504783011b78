"""Holds `simulate` to the real tools, and runs the tests that `reduce` writes as lit would.

python -m tests.support.reductions simulate FIRST_SEED COUNT
python -m tests.support.reductions reduce FIRST_SEED COUNT
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import internalize

from . import oracle, tools
from .generator import generate
from .paths import DEVRT, FIXTURES, GRID

NO_FLAG = "hold, and rightly pass without the flag"
PAIRS = [("lto", "amdgpu-lto"), ("none", "amdgpu"), ("amdgpu-lto", "generic"), ("lto", "amdgpu-thinlto")]
BUILDS = [
    [GRID / "grid.22.o", DEVRT],
    [FIXTURES / "toolchains/grid.o", FIXTURES / "toolchains/libompdevice.a"],
    [FIXTURES / "toolchains/globals.o"],
]


def passes(test):
    """Whether every RUN line succeeds."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "test.ll")).write_text(test)
        script = "\n".join(re.findall(r"(?m)^; RUN: (.*)", test.partition("; END.")[0]))
        script = re.sub("%[%st]", lambda match: {"%%": "%", "%s": str(path), "%t": f"{folder}/t"}[match[0]], script)
        environment = {"PATH": f"{tools.path_of('')}:/usr/bin:/bin"}
        return not subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script], env=environment, capture_output=True
        ).returncode


def without_flag(test):
    return re.sub(rf"(?m)^(; RUN:.*?) (?:-plugin-opt=)?{tools.FLAG}", r"\1", test)


def ir_lines(test):
    return len(test.partition("; END.")[2].split("\n")) - 3


def differing(inputs, pair):
    """The symbols that the first policy exports and the second does not."""
    [comparison] = internalize.compare(inputs, policies=pair, with_bytes=False).comparisons
    rows = ((d.symbol, [d.outcomes.get(policy) for policy in pair]) for d in comparison.differences)
    return [name for name, (first, second) in rows if first and first.exported and second and not second.exported]


def judged(symbol, inputs, pair):
    """Returns what is wrong, and the test."""
    report = internalize.reduce(symbol, inputs, policies=pair)
    if not passes(test := report.test):
        return "fails", test
    blames_flag = not any("is lost even if" in note for note in report.notes)
    is_wrong = "amdgpu" in pair[1] and passes(without_flag(test)) == blames_flag
    return "misjudges the flag" if is_wrong else "", test


def random_case(seed, folder):
    pair = PAIRS[seed % len(PAIRS)]
    inputs = [folder / f"m{at}.ll" for at in range(1 + seed % 3)]
    for path, text in zip(inputs, generate(f"reduce{seed}", len(inputs)).modules, strict=True):
        path.write_text(text)
    return [(symbol, inputs, pair) for symbol in differing(inputs, pair)[seed % 2 :][:1]]


def simulation_agrees(seed, folder):
    program, policy = generate(f"memory{seed}"), oracle.SINGLE[seed % len(oracle.SINGLE)]
    files, _, _ = oracle.prepare("single", program, folder)
    exported, _, _ = oracle.real_build(policy, files, [], 2, folder)
    ours = internalize.simulate(program.modules[0], policy, need=program.names)
    return ours.exported == exported and ours.lost >= set(program.names) - exported


def main(what, first, count):
    outcomes, sizes = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count) if what == "simulate" else ():
            try:
                outcomes["agree" if simulation_agrees(seed, Path(folder)) else f"seed {seed} differs"] += 1
            except tools.ToolError:
                outcomes["rejected by LLVM"] += 1
        real = ((symbol, inputs, PAIRS[0]) for inputs in BUILDS for symbol in differing(inputs, PAIRS[0]))
        random = (case for seed in range(first, first + count) for case in random_case(seed, Path(folder)))
        for cases in (real, random) if what == "reduce" else ():
            for case in cases:
                fault, test = judged(*case)
                outcomes[
                    fault or ("hold" if tools.FLAG not in test or not passes(without_flag(test)) else NO_FLAG)
                ] += 1
                sizes.append(ir_lines(test))
                print(f"{fault}:\n{test}" if fault else "", end="")
    print(dict(outcomes), f"the longest has {max(sizes)} lines of IR" if sizes else "")
    return bool(outcomes.keys() - {"agree", "hold", NO_FLAG, "rejected by LLVM"})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
