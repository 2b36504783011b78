"""`run` as a wrapper: the job must not notice it. tests/pretend_gpu has the jobs that fail on a GPU."""

import getpass
import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from internalize.jobs import transcript
from tests.support import tools
from tests.support.paths import COMMAND, FIXTURES, GRID, HIP, ROOT

RECORD_SCHEMA = json.loads((ROOT / "internalize/jobs/record.schema.json").read_text())
REPORT_SCHEMA = json.loads((ROOT / "internalize/report/report.schema.json").read_text())
FAILS = "echo 'HIP error: invalid device function' >&2; exit 7"
pytestmark = pytest.mark.usefixtures("cli")


def run(*job, options=(), input=b"", **variables):
    command = [*COMMAND, "run", *options, "--", *map(str, job)]
    return subprocess.run(command, input=input, capture_output=True, env=os.environ | variables, timeout=120)


def report(*job, options=(), **variables):
    done = run(*job, options=["--format=json", "-o", "report.json", *options], **variables)
    found = json.loads(Path("report.json").read_text())
    jsonschema.validate(found, REPORT_SCHEMA)
    return done.returncode, found


def test_input_output_and_arguments_pass_through():
    data = bytes(range(256)) * 5000 + b"no newline"
    done = run("sh", "-c", 'cat; printf "%s|" "$@" >&2', "sh", "--help", "@file", "-o", "", input=data)
    first, _, ours = done.stderr.partition(b"internalize: ")
    assert (done.returncode, done.stdout == data, first.strip(), ours.count(b"\n")) == (
        0,
        True,
        b"--help|@file|-o||",
        1,
    )


@pytest.mark.parametrize(
    ("job", "status"),
    [(["sh", "-c", "exit 42"], 42), (["sh", "-c", "kill -KILL $$"], 137), (["no-such-command"], 127), (["/"], 126)],
)
def test_the_status_is_the_jobs(job, status):
    assert run(*job).returncode == status


def test_a_signal_reaches_the_job():
    job = "trap 'echo saved; exit 5' TERM; echo ready; while :; do sleep 0.05; done"
    with subprocess.Popen([*COMMAND, "run", "--", "sh", "-c", job], stdout=subprocess.PIPE) as wrapper:
        assert wrapper.stdout.readline() == b"ready\n"
        wrapper.send_signal(signal.SIGTERM)
        assert (wrapper.stdout.read(), wrapper.wait()) == (b"saved\n", 5)


def test_a_terminal_stays_a_terminal():
    ours, theirs = pty.openpty()
    done = subprocess.run([*COMMAND, "run", "--", "test", "-t", "1"], stdout=theirs, stderr=subprocess.DEVNULL)
    os.close(ours), os.close(theirs)
    assert done.returncode == 0


def test_the_users_settings_are_kept():
    job = ["sh", "-c", "echo $AMD_LOG_LEVEL $LD_DEBUG_OUTPUT $OMP_TARGET_OFFLOAD"]
    assert run(*job, AMD_LOG_LEVEL="3", LD_DEBUG_OUTPUT="mine").stdout == b"3 mine\n"


def test_a_report_that_cannot_be_written_loses_nothing():
    done = run("sh", "-c", f"echo out; {FAILS}", options=["-o", "/dev/full"])
    assert (done.returncode, done.stdout, b"/dev/full" in done.stderr) == (7, b"out\n", True)


def test_ranks_that_share_a_folder_each_have_their_files():
    for rank in "01":
        run("sh", "-c", FAILS, options=["--save", "job.json", "-o", "report.txt"], SLURM_PROCID=rank, SLURM_NTASKS="2")
    assert len(os.listdir()) == 4


@tools.needs("/usr/bin/cc")
def test_what_hides_its_libraries_is_not_said_to_load_nothing():
    Path("a.c").write_text('#include <stdio.h>\nint main() { puts("HIP error: invalid device function"); return 1; }')
    subprocess.run(["cc", "-static", "a.c", "-o", "static"], check=True)
    for job in (["./static"], ["env", "-i", "/bin/sh", "-c", FAILS]):
        assert b"could not see what was loaded" in run(*job).stderr


@pytest.fixture
def loads(tmp_path):
    """A job that opens a library for gfx90a and gfx1100 in a child process, and then fails as it would on a gfx942."""
    home = tmp_path / "home" / getpass.getuser()
    (home / socket.gethostname()).mkdir(parents=True)
    library = shutil.copy(HIP / "libtwo.22.so", home / socket.gethostname())
    stub = "".join(f"void *__hip{name}() {{ return 0; }}" for name in REGISTRATION)
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", "libtrace.so"], input=stub, text=True, check=True)
    Path("node.txt").write_text("gfx942\n")
    Path("job.py").write_text(f"import ctypes\nctypes.CDLL({str(library)!r}, 1)\n")
    message = "password=hunter2 HIP error: invalid device function token=hunter2"
    script = f"LD_LIBRARY_PATH=. {sys.executable} job.py && echo {message} && exit 7"
    return ["sh", "-c", script], Path(library), {"HOME": str(home), "API_KEY": "hunter2", "HSA_XNACK": "0"}


REGISTRATION = ("RegisterFatBinary", "UnregisterFatBinary", "RegisterFunction", "RegisterVar", "RegisterManagedVar")


@tools.needs("/usr/bin/cc")
def test_law_11_only_what_was_loaded_is_blamed(loads):
    job, library, _ = loads
    for bystander in ("a.so", "z.so"):
        shutil.copy(HIP / "broken", library.with_name(bystander))
    status, found = report(*job, options=["--machine=node.txt"])
    first = found["diagnoses"][0]["causes"][0]
    assert (status, first["rule"], first["certainty"], first["file"]) == (7, "missing-arch", "confirmed", str(library))


@tools.needs("/usr/bin/cc")
def test_a_record_gives_the_same_answer_and_holds_no_secret(cli, loads):
    job, library, variables = loads
    _, found = report(*job, options=["--machine=node.txt", "--save=job.json"], **variables)
    record = Path("job.json").read_text()
    jsonschema.validate(json.loads(record), RECORD_SCHEMA)
    assert [word for word in ("hunter2", variables["HOME"], f"/{socket.gethostname()}/") if word in record] == []
    library.unlink()
    again = cli("diagnose --record job.json")
    causes = [[(c["rule"], c["certainty"], c["fix"]) for c in r["diagnoses"][0]["causes"]] for r in (found, again.json)]
    assert (again.code, causes[1]) == (1, causes[0])


def test_a_record_of_version_1_opens(cli):
    path = FIXTURES / "reports/record.v1.json"
    jsonschema.validate(json.loads(path.read_text()), RECORD_SCHEMA)
    for format in ("text", "json", "sarif", "github", "junit", "markdown", "html"):
        again = cli.text("diagnose --format", format, "--record", path)
        assert (again.code, "--offload-arch=gfx1100" in again.out) == (1, True)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (('"record": 1', '"record": 2'), "version 2"),
        (('"status": 1', '"status": "1"'), "damaged record"),
        (('"causes"', '"cause"'), "damaged record"),
        (('"record"', '"schema"'), "not a record"),
    ],
)
def test_a_damaged_record_is_refused(cli, edit, cause):
    Path("job.json").write_text((FIXTURES / "reports/record.v1.json").read_text().replace(*edit))
    done = cli.text("diagnose --record job.json")
    assert (done.code, "job.json" in done.err, cause in done.err) == (3, True, True)


def test_a_script_as_an_input_leads_to_run(cli):
    Path("train.py").write_text("import torch\n")
    done = cli.text("diagnose train.py --log", GRID / "run.log")
    assert (done.code, "internalize run -- " in done.err) == (3, True)


@given(st.integers(0, 3000), st.integers(1, 400))
def test_a_long_output_keeps_a_message_and_its_line_number(before, lines_at_a_time):
    lines = [b"step %d: loss 0.25\n" % n for n in range(3000)]
    lines.insert(before, message := b"omptarget error: Failed to load symbol grid_points\n")
    with pytest.MonkeyPatch.context() as patch:
        for name in ("_HEAD", "_TAIL", "_SMALL"):
            patch.setattr(transcript, name, 1000)
        kept = transcript.Transcript()
        for at in range(0, len(lines), lines_at_a_time):
            kept.add(b"".join(lines[at : at + lines_at_a_time]))
    text = kept.text()
    assert kept.real_line(text.splitlines(keepends=True).index(message) + 1) == before + 1
    assert len(text) < 20_000
