"""Links one HIP program in many ways, and compares the registrations that are read with the true ones.

python -m tests.support.layouts
"""

import itertools
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import internalize

from . import tools
from .paths import HIP, expected

LINKERS = {
    "x86_64": {"bfd": "/usr/bin/ld.bfd", "gold": "/usr/bin/ld.gold", "mold": "/usr/bin/mold"},
    "aarch64": {
        "bfd": "/usr/bin/aarch64-linux-gnu-ld.bfd",
        "gold": "/usr/bin/aarch64-linux-gnu-ld.gold",
        "mold": "/usr/bin/mold",
    },
}
MODELS = {"x86_64": ("small", "medium", "large"), "aarch64": ("tiny", "small", "large")}
# What the program really registered when it ran against a recording runtime.
TRUTH = set(expected("hip-basic")["needs"]["libtwo.22.so"])


class Layout(NamedTuple):
    cpu: str
    linker: str
    model: str
    level: str
    output: str
    runtime: str
    """Where the runtime's functions are: in a shared library, linked in, wrapped, or too far for a plain call."""

    def __str__(self):
        return "-".join(self)


def layouts():
    for cpu in LINKERS:
        choices = (*LINKERS[cpu], "lld"), MODELS[cpu], ("O0", "O2"), ("shared", "no-pie")
        for choice in itertools.product(*choices, ("dynamic", "static", "wrapped", "far")):
            layout = Layout(cpu, *choice)
            is_pic_large = (cpu, layout.model, layout.output) == ("aarch64", "large", "shared")  # clang has none.
            needs_thunks = cpu == "aarch64" and layout.model != "tiny"
            if not is_pic_large and (layout.runtime != "far" or needs_thunks):
                yield layout


def build(layout, folder, objects):
    """`objects` is a folder that several builds can share."""
    target = [f"--target={layout.cpu}-linux-gnu", f"-{layout.level}", "-w"]
    target += ["-fPIC" if layout.output == "shared" else "-fno-pic"]
    units = []
    for unit in ("main", "second"):
        units.append(objects / f"{unit}-{layout.cpu}-{layout.model}-{layout.level}-{layout.output}.o")
        if not units[-1].exists():
            hip = ["-x", "hip", "--offload-arch=gfx90a", *tools.BARE, "-Xarch_host", f"-mcmodel={layout.model}"]
            tools.run("clang", *target, *hip, "-c", HIP / f"{unit}.hip", "-o", units[-1])
    called = sorted({name for unit in units for name in tools.symbol_table(unit, "-u") if not name.startswith("_G")})
    linker = LINKERS[layout.cpu].get(layout.linker) or tools.path_of("ld.lld")
    link = [*target, "-nostdlib", f"--ld-path={linker}"]
    (folder / "runtime.c").write_text("int n;\n" + "".join(f"void {n}(void) {{ n += {len(n)}; }}\n" for n in called))
    if layout.runtime == "static":
        tools.run("clang", *target, "-fvisibility=hidden", "-c", "runtime.c", "-o", "runtime", cwd=folder)
    else:
        tools.run("clang", *link, "-fPIC", "-shared", "runtime.c", "-o", "runtime", cwd=folder)
    if layout.runtime == "wrapped":
        wrapped = [name for name in called if name.startswith("__hipRegister")]
        text = "void *__real_{0}(long, long, long, long);\n"
        text += "void *__wrap_{0}(long a, long b, long c, long d) {{ calls++; return __real_{0}(a, b, c, d); }}\n"
        (folder / "wrap.c").write_text("static volatile int calls;\n" + "".join(map(text.format, wrapped)))
        units += ["wrap.c", *(f"-Wl,--wrap={name}" for name in wrapped)]
    if layout.runtime == "far":  # A branch reaches 128 MB.
        (folder / "gap.s").write_text('.text\n.space 70000000\n.section .text.more, "ax"\n.space 70000000\n')
        units.insert(0, "gap.s")
    output = ["-shared"] if layout.output == "shared" else ["-no-pie", "-Wl,-e,main"]
    tools.run("clang", *link, *output, *units, "./runtime", "-s", "-o", "app", cwd=folder)
    return folder / "app"


def outcome(layout, folder, objects):
    report = internalize.check([build(layout, folder, objects)])
    if report.problems:
        return "unchecked"
    found = {need.symbol for image in report.images for need in image.needs}
    is_paired = [len(image.needs) for image in report.images] == [14, 5]
    return "right" if (report.exit_code, found, is_paired) == (0, TRUTH, True) else "WRONG"


def main():
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as objects:
        for layout in layouts():
            with tempfile.TemporaryDirectory() as folder:
                try:
                    result = outcome(layout, Path(folder), Path(objects))
                except tools.ToolError:
                    result = "does not link"
            outcomes[result] += 1
            if result != "right":
                print(layout, result, flush=True)
    print(dict(outcomes))
    return int(outcomes["WRONG"] + outcomes["unchecked"] > 0)


if __name__ == "__main__":
    sys.exit(main())
