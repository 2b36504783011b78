"""A quick share of the random comparison. `python -m tests.support.oracle` runs more of it."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import internalize
from internalize.analysis.verdicts import LinkJudge
from internalize.ir import llvm, reader
from internalize.policy import policies
from internalize.worker import isolated

from .support import oracle, tools
from .support.generator import generate

SEEDS = {"single": 40, "levels": 12, "several": 12, "archive": 12, "builtin": 12, "thinlto": 24}
RARE = {
    "two aliases share the copy of an aliasee that lost the link": ("archive", 652),
    "a common symbol does not stop lld from omitting a name": ("several", 459),
    "nor does a used list, for a common symbol": ("several", 903),
    "an internal alias does not hold a comdat in the back end": ("several", 482),
    "an internal alias in a used list holds its function": ("several", 605),
    "a comdat whose only other member is an internal alias": ("builtin", 262),
    "the back end deletes a comdat with its function": ("several", 10828),
    "and with all its functions, if all are always inlined": ("several", 10873),
    "the back end runs before the link, not after it": ("several", 718),
    "the order of aliases decides which one GlobalOpt folds": ("several", 743),
}


@tools.needs_llvm()
@pytest.mark.parametrize("scenario", SEEDS)
@pytest.mark.parametrize("half", [0, 1])
def test_against_the_real_tools(tmp_path, scenario, half):
    compared = 0
    for seed in range(1000 + half, 1000 + SEEDS[scenario], 2):
        (tmp_path / str(seed)).mkdir()
        try:
            assert oracle.disagreements(scenario, seed, tmp_path / str(seed)) == [], seed
            compared += 1
        except tools.ToolError:
            continue  # LLVM itself crashes on a few of these programs.
    assert compared >= SEEDS[scenario] // 3


@tools.needs_llvm()
@pytest.mark.parametrize(("scenario", "seed"), RARE.values(), ids=RARE)
def test_programs_that_turn_on_a_rare_rule(tmp_path, scenario, seed):
    assert oracle.disagreements(scenario, seed, tmp_path) == []


def as_bitcode(program, folder):
    llvm.load()
    files = [folder / f"m{number}.bc" for number in range(len(program.modules))]
    for file, text in zip(files, program.modules, strict=True):
        file.write_bytes(isolated("", lambda text=text: llvm.parse(text, "").as_bitcode(), internalize.Limits()))
    return files


def verdicts(report):
    images = [(image.needs, [row[:4] for row in image.symbols or ()]) for image in report.images]
    return images, [(f.rule, f.severity, f.symbol, f.fix) for f in report.findings], bool(report.problems)


@given(st.integers(0, 10**6), st.integers(1, 2), st.sampled_from(sorted(policies.BUILT_IN)), st.data())
@settings(max_examples=150)
def test_the_fast_paths_give_the_answers_of_the_full_one(tmp_path_factory, seed, units, policy, data):
    program = generate(seed, units)
    files = as_bitcode(program, tmp_path_factory.mktemp("fast"))
    options = internalize.Options(policy=policy, keep=program.keep if policy == "generic" else ())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LinkJudge, "surely_clean", lambda *_: None)
        listed = internalize.symbols(files, options)
        # Mostly names that resolve, since only a clean answer comes from the symbol tables alone.
        exported = [row.name for image in listed.images for row in image.symbols if row.exported]
        names = data.draw(st.lists(st.sampled_from(exported * 4 + program.names), min_size=1, max_size=3))
        checked = replace(options, need=names, supplied=data.draw(st.sampled_from([["*"], []])))
        full = verdicts(internalize.check(files, checked))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "LARGE_BITCODE", 0)
        assert verdicts(internalize.check(files, checked)) == full
        assert verdicts(internalize.symbols(files, options)) == verdicts(listed)


def test_the_symbol_tables_can_settle_a_check(tmp_path, monkeypatch):
    """Guards the test above: it would also pass if no fast path were ever taken."""
    program = replace(generate(0), modules=["define protected amdgpu_kernel void @k() {\n ret void\n}"])
    monkeypatch.setattr(reader, "LARGE_BITCODE", 0)
    monkeypatch.delattr(reader.Unit, "whole")
    monkeypatch.delattr(reader.Unit, "reachable_from")
    assert internalize.check(as_bitcode(program, tmp_path)).exit_code == 0
