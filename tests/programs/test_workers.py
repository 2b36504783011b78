"""Finished code and host code that are read in workers."""

import errno
import os
import shutil
import signal
from pathlib import Path

import pytest

from internalize.containers import unpack
from internalize.inputs import collector, workers
from tests.support import builds, tools
from tests.support.paths import FIXTURES, HIP

BINARIES = [HIP / "broken", FIXTURES / "cuda-basic", FIXTURES / "sycl"]


def fork_for_everything(monkeypatch):
    monkeypatch.setattr(collector, "_LARGE_HOST_CODE", 0)
    monkeypatch.setattr(unpack, "LARGE_PROGRAM", 0)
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

    fork_for_everything(monkeypatch)
    alone = cli("check -j 1", HIP / "broken", HIP / "app").json
    monkeypatch.setattr(os, "fork", refuse)
    assert cli("check -j 2", HIP / "broken", HIP / "app").json == alone


@tools.needs(shutil.which("nvcc"))
def test_images_that_no_gpu_loads_need_not_be_read(cli, monkeypatch, tmp_path):
    family = builds.FROM_COMPILERS["cuda"](tmp_path)
    runs = [(build, gpu) for build in family.builds for gpu in family.gpus]

    def verdict(build, gpu):
        Path("node.txt").write_text(gpu)
        run = cli("check --machine node.txt", build.path)
        assert run.code == build.fails_on(gpu)
        return run.json["findings"], run.json["problems"]

    whole = [verdict(*run) for run in runs]
    monkeypatch.setattr(unpack, "LARGE_PROGRAM", 0)
    assert [verdict(*run) for run in runs] == whole
