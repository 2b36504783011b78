"""Bad input gets one clear message and exit 3, and input as people save it gets the right answer."""

import io
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import internalize
from internalize import worker
from internalize.ir import llvm

from .support import samples
from .support.paths import COMMAND, DEVRT, FIXTURES, GRID, GRID_INPUTS, GRID_LOST, HIP
from .support.samples import GFX90A, HEADER, KERNEL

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
    run = cli("check absent", *GRID_INPUTS)
    assert (run.code, run.lost, len(run.json["problems"])) == (1, GRID_LOST, 1)


def test_a_file_that_aborts_llvm_spoils_no_other(cli):
    Path("bad.ll").write_text(INVALID + DEBUG_FLAG)
    run = cli("check", GRID_INPUTS[0], "bad.ll", *GRID_INPUTS[1:])
    assert (run.lost, [problem["origin"] for problem in run.json["problems"]]) == (GRID_LOST, ["bad.ll"])


def test_host_code_for_a_target_that_was_not_given(cli):
    assert "HIP look-ups" in cli("check", HIP / "main.host.ll", FIXTURES / "cuda-basic/main.22.bc").err


@pytest.mark.parametrize("options", ["--policy nope", "--preserve nope", "--llvm 13", "-O4", "--format dot", "- -"])
def test_usage_errors(cli, options):
    assert cli.text(f"check {options}", *GRID_INPUTS).code == 2


SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "UTF-16, big-endian": lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "spaces and blank lines": lambda text: ("\n \n" + text.replace("\n", " \t\n\n  ")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(cli, save):
    case = FIXTURES / "reports/unused-global"
    files = {name: (case / name).read_text() for name in ("device.ll", "host.ll", "needs.txt")}
    files |= {
        "keep.txt": "tide_s*\ntide_gain\n",
        "log": "start\nomptarget error: Failed to load symbol tide_table\n",
        "internalize.toml": 'policy = "generic"\nkeep-file = ["keep.txt"]\nneed-file = ["needs.txt"]\n',
        "base.json": '{"internalize-baseline": 1,\n"accepted": [{"rule": "internalized", "symbol": "tide_pinned"}]}\n',
    }
    for name, text in files.items():
        Path(name).write_bytes(save(text))
    run = cli("check device.ll host.ll --baseline base.json")
    assert (run.needs(), run.findings.keys()) == (set(files["needs.txt"].split()), {"tide_table"})
    assert cli("diagnose --log log device.ll host.ll").findings.keys() == {"tide_table"}


@pytest.mark.parametrize(
    ("data", "warning"),
    [(b"k\r\n\r\n", None), (b"k \n", "does not trim"), (b"\xef\xbb\xbfk\n", "byte order mark"), (b"k\n[a\n", "'[a'")],
)
def test_a_warning_where_llvm_reads_a_keep_file_differently(cli, data, warning):
    Path("keep").write_bytes(data)
    run = cli("check --policy generic --keep-file keep", samples.device("a.ll", KERNEL))
    assert run.code == 0
    assert [warning in note for note in run.json["notes"]] == [True] * bool(warning)


def test_latin_1_in_a_comment_and_in_a_name(cli):
    Path("a").write_bytes(b'; r\xe9sum\xe9\n@"caf\xe9" = global i32 0 "cl\xe9"\n')
    Path("needs").write_bytes(b"caf\xe9\n")
    Path("b").write_bytes(b"@other = global i32 0\n")
    assert cli("check a --need-file needs").code == 0
    assert cli("compare a b --need-file needs").code == cli("apply a b -o out.ll").code == 0


def test_any_name_and_standard_input(cli, monkeypatch):
    os.mkdir("мой каталог")
    names = ["мой каталог/устройство.txt", "装置 1", "host\udcff.bc"]
    for source, name in zip(GRID_INPUTS, names, strict=True):
        shutil.copy(source, name)
    assert cli("check", *names).lost == GRID_LOST
    assert cli.text("check", *names).code == 1
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO((GRID / "app-flag").read_bytes())))
    assert cli("check -").lost == GRID_LOST


def nested(depth):
    data = CODE
    for _ in range(depth):
        data = samples.archive({"a.o": data})
    return data


@pytest.mark.parametrize(
    ("data", "option", "raised"),
    [
        (nested(17), "", "--max-depth 17"),
        (samples.ccob(samples.bundle({GFX90A: CODE})), "--max-decompressed 4K", "--max-decompressed 1M"),
        (samples.archive({f"{n}.o": CODE for n in range(5)}), "--max-count 4", "--max-count 5"),
    ],
    ids=["depth", "size", "count"],
)
def test_limits_are_stated_and_adjustable(cli, data, option, raised):
    Path("input").write_bytes(data)
    run = cli(f"check input --need counter {option}")
    assert run.code == 3
    assert f"raise {raised.split()[0]}" in run.err
    assert cli(f"check input --need counter {raised}").code == 0


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (600 << 20, 600 << 20))

    return subprocess.run([*COMMAND, *map(str, arguments)], preexec_fn=cap, capture_output=True, text=True, env={})


@pytest.mark.parametrize(("stated", "message"), [(1 << 50, "--max-decompressed"), (1000, "more than the stated")])
def test_a_bomb_under_a_memory_cap(tmp_path, stated, message):
    (tmp_path / "bomb").write_bytes(samples.ccob(bytes(700 << 20), size=stated))
    done = capped("check", tmp_path / "bomb")
    assert done.returncode == 3
    assert message in done.stderr


def test_ordinary_work_fits_under_that_cap():
    assert capped("check", *GRID_INPUTS).returncode == 1


def children():
    return Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGSEGV), "Segmentation fault"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "lack of memory"),
        (lambda: os._exit(0), "exit status 0"),
        (lambda: time.sleep(100), "--timeout"),
        (lambda: bytearray(64 << 30), "out of memory"),
    ],
    ids=["crash", "killed", "exits", "hangs", "memory"],
)
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_worker_that_fails_is_a_named_problem(cli, tmp_path, monkeypatch, fault, message, jobs):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.setattr(llvm, "run_default_pipeline", lambda *_: fault())
    before = children()
    run = cli(
        f"check --policy amdgpu --timeout 3 --max-memory 32G -j {jobs}", GRID / "grid.22.o", HIP / "rdc-main.22.old.o"
    )
    assert run.code == 3
    assert "rdc-main.22.old.o" in run.err
    assert message in run.err
    assert (children(), os.listdir()) == (before, [])


def test_results_come_in_order_and_one_failure_spoils_no_other():
    tasks = [worker.Task(str(n), os.abort if n == 2 else lambda n=n: "x" * (100_000 * n)) for n in (4, 3, 2, 1)]
    results = list(worker.run_all(tasks, internalize.Limits(), jobs=3))
    assert [len(r) if isinstance(r, str) else r.origin for r in results] == [400_000, 300_000, "2", 100_000]


def test_files_that_llvm_refuses_to_link(cli):
    run = cli("check", GRID / "grid.19.o", DEVRT)
    assert run.code == 3
    assert "amdhsa_code_object_version" in run.err
