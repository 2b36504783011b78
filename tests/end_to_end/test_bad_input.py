"""Bad input gets one clear message and exit 3, and input as people save it gets the right answer."""

import io
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.paths import DEVRT, FIXTURES, GRID, GRID_FLAGGED, GRID_INPUTS, GRID_LOST, HIP
from tests.support.samples import HEADER, KERNEL

BITCODE = (GRID / "grid.22.full.bc").read_bytes()
CODE = (HIP / "main.gfx90a.co").read_bytes()
INVALID = "define void @f() {\n %a = add i32 %b, 1\n %b = add i32 %a, 1\n ret void\n}\n"
DEBUG_FLAG = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'


def next_epoch():
    """The identification block ends with the epoch record, whose one operand is a 6-bit zero."""
    end = 12 + 4 * int.from_bytes(BITCODE[8:12], "little")
    block = int.from_bytes(BITCODE[12:end], "little")
    return BITCODE[:12] + (block | 1 << block.bit_length() + 2).to_bytes(end - 12, "little") + BITCODE[end:]


BAD = {
    "empty": (b"", "it is empty"),
    "blank": (b"\n ; nothing\n", "it is empty"),
    "prose": (b"Dear reader,\nthis is not IR.\n", "not LLVM IR"),
    "noise": (bytes(range(256)), "not LLVM IR"),
    "truncated bitcode": (BITCODE[:3000], "truncated"),
    "syntax": (HEADER.encode() + b"@x = global i32 oops", "line 3, column 17"),
    "NUL": ((HEADER + KERNEL + "\0@x = global i32 0").encode(), "line 6 holds a NUL"),
    "invalid": (INVALID.encode(), "does not dominate"),
    "invalid, so that LLVM aborts": ((INVALID + DEBUG_FLAG).encode(), "LLVM stopped"),
    "stray byte in the triple": (b'target triple = "amdgcn-\\FF"', "invalid IR"),
    "newer": (next_epoch(), "newer LLVM"),
    "truncated ELF": ((HIP / "app").read_bytes()[:-10], "truncated"),
    "32-bit ELF": (b"\x7fELF\x01\x01" + bytes(100), "64-bit"),
    "SPIR-V": (b"\x03\x02\x23\x07" + bytes(16), "SPIR-V"),
    "host code alone": ((GRID / "grid.22.host.ll").read_bytes(), "no device code"),
    "no offloading": (Path(sys.executable).resolve().read_bytes(), "no device code"),
    "no needs": ((HEADER + samples.variables(["v"])).encode(), "--need"),
    "bare code object": (CODE, "Pass the host's"),
}


@pytest.mark.parametrize(("data", "cause"), BAD.values(), ids=BAD)
def test_one_message_that_names_the_file_and_the_cause(cli, data, cause):
    Path("input").write_bytes(data)
    run = cli.text("check input")
    [message] = run.err.splitlines()
    assert run.code == 3
    assert message.startswith("internalize: error: input: ")
    assert cause in message
    assert cli("check input").json["status"] == "incomplete"


@pytest.mark.parametrize("option", ["", "--need-file", "--keep-file", "--builtin", "--baseline"])
def test_a_missing_file(cli, option):
    run = cli.text(f"check {option} absent", GRID / "app-normal")
    assert (run.code, run.err) == (3, "internalize: error: absent: cannot read it: No such file or directory\n")


def test_an_empty_need_file_is_not_a_clean_check(cli):
    Path("needs").write_text("# generated\n")
    assert "needs: this --need-file names no symbol" in cli.text("check --need-file needs", GRID / "app-normal").err


def test_findings_in_the_readable_part_still_exit_1(cli):
    run = cli("check absent", *GRID_FLAGGED)
    assert (run.code, run.lost, len(run.json["problems"])) == (1, GRID_LOST, 1)


def test_a_file_that_aborts_llvm_spoils_no_other(cli):
    Path("bad.ll").write_text(INVALID + DEBUG_FLAG)
    run = cli("check --policy amdgpu-lto", GRID_INPUTS[0], "bad.ll", *GRID_INPUTS[1:])
    assert (run.lost, [problem["origin"] for problem in run.json["problems"]]) == (GRID_LOST, ["bad.ll"])


def test_host_code_for_a_target_that_was_not_given(cli):
    assert "HIP look-ups" in cli("check", HIP / "main.host.ll", FIXTURES / "cuda-basic/main.22.bc").err


@pytest.mark.parametrize("options", ["--policy nope", "--preserve nope", "--llvm 13", "-O4", "--format dot", "- -"])
def test_usage_errors(cli, options):
    assert cli.text(f"check {options}", *GRID_INPUTS).code == 2


def test_any_name_and_standard_input(cli, monkeypatch):
    os.mkdir("мой каталог")
    names = ["мой каталог/устройство.txt", "装置 1", "host\udcff.bc"]
    for source, name in zip(GRID_INPUTS, names, strict=True):
        shutil.copy(source, name)
    assert cli("check --policy amdgpu-lto", *names).lost == GRID_LOST
    assert cli.text("check --policy amdgpu-lto", *names).code == 1
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO((GRID / "app-flag").read_bytes())))
    assert cli("check -").lost == GRID_LOST


def test_files_that_llvm_refuses_to_link(cli):
    run = cli("check", GRID / "grid.19.o", DEVRT)
    assert run.code == 3
    assert "amdhsa_code_object_version" in run.err
