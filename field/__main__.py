"""python -m field [--small] [--cache DIR] [NAME ...]

Downloads the pinned packages (2.7 GB), checks each one, and compares every library in it with cuobjdump, llvm-nm and
spirv-dis. Exits 1 on any disagreement, or if fewer than 95% of the libraries that register kernels are fully checked.

"Absent" counts the kernels that one image of a fat binary has and another lacks. The real tools cannot say that a
kernel with no image at all is registered, so "In no image" is our finding; they only confirm that no image has it.
"By name" counts the pairs of a kernel and a GPU in indexes and packs.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import internalize

from . import by_name, truth
from .corpus import CORPUS

COLUMNS = (
    "Libraries", "Fully checked", "Kernels", "Kernels, real tools", "Absent", "Absent, real tools", "In no image",
    "By name", "By name, real tools", "False alarms", "False cleans", "Not compared",
)  # fmt: skip
FULLY_CHECKED = 0.95


def libraries(folder):
    for path in sorted(path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()):
        with path.open("rb") as file:
            head = file.read(20)
        if head.startswith(b"MZ") or (head.startswith(b"\x7fELF") and head[18] in (62, 183)):
            yield str(path.relative_to(folder)), path


def timed(work):
    """Its result, and the CPU time of the processes that it started."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    result = work()
    return result, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def compare(package, folder):
    """The figures for one row, a line for each disagreement, and each library's time beside the real tools'."""
    report = internalize.check([package])
    outcomes = {os.path.normpath(item.path.rpartition(" > ")[2]): item.outcome for item in report.inputs}
    kernels, errors = defaultdict(set), defaultdict(set)
    for image in (image for image in report.images if not image.indexed):
        registered = (need.symbol for need in image.needs if need.kind == "kernel" and need.source == "host")
        kernels[os.path.normpath(image.program.member)].update(registered)
    for finding in (finding for finding in report.findings if finding.severity == "error"):
        errors[os.path.normpath(finding.program.member)].add((finding.symbol, finding.arch))
    row, faults, times = Counter(), [], []
    for name, file in libraries(folder):
        try:
            real, theirs = timed(lambda file=file: truth.of(file))
        except truth.RefusedError as error:
            print(f"{name} is not compared, since {error}", file=sys.stderr)
            row["Not compared"] += 1
            continue
        nowhere = {pair for pair in errors[name] if pair[0] in real.strings and pair[0] not in real.defined}
        ours, is_judged = errors[name] - nowhere, outcomes[name] != "unchecked"
        faults += [
            (name, "False alarms", ours - real.absent),
            (name, "False cleans", real.absent - ours if is_judged else set()),
            (name, "Kernels on one side only", real.kernels ^ kernels[name] if is_judged else set()),
        ]
        if real.kernels or kernels[name]:
            names = ({symbol for symbol, _ in pairs} for pairs in (ours, real.absent, nowhere))
            counts = map(len, (kernels[name], real.kernels, *names))
            row.update(dict(zip(COLUMNS, (1, outcomes[name] == "checked", *counts), strict=False)))
            command = [sys.executable, "-m", "internalize", "check", file]
            times.append((name, timed(lambda command=command: subprocess.run(command, capture_output=True))[1], theirs))
        elif packed := by_name.gzipped_ptx(file):
            found = {s.name for i in internalize.symbols([file]).images for s in i.symbols if s.kind == "kernel"}
            faults.append((name, "Kernels on one side only", packed ^ found))
            row.update({"Kernels": len(found), "Kernels, real tools": len(packed)})
    real = by_name.lookups(folder)
    ours = {(n.symbol, i.code.processor, n.resolvable) for i in report.images if i.indexed for n in i.needs}
    row.update({"By name": len(ours), "By name, real tools": len(real)})
    faults += [
        (package.name, "False alarms", {lookup for lookup in ours - real if not lookup[2]}),
        (package.name, "False cleans", {lookup for lookup in real - ours if not lookup[2]}),
        (package.name, "Names on one side only", ours ^ real),
    ]
    for _, what, found in faults:
        row[what] += len(found)
    return row, [f"{name}: {what}: {len(found)}, such as {min(found)}" for name, what, found in faults if found], times


def print_row(*cells):
    print("| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else cell for cell in cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--small", action="store_true", help="only the few small packages that CI runs")
    parser.add_argument("--cache", type=Path, default=Path("build/wheels"))
    parser.add_argument("names", nargs="*", help="only the packages whose names start with one of these")
    arguments = parser.parse_args()
    packages = [package for package in CORPUS if package.requirement.startswith(tuple(arguments.names) or "")]
    print_row("Package", "Host", *COLUMNS)
    print_row(*["---"] * (2 + len(COLUMNS)))
    total, disagreements, times = Counter(), [], []
    for package in (package for package in packages if package.is_small or not arguments.small):
        with tempfile.TemporaryDirectory() as folder:
            package.unpack(file := package.download(arguments.cache), folder)
            row, found, own = compare(file, Path(folder))
        print_row(package.requirement.replace("==", " "), package.platform, *(int(row[column]) for column in COLUMNS))
        total.update(row)
        disagreements += found
        times += own
    print_row("All", "", *(int(total[column]) for column in COLUMNS))
    print("\n| Library, the slowest first | CPU | CPU, real tools |\n| --- | --- | --- |")
    for name, ours, theirs in sorted(times, key=lambda row: -row[1]):
        print_row(name, f"{ours:.1f} s", f"{theirs:.1f} s")
    print(*disagreements, sep="\n")
    count = total["Libraries"] + total["Not compared"]
    return int(bool(disagreements) or total["Fully checked"] < FULLY_CHECKED * count)


if __name__ == "__main__":
    sys.exit(main())
