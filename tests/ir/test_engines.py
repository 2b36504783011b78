"""LLVM's own pipelines, from llvmlite or from the user's library."""

import os
import sys
from pathlib import Path

import pytest

from internalize import Limits
from internalize.ir import llvm
from internalize.ir.library import likely_path
from tests.support import tools
from tests.support.paths import FIXTURES, GRID_INPUTS, GRID_LOST

LIBRARY = likely_path(22)
LIBRARY_23 = os.environ.get("LIBLLVM_23")


@pytest.mark.skipif(sys.platform != "linux", reason="only the Linux wheels keep their symbols")
def test_llvmlite_still_has_the_pass_parser():
    llvm.choose(None, Limits())
    assert llvm.is_exact()


def test_without_the_parser_the_answer_is_said_to_be_approximate(cli, monkeypatch):
    monkeypatch.setattr(llvm, "_pass_parser", lambda: None)
    run = cli("check", *GRID_INPUTS)
    assert (run.findings.keys(), any("approximate" in note for note in run.json["notes"])) == (GRID_LOST, True)


@tools.needs(LIBRARY)
def test_the_users_library_gives_the_same_answers(cli):
    def scores(*options):
        [table] = cli("compare --summary", *GRID_INPUTS, *options).json["comparisons"]
        return [
            (score["policy"], score["lost"], score["exported"], score["bytes"] is None) for score in table["scores"]
        ]

    assert scores("--llvm-library", LIBRARY) == scores()


@tools.needs(LIBRARY_23)
def test_llvm_23s_own_library_reads_what_llvmlite_cannot(cli):
    debug = FIXTURES / "toolchains/debug.23.o"
    assert "--llvm-library" in cli("check", debug).err
    assert "grid_points" in cli("check --llvm 23", debug, "--llvm-library", LIBRARY_23).findings


def test_a_library_that_is_not_llvm_and_one_that_settings_name(cli):
    Path("libLLVM.so").write_text("no")
    run = cli.text("check --llvm-library libLLVM.so", *GRID_INPUTS)
    assert (run.code, "libLLVM.so: it cannot be loaded" in run.err) == (3, True)
    Path("internalize.toml").write_text('llvm-library = "libLLVM.so"')
    assert cli.text("check", *GRID_INPUTS).code == 2
