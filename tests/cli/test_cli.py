"""The command as a process: terminals, pipes, signals and installation."""

import os
import pty
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import internalize
from internalize.commands import SUMMARIES as COMMANDS
from tests.support import samples
from tests.support.paths import COMMAND, GRID, GRID_FLAGGED, GRID_INPUTS, HIP, ROOT

SLOW_PLUGIN = "import time\ndef f(symbol, context):\n    open('started', 'w').close()\n    time.sleep({})\n"


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env={"TERM": "xterm", **environment}):
        os.close(theirs)
        output = b""
        try:
            while chunk := os.read(ours, 4096):
                output += chunk
        except OSError:  # How Linux says that the other end has closed.
            pass
    os.close(ours)
    return output.decode()


def test_colour_on_a_terminal_only(cli):
    assert "\x1b[1;31mfailed: " in on_a_terminal("check", *GRID_FLAGGED)
    assert not re.search(r"\x1b\[[\d;]*m", on_a_terminal("check", *GRID_FLAGGED, NO_COLOR="1"))
    assert "\x1b" not in cli.text("check", *GRID_FLAGGED).out


def test_progress_on_a_terminal_for_long_work(cli):
    Path("slow.py").write_text(SLOW_PLUGIN.format(1.6))
    arguments = ["check", samples.device("a.ll", samples.KERNEL), "--policy=generic", "--preserve=slow:f"]
    assert " s] image 1 of 1: a.ll" in on_a_terminal(*arguments)
    assert subprocess.run([*COMMAND, *arguments], capture_output=True).stderr == b""


def test_a_long_list_is_cut_with_a_count(cli):
    samples.device("a.ll", samples.variables(f"v{n}" for n in range(60)))
    assert "... and 10 more symbols; --all shows them" in cli.text("symbols a.ll").out
    assert cli.text("symbols a.ll --all").out.count(" variable ") == 60


def test_a_closed_pipe_is_quiet_and_keeps_the_verdict():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "check", *GRID_FLAGGED], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)])
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a worker with its parent")
def test_an_interrupt_is_quiet_and_leaves_no_worker(cli, number, code):
    Path("slow.py").write_text(SLOW_PLUGIN.format(300))
    arguments = ["check", ROOT / "fixtures/hip-basic/rdc-main.22.old.o", "--policy=generic", "--preserve=slow:f", "-j2"]
    alive, held = os.pipe()  # Every process of the run inherits one end, so it closes when the last has gone.
    process = subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, pass_fds=[held])
    os.close(held)
    while not Path("started").exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(number)
    assert (process.communicate(timeout=100)[1], process.returncode) == (b"", code)
    assert os.read(alive, 1) == b""
    os.close(alive)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_has_examples(cli, command):
    run = cli.text(f"{command} --help")
    assert run.code == 0
    assert f"examples:\n  internalize {command}" in run.out


def test_version_and_no_command(cli):
    assert cli.text("--version").out == f"internalize {internalize.__version__}\n"
    assert cli.text("").code == cli.text("chekc").code == 2


@pytest.mark.parametrize(
    ("arguments", "heavy"),
    [(["--help"], set()), (["check", GRID / "app-flag"], set()), (["check", *GRID_INPUTS], {"llvmlite"})],
)
def test_heavy_libraries_load_only_when_needed(arguments, heavy):
    log = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in log.stderr.splitlines()}
    assert imported & {"llvmlite", "networkx", "capstone", "elftools"} == heavy


def test_arguments_in_a_file(cli):
    Path("args").write_text(f"# the gate\r\n'{HIP / 'app'}'\r\n--need 'step(int *)'\r\n", encoding="utf-16")
    assert (cli("check @args").code, cli("check @args --need absent").code, cli("check @absent").code) == (0, 1, 3)


@pytest.mark.parametrize("name", ["fill<float>(float*, float)", "void fill<float>(float *,float)", "x() [_Z4stepPi]"])
def test_a_need_may_be_demangled(cli, name):
    assert cli("check", HIP / "app", "--need", name).code == 0
