"""Time and memory of commands, their workers included."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    """The peak resident size of the largest process."""
    output: str
    status: int


def measure(folder, *commands):
    """Runs the commands one after another. A callable is asked for its command when its turn comes."""
    cpu = wall = peak = 0.0
    with tempfile.TemporaryFile("w+", errors="replace") as output, tempfile.NamedTemporaryFile("r") as memory:
        # A child's own peak starts at its parent's size, so a tiny parent has to measure it.
        gnu_time = ["/usr/bin/time", "--quiet", "--format=%M", f"--output={memory.name}"]
        for command in commands:
            command = command() if callable(command) else command
            output.seek(0)
            output.truncate()
            start = time.perf_counter()
            process = subprocess.Popen([*gnu_time, *command], cwd=folder, stdout=output, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            wall += time.perf_counter() - start
            process.returncode = os.waitstatus_to_exitcode(status)
            cpu += usage.ru_utime + usage.ru_stime
            peak = max(peak, int(Path(memory.name).read_text()) / 1024)
        output.seek(0)
        return Cost(cpu, wall, peak, output.read(), process.returncode)


def best(costs):
    """The least of each figure: a busy machine only ever adds."""
    return costs[0]._replace(cpu=min(c.cpu for c in costs), wall=min(c.wall for c in costs))


def total(costs):
    cpu, wall = sum(cost.cpu for cost in costs), sum(cost.wall for cost in costs)
    return costs[0]._replace(cpu=cpu, wall=wall, megabytes=max(cost.megabytes for cost in costs))
