"""`runs-on`: a table of programs by GPUs."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.fork_lock import turn
from ..base.textio import PathLike
from ..options import Options
from ..resolution.table import Resolution
from ..results import Report
from ..rules.faults import Fault
from .command import DEFAULTS, Command
from .gate import gate


@turn()
def runs_on(inputs: Sequence[PathLike], options: Options = DEFAULTS) -> Report:
    """For each program and GPU, whether all, some or none of its names resolve."""
    return gate(COMMAND, _faults, inputs, options)


def _faults(resolution: Resolution) -> list[Fault]:
    """A program that resolves only in part on a GPU fails, even if nobody asked for that GPU."""
    partial = (column for column in resolution.columns if column.extent == "some")
    return [*resolution.faults, *(fault for column in partial for fault in column.faults if fault.is_error)]


COMMAND: Command = Command(
    "runs-on", lambda given, options: gate(COMMAND, _faults, given.inputs, options, given.overrides),
    ("./app", "./app --machine rocminfo.txt --runtime rocm-6.3", "dist/*.whl --format html -o gpus.html"),
    uses=("read", "model", "gate"), formats=("text", "json", "markdown", "html"), view="gpus",
    is_project_wide=True,
)  # fmt: skip
