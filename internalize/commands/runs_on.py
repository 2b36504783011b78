"""`runs-on`: a table of programs by GPUs."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.textio import PathLike
from ..base.turns import turn
from ..options import Options
from ..results import Report
from .command import DEFAULTS, Command
from .run import Run


@turn()
def runs_on(inputs: Sequence[PathLike], options: Options = DEFAULTS) -> Report:
    """For each program and GPU, whether all, some or none of its names resolve."""
    return Run(COMMAND, inputs, options).check()


COMMAND = Command(
    "runs-on", lambda given, options: runs_on(given.inputs, options),
    ("./app", "./app --machine rocminfo.txt --runtime rocm-6.3", "dist/*.whl --format html -o gpus.html"),
    uses=("read", "model", "gate"), formats=("text", "json", "markdown", "html"), view="gpus",
)  # fmt: skip
