"""Builds a random program with the real tools and with the product, and lists where they disagree.

python -m tests.support.oracle SCENARIO FIRST_SEED COUNT [RELEASE]

For a release that Debian lacks, LLVM_BIN_20 and the like name the folder of its tools.
"""

import json
import re
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import internalize
from internalize.base.worker import isolated
from internalize.ir import llvm

from . import tools
from .generator import HEADER, Program, generate, ref
from .tools import FLAG

SINGLE = ("generic", "amdgpu", "lto", "amdgpu-lto")
SCENARIOS = {
    "single": (1, SINGLE),
    "levels": (1, ("amdgpu", "amdgpu-lto")),
    "several": (3, ("none", *SINGLE)),
    "archive": (4, ("lto", "amdgpu-lto")),
    "builtin": (2, ("none", "amdgpu-lto")),
    "thinlto": (3, ("amdgpu-thinlto",)),
}
STRUCTOR_KERNELS = {"amdgcn.device.init", "amdgcn.device.fini"}


def llvms_own(text, patterns, *, dce=True):
    def run():
        llvm.set_options(*(f"-internalize-public-api-list={pattern}" for pattern in patterns))
        module = llvm.parse(text, "")
        manager = llvm.load().create_new_module_pass_manager()
        manager.add_internalize_pass()
        machine = llvm.load().Target.from_default_triple().create_target_machine()
        manager.run(module, llvm.load().create_pass_builder(machine, llvm.load().create_pipeline_tuning_options()))
        llvm.run_passes(module, ["globaldce"] * dce)
        return str(module)

    llvm.load()
    return isolated("LLVM", run, internalize.Limits())


def real_build(policy, files, keep, level, folder):
    """Returns the exports, the undefined names, and for `generic` opt's own symbol table."""
    table = None
    if policy == "generic":
        if len(files) > 1:
            tools.run("llvm-link", *files, "-o", folder / "linked.bc")
            files = [folder / "linked.bc"]
        api = [f"-internalize-public-api-list={pattern}" for pattern in keep]
        tools.run("opt", "-passes=internalize,globaldce", *api, files[0], "-o", folder / "generic.bc")
        files = [folder / "generic.bc"]
        table = tools.symbol_table(files[0], "--defined-only")
    if policy == "amdgpu":
        for file in files:
            tools.run("opt", f"-O{level}", "-mcpu=gfx90a", FLAG, file, "-o", file.with_suffix(".opt"))
        files = [file.with_suffix(".opt") for file in files]
    if "lto" not in policy:
        for file in files:
            tools.run("llc", "-mcpu=gfx90a", "-filetype=obj", "-relocation-model=pic", file, "-o", f"{file}.o")
        files = [f"{file}.o" for file in files]
    flag = [f"-plugin-opt={FLAG}"] if policy.startswith("amdgpu-") else []
    undefined, _ = tools.link(folder / "out.co", *files, *flag, f"--lto-O{level}")
    # lld accepts a weak reference, and leaves a relocation that the loader does not.
    weak = {name for name, letter in tools.symbol_table(folder / "out.co", "-D").items() if letter in "wv"}
    relocations = tools.run("llvm-readobj", "--dyn-relocations", folder / "out.co").stdout if weak else ""
    undefined |= {name for name in weak if f" {name} 0x" in relocations}
    return tools.exports(folder / "out.co"), undefined, table


def prepare(scenario, program, folder):
    """Returns the files for the real link, the product's inputs, and its builtin libraries."""
    files = []
    for number, text in enumerate(program.modules):
        (folder / f"m{number}.ll").write_text(text)
        files.append(folder / f"m{number}.bc")
        summary = ["-module-summary", "-module-hash"] if scenario == "thinlto" else []
        tools.run("opt", *summary, folder / f"m{number}.ll", "-o", files[-1])
    if scenario == "archive":
        tools.run("llvm-ar", "rcs", folder / "lib.a", *files[1:])
        files = [files[0], folder / "lib.a"]
    if scenario != "builtin":
        return files, files, []
    link = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", files[1], "-Xclang", "-disable-llvm-passes"]
    tools.run("clang", *tools.AMDGCN, "-O2", *link, "-emit-llvm", "-c", files[0], "-o", folder / "unit.bc")
    return [folder / "unit.bc"], files[:1], files[1:]


def without_suffix(name):
    return re.sub(r"(\.llvm)?\.\d+$", "", name)


def disagreements(scenario, seed, folder):
    level = (0, 1, 1, 3)[seed % 4] if scenario == "levels" else 2
    return compare(scenario, generate(f"{scenario}{seed}", SCENARIOS[scenario][0]), folder, level)


def read_program(path):
    """A file of fixtures/rare: a comment, a line of JSON, then each module. Returns the scenario and the program."""
    head, *modules = path.read_text().split("; --- module\n")
    facts = json.loads(head.splitlines()[1][2:])
    return facts["scenario"], Program([HEADER + module for module in modules], facts["names"], facts["keep"])


def compare(scenario, program, folder, level=2):
    """Raises ToolError where the real tools themselves reject the program or crash on it."""
    units, policies = SCENARIOS[scenario]
    real_files, inputs, builtin = prepare(scenario, program, folder)
    # Whether a body that is never emitted gets folded in is up to the code generator.
    foreign = {
        n
        for n in program.names
        for text in program.modules
        if re.search(rf"(?m)^(?=.*available_externally).*?{re.escape(ref(n))}", text)
    }
    found = []
    for policy in policies:
        keep = program.keep if policy == "generic" else []
        exported, undefined, table = real_build(policy, real_files, keep, level, folder)
        options = tools.options(policy=policy, keep=keep, builtin=builtin, opt_level=level)
        report = internalize.check(inputs, replace(options, need=program.names), with_symbols=True)
        if report.problems:
            found.append((policy, "problems", report.problems))
            continue
        rows = report.images[0].symbols
        resolved = {need.symbol for need in report.images[0].needs if need.resolvable}
        predicted = {without_suffix(f.symbol) for f in report.findings if f.rule == "undefined-reference"}
        comparisons = [
            ("exports", {row.name for row in rows if row.exported}, exported),
            ("needs", resolved, exported & {*program.names, *STRUCTOR_KERNELS}),
        ]
        # Elsewhere the linker also complains of dead code, which is no finding.
        if "lto" in policy and level > 1:
            if scenario == "thinlto":  # Only what the policy leaves undefined, since modules keep dead code here.
                defined = {row.name for row in rows if row.fate != "declared"}
                predicted, undefined = predicted & defined, {without_suffix(n) for n in undefined} & defined
            comparisons.append(("undefined", predicted - foreign, {without_suffix(n) for n in undefined} - foreign))
        if table is not None and units == 1:
            local = {row.name for row in rows if row.fate in ("internalized", "local")}
            private = {row.name for row in rows if "it is private" in row.reason}
            comparisons.append(("local", local - private, {name for name, code in table.items() if code.islower()}))
        found += [
            (policy, what, {"only ours": sorted(ours - theirs), "only real": sorted(theirs - ours)})
            for what, ours, theirs in comparisons
            if ours != theirs
        ]
    return found


def main(scenario, first, count):
    outcomes = Counter()
    for seed in range(first, first + count):
        with tempfile.TemporaryDirectory() as folder:
            try:
                found = disagreements(scenario, seed, Path(folder))
            except tools.ToolError as error:
                print(seed, "rejected by LLVM:", *str(error).split("\n")[1:2], flush=True)
                outcomes["rejected by LLVM"] += 1
                continue
        for item in found:
            print(seed, *item, flush=True)
        outcomes["disagree" if found else "agree"] += 1
    print(scenario, dict(outcomes))
    return int(outcomes["disagree"] > 0)


if __name__ == "__main__":
    tools.RELEASE = int((*sys.argv, tools.RELEASE)[4])
    sys.exit(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
