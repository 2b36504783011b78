"""`runs-on`: a table of programs by GPUs."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

from ..base.fork_lock import turn
from ..base.textio import PathLike
from ..options import Options
from ..results import Report
from .command import DEFAULTS, Command
from .run import Run


@turn()
def runs_on(inputs: Sequence[PathLike], options: Options = DEFAULTS) -> Report:
    """For each program and GPU, whether all, some or none of its names resolve."""
    return Run(COMMAND, inputs, options).check()


def _run(given: Namespace, options: Options) -> Report:
    if not given.overrides:
        return runs_on(given.inputs, options)
    from .by_path import check_by_path

    return check_by_path(COMMAND, given.inputs, options, given.overrides, with_symbols=False)


COMMAND = Command(
    "runs-on", _run,
    ("./app", "./app --machine rocminfo.txt --runtime rocm-6.3", "dist/*.whl --format html -o gpus.html"),
    uses=("read", "model", "gate"), formats=("text", "json", "markdown", "html"), view="gpus",
    is_project_wide=True,
)  # fmt: skip
