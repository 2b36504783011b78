"""python -m field [--small] [--cache DIR] [NAME ...]

Downloads the pinned wheels (2.1 GB), checks each one, and compares every library in it with cuobjdump, llvm-nm and
spirv-dis. Exits 1 on any disagreement, or if fewer than 95% of the libraries that register kernels are fully checked.
"""

import argparse
import sys
import tempfile
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

import internalize

from . import truth
from .corpus import CORPUS

COLUMNS = (
    "Libraries", "Fully checked", "Kernels", "Kernels, real tools", "Absent", "Absent, real tools",
    "False alarms", "False cleans", "Not compared",
)  # fmt: skip
FULLY_CHECKED = 0.95


def libraries(wheel):
    """Each ELF or PE member in turn, as its name and a temporary copy."""
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            with archive.open(member) as file:
                is_library = file.read(4).startswith((b"\x7fELF", b"MZ"))
            if is_library:
                with tempfile.TemporaryDirectory() as folder:
                    yield member.filename, Path(archive.extract(member, folder))


def compare(wheel):
    """The figures for one row, and a line for each disagreement."""
    report = internalize.check([wheel])
    outcomes = {item.path.rpartition(" > ")[2]: item.outcome for item in report.inputs}
    kernels, errors = defaultdict(set), defaultdict(set)
    for image in report.images:
        registered = (need.symbol for need in image.needs if need.kind == "kernel" and need.source == "host")
        kernels[image.origin.split(" > ")[1]].update(registered)
    for finding in report.findings:
        if finding.severity == "error":
            errors[finding.origin.split(" > ")[1]].add((finding.symbol, finding.arch))
    row, disagreements = Counter(), []
    for name, file in libraries(wheel):
        try:
            real, ours = truth.of(file), errors[name]
        except truth.RefusedError as error:
            print(f"{name} is not compared, since {error}", file=sys.stderr)
            row["Not compared"] += 1
            continue
        # A name that is in no image at all has only the host's string to show for it.
        absent = real.absent | {
            (symbol, arch) for symbol, arch in ours if symbol in real.strings and symbol not in real.defined
        }
        is_checked = outcomes[name] == "checked"
        faults = {
            "False alarms": ours - absent,
            "False cleans": absent - ours if outcomes[name] != "unchecked" else set(),
            "Kernels on one side only": real.kernels ^ kernels[name] if outcomes[name] != "unchecked" else set(),
        }
        disagreements += (
            f"{name}: {what}: {len(found)}, such as {min(found)}" for what, found in faults.items() if found
        )
        if real.kernels or kernels[name]:
            names = ({symbol for symbol, _ in pairs} for pairs in (ours, absent))
            counts = map(len, (kernels[name], real.kernels, *names, faults["False alarms"], faults["False cleans"]))
            row.update(dict(zip(COLUMNS, (1, is_checked, *counts, 0), strict=True)))
    return row, disagreements


def print_row(*cells):
    print("| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else cell for cell in cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--small", action="store_true", help="only the few small wheels that CI runs")
    parser.add_argument("--cache", type=Path, default=Path("build/wheels"))
    parser.add_argument("names", nargs="*", help="only the wheels whose names start with one of these")
    arguments = parser.parse_args()
    wheels = [wheel for wheel in CORPUS if wheel.requirement.startswith(tuple(arguments.names) or "")]
    print_row("Package", "Host", *COLUMNS)
    print_row(*["---"] * (2 + len(COLUMNS)))
    total, disagreements = Counter(), []
    for wheel in (wheel for wheel in wheels if wheel.is_small or not arguments.small):
        row, found = compare(wheel.download(arguments.cache))
        print_row(wheel.requirement.replace("==", " "), wheel.platform, *(int(row[column]) for column in COLUMNS))
        total.update(row)
        disagreements += found
    print_row("All", "", *(total[column] for column in COLUMNS))
    print(*disagreements, sep="\n")
    count = max(total["Libraries"] + total["Not compared"], 1)
    return int(bool(disagreements) or total["Fully checked"] < FULLY_CHECKED * count)


if __name__ == "__main__":
    sys.exit(main())
