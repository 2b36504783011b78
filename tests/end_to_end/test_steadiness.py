"""Odd surroundings: threads, signals, streams, and values far out of the ordinary."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.paths import COMMAND, GRID, GRID_FLAGGED, GRID_INPUTS, GRID_LOST, HIP

CHECK = f"""
import internalize
def lost(jobs):
    options = internalize.Options(jobs=jobs, policy="amdgpu-lto")
    report = internalize.check({[str(path) for path in GRID_INPUTS]}, options)
    assert not report.problems, report.problems
    return sorted(finding.symbol for finding in report.findings)
"""


def python(code):
    """In a process of its own, where nothing is imported yet and a deadlock can be ended."""
    done = subprocess.run([sys.executable, "-c", CHECK + code], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_calls_from_many_threads_beside_one_that_uses_llvmlite():
    code = """
import threading
from concurrent.futures import ThreadPoolExecutor
import llvmlite.binding
done = threading.Event()
def compile_like_numba():
    while not done.wait(0.001):
        llvmlite.binding.parse_assembly("define void @f() { ret void }").verify()
threading.Thread(target=compile_like_numba).start()
try:
    with ThreadPoolExecutor(6) as pool:
        print(*pool.map(lost, [1, 2] * 6), sep="\\n")
finally:
    done.set()
"""
    assert python(code).splitlines() == [str(sorted(GRID_LOST))] * 12


def test_with_sigchld_ignored():
    code = "import signal; signal.signal(signal.SIGCHLD, signal.SIG_IGN); print(lost(1), lost(2), sep='\\n')"
    assert python(code).splitlines() == [str(sorted(GRID_LOST))] * 2


def shell(redirection, *arguments):
    command = ["bash", "-c", f'"$@" {redirection}', "-", *COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("stream", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
def test_a_stream_is_written_as_a_stream(cli, stream):
    Path("job.log").write_text("before\n")
    assert shell(">> job.log", "check", HIP / "app", "-o", stream).returncode == 0
    assert Path("job.log").read_text() == "before\n" + cli.text("check", HIP / "app").out


@pytest.mark.parametrize("redirection", ["> /dev/full", ">&-", "-o /dev/full", "-o /dev/stdout > /dev/full"])
@pytest.mark.parametrize("program", ["app", "broken"])
def test_a_full_or_closed_stream_is_no_verdict(program, redirection):
    done = shell(redirection, "check", HIP / program)
    assert (done.returncode, "cannot write" in done.stderr, "Traceback" in done.stderr) == (3, True, False)


@pytest.mark.parametrize("redirection", ["2> /dev/full", "2>&-", "> /dev/full 2>&1", ">&- 2>&- <&-"])
def test_an_error_that_cannot_be_printed_is_still_exit_3(redirection):
    assert shell(redirection, "check", "no-such-file").returncode == 3


@pytest.mark.parametrize("filler", ["x", "Failed to load ", "error: ", " ", "[0]"])
def test_a_log_line_of_a_megabyte_hides_nothing(cli, filler):
    Path("run.log").write_text(filler * ((1 << 20) // len(filler)) + "\n" + (GRID / "run.log").read_text())
    run = cli("diagnose --log run.log", GRID / "app-flag")
    assert "grid_points" in {diagnosis["symbol"] for diagnosis in run.json["diagnoses"] if diagnosis["confirmed"]}


@pytest.mark.parametrize("flag", ["--timeout", "--max-memory", "--max-depth", "--max-count", "--jobs"])
def test_an_absurd_limit_is_refused_and_a_high_one_works(cli, flag):
    run = cli(f"check {flag} {10**30}", *GRID_FLAGGED)
    assert (run.code, flag in run.err, "takes at most" in run.err) == (2, True, True)
    assert cli(f"check {flag} 999999999{'K' * (flag == '--max-memory')}", *GRID_FLAGGED).lost == GRID_LOST


def test_nesting_under_a_huge_depth_limit(cli):
    data = (HIP / "main.gfx90a.co").read_bytes()
    for _ in range(2000):
        data = samples.archive({"a.o": data})
    Path("deep.a").write_bytes(data)
    run = cli("check deep.a --max-depth 1000000")
    assert (run.code, "deep.a" in run.err, "nested" in run.err) == (3, True, True)


def test_an_abort_in_the_optimizer_is_not_blamed_on_the_build(cli, monkeypatch):
    monkeypatch.setattr("internalize.ir.llvm.run_pipeline", lambda *_: os.abort())
    run = cli("check", *GRID_INPUTS)
    assert (run.code, "the real build may be fine" in run.err, "crash" in run.err) == (3, True, False)


def test_many_problems_with_one_cause_hide_no_other(cli):
    Path("a.whl").write_bytes(samples.zipped({**{f"{n}.so": b"" for n in range(60)}, "z.bc": b"BC\xc0\xde"}))
    lines = cli.text("check a.whl").err.splitlines()
    assert (len(lines), "59 more" in lines[0], "z.bc" in lines[1]) == (2, True, True)
    assert len(cli.text("check a.whl --all").err.splitlines()) == 61
