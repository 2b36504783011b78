"""`check`: finds the names that the host cannot resolve."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

from ..base.fork_lock import turn
from ..base.textio import PathLike
from ..options import Options
from ..results import Report
from .command import DEFAULTS, GATE_FORMATS, Command
from .run import Run


@turn()
def check(inputs: Sequence[PathLike], options: Options = DEFAULTS, *, with_symbols: bool = False) -> Report:
    """Finds the names that the host looks up and cannot resolve. `with_symbols` adds every symbol's fate."""
    return Run(COMMAND, inputs, options).check(with_symbols=with_symbols)


def _run(given: Namespace, options: Options) -> Report:
    with_symbols = "html" in (given.format, *(format for format, _ in given.also_write))
    if not given.overrides:
        return check(given.inputs, options, with_symbols=with_symbols)
    from .by_path import check_by_path

    return check_by_path(COMMAND, given.inputs, options, given.overrides, with_symbols=with_symbols)


COMMAND = Command(
    "check", _run,
    (
        "build/",
        "./app",
        "--link-command link.txt",
        "*.o libdev.a --policy amdgpu-lto",
        "kernels.bc --need-file api.txt",
    ),
    uses=("read", "model", "gate", "accept"), formats=GATE_FORMATS, is_project_wide=True,
)  # fmt: skip
