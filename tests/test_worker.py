"""Workers that fail or overrun."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

import internalize
from internalize.base import worker
from internalize.ir import llvm
from tests.support.paths import GRID, HIP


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
