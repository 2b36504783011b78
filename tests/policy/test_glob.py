"""LLVM's globs."""

from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from internalize.base.glob import GlobList, escape
from tests.support.generator import ref
from tests.support.oracle import llvms_own

GLOB = st.text("ab-]^![\\*?{}/é", min_size=1, max_size=6)
NAMES = ["a", "b", "ab", "aab", "-", "]", "^", "!", "[", "\\", "*", "{a}", "a/b", "é", "a-b", "]a"]


@given(st.lists(GLOB, min_size=1, max_size=2))
@settings(max_examples=300)
def test_globs_match_what_llvm_matches(patterns):
    printed = llvms_own("".join(f"{ref(name)} = global i8 0\n" for name in NAMES), patterns, dce=False)
    kept = [" internal " not in line for line in printed.splitlines() if line.startswith("@")]
    assert [GlobList(patterns).match(name) is not None for name in NAMES] == kept


@given(st.text(min_size=1).filter(lambda name: "\n" not in name and "\r" not in name))
def test_an_escaped_name_matches_only_itself(name):
    glob = GlobList([escape(name)])
    assert glob.match(name) is not None
    assert glob.match(name + "x") is None


def test_many_stars_do_not_backtrack():
    assert GlobList(["*a" * 40 + "*b"]).match("a" * 5000) is None


LIBRARIES = [
    *(Path("/usr/lib/x86_64-linux-gnu/amdgcn/bitcode", f"{name}.bc") for name in ("ocml", "ockl", "opencl", "asanrtl")),
    Path("/usr/lib/clc/amdgcn-amd-amdhsa.bc"),
]
