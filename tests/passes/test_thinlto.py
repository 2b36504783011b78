"""Where ThinLTO's summaries decide whether `v` still has a use when the pass runs. lld gave each answer."""

from pathlib import Path

import pytest

from tests.support import oracle, samples, tools

P = "ptr addrspace(1)"
V = "@v = protected addrspace(1) global i32 0\n"
POINTER = f"@p = hidden addrspace(1) global {P} @v"
EXTERN = f"@p = external hidden addrspace(1) global {P}\n"
WRITES = f"store {P} null, {P} @p"
READS = f"%v = load {P}, {P} @p\n load volatile i32, {P} %v"


def kernel(body):
    return f"\ndefine protected amdgpu_kernel void @k({P} %out) {{\n {body}\n ret void\n}}\n"


CASES = {
    "a pointer that is only written": ([V + POINTER + kernel(WRITES)], False),
    "a pointer that is read too": ([V + POINTER + kernel(f"{READS}\n {WRITES}")], True),
    "a volatile write": ([V + POINTER + kernel(WRITES.replace("store", "store volatile"))], True),
    "a write to a comdat member": (["$p = comdat any\n" + V + POINTER + ", comdat" + kernel(WRITES)], True),
    "a write from another module": ([V + POINTER, EXTERN + kernel(WRITES)], False),
    "a write through an alias": (
        [V + POINTER + f"\n@a = hidden alias {P}, {P} @p" + kernel(WRITES.replace("@p", "@a"))],
        False,
    ),
}


@pytest.mark.parametrize(("modules", "survives"), CASES.values(), ids=CASES)
def test_the_model(cli, modules, survives):
    files = [samples.device(f"m{number}.ll", text) for number, text in enumerate(modules)]
    assert cli("check --policy amdgpu-thinlto --need v", *files).lost == (set() if survives else {"v"})


@tools.needs_llvm()
@pytest.mark.parametrize(("modules", "survives"), CASES.values(), ids=CASES)
def test_lld_agrees(cli, modules, survives):
    files = [Path(f"m{number}.bc") for number in range(len(modules))]
    for file, text in zip(files, modules, strict=True):
        tools.run("opt", "-module-summary", "-module-hash", samples.device("m.ll", text), "-o", file)
    exported, *_ = oracle.real_build("amdgpu-thinlto", files, [], 2, Path())
    assert ("v" in exported) == survives
