"""A quick share of the random comparison. `python -m tests.support.oracle` runs more of it."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import internalize
from internalize.base.worker import isolated
from internalize.ir import llvm, reader
from internalize.policy import policies
from internalize.rules.link_inspection import LinkInspector
from tests.support import oracle, samples, tools
from tests.support.generator import HEADER, generate
from tests.support.paths import FIXTURES, ROOT

SEEDS = {"single": 40, "levels": 12, "several": 12, "archive": 12, "builtin": 12, "thinlto": 24}
RARE = FIXTURES / "rare"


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
@pytest.mark.parametrize("path", sorted(RARE.glob("*.txt")), ids=lambda path: path.name)
def test_programs_that_turn_on_a_rare_rule(tmp_path, path):
    assert oracle.compare(*oracle.read_program(path), tmp_path) == []


@tools.needs_llvm()
@pytest.mark.parametrize("path", sorted(RARE.glob("differs/*.txt")), ids=lambda path: path.name)
def test_the_known_differences_are_listed_and_hide_no_lost_name(tmp_path, path):
    found = oracle.compare(*oracle.read_program(path), tmp_path)
    assert found
    assert path.name in (ROOT / "docs/accuracy.md").read_text()
    assert not any(sides["only ours"] for _, what, sides in found if what == "needs")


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
@pytest.mark.long
def test_the_fast_paths_give_the_answers_of_the_full_one(tmp_path_factory, seed, units, policy, data):
    program = generate(seed, units)
    files = as_bitcode(program, tmp_path_factory.mktemp("fast"))
    options = internalize.Options(policy=policy, keep=program.keep if policy == "generic" else ())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LinkInspector, "surely_clean", lambda *_: None)
        listed = internalize.symbols(files, options)
        # Mostly names that resolve, since only a clean answer comes from the symbol tables alone.
        exported = [row.name for image in listed.images for row in image.symbols if row.exported]
        names = data.draw(st.lists(st.sampled_from(exported * 4 + program.names), min_size=1, max_size=3))
        checked = replace(options, need=names, supplied=data.draw(st.sampled_from([["*"], []])))
        full = verdicts(internalize.check(files, checked))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "LARGE_BITCODE", 0)
        patch.setattr(reader, "_MOST_PARSED", data.draw(st.sampled_from([100, 0.5])))
        patch.setattr(reader, "_MOST_IN_OUTLINE", data.draw(st.sampled_from([0, 1])))
        assert verdicts(internalize.check(files, checked)) == full
        assert verdicts(internalize.symbols(files, options)) == verdicts(listed)


def test_the_symbol_tables_can_settle_a_check(tmp_path, monkeypatch):
    """Guards the test above: it would also pass if no fast path were ever taken."""
    program = replace(generate(0), modules=["define protected amdgpu_kernel void @k() {\n ret void\n}"])
    monkeypatch.setattr(reader, "LARGE_BITCODE", 0)
    monkeypatch.delattr(reader.Unit, "whole")
    monkeypatch.delattr(reader.Unit, "reachable_from")
    assert internalize.check(as_bitcode(program, tmp_path)).exit_code == 0


@pytest.mark.parametrize("depth", range(7))
def test_a_use_at_the_end_of_a_chain_of_calls_is_read(tmp_path, monkeypatch, depth):
    def function(name, body):
        return f"define hidden void @{name}() noinline {{\n  {body}\n  ret void\n}}\n"

    def store(name):
        return f"store volatile i32 1, ptr addrspace(1) @{name}"

    text = samples.variables(["live", "dead"]) + "".join(function(f"d{n}", store("dead")) for n in range(200))
    text += "".join(function(f"f{n}", f"call void @f{n + 1}()") for n in range(depth))
    text += function(f"f{depth}", store("live")) + samples.KERNEL.replace("ret", "call void @f0()\n  ret")
    monkeypatch.setattr(reader, "LARGE_BITCODE", 0)
    files = as_bitcode(replace(generate(0), modules=[HEADER + text]), tmp_path)
    report = internalize.check(files, internalize.Options(need=["live", "dead"]))
    assert [finding.symbol for finding in report.findings] == ["dead"]
