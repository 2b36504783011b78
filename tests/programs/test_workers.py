"""Finished code and host code that are read in workers."""

import errno
import os
import signal

import pytest

from internalize.inputs import load, workers
from tests.support.paths import FIXTURES, HIP

BINARIES = [HIP / "broken", FIXTURES / "cuda-basic", FIXTURES / "sycl"]


def fork_for_everything(monkeypatch):
    monkeypatch.setattr(load, "_LARGE_HOST_CODE", 0)
    monkeypatch.setattr(workers, "_BATCH_IMAGES", 1)
    monkeypatch.setattr(workers, "_MOST_PENDING", 3)


@pytest.mark.parametrize("path", BINARIES, ids=lambda path: path.name)
def test_workers_change_no_answer(cli, monkeypatch, path):
    plain = cli("check -j 1", path)
    fork_for_everything(monkeypatch)
    forked = cli("check -j 3", path)
    assert forked.out == cli("check -j 1", path).out
    assert plain.json["images"]
    for key in ("images", "findings", "problems"):
        assert sorted(forked.json[key], key=str) == sorted(plain.json[key], key=str)


@pytest.mark.parametrize("reader", ["device.format.DeviceFormat.read_at", "host.elf.lookups.with_lookups"])
def test_a_worker_that_dies_is_a_named_problem(cli, monkeypatch, reader):
    fork_for_everything(monkeypatch)
    monkeypatch.setattr(f"internalize.{reader}", lambda *_: os.kill(os.getpid(), signal.SIGBUS))
    run = cli("check -j 2", HIP / "app")
    assert run.code == 3
    assert "hip-basic/app" in run.err
    assert "the worker that read it stopped (Bus error)" in run.err


def test_finished_code_is_read_where_no_process_can_be_started(cli, monkeypatch):
    def refuse():
        raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))

    alone = cli("check -j 1", HIP / "broken").json
    fork_for_everything(monkeypatch)
    monkeypatch.setattr(os, "fork", refuse)
    assert cli("check -j 2", HIP / "broken").json == alone
