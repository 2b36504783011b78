"""`check`: finds the names that the host cannot resolve."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from operator import attrgetter

from ..base.fork_lock import turn
from ..base.textio import PathLike
from ..options import Options
from ..results import Report
from .command import DEFAULTS, GATE_FORMATS, Command
from .gate import gate

_EVERY_FAULT = attrgetter("faults")


@turn()
def check(inputs: Sequence[PathLike], options: Options = DEFAULTS, *, with_symbols: bool = False) -> Report:
    """Finds the names that the host looks up and cannot resolve. `with_symbols` adds every symbol's fate."""
    return gate(COMMAND, _EVERY_FAULT, inputs, options, with_symbols=with_symbols)


def _run(given: Namespace, options: Options) -> Report:
    with_symbols = "html" in (given.format, *(format for format, _ in given.also_write))
    return gate(COMMAND, _EVERY_FAULT, given.inputs, options, given.overrides, with_symbols=with_symbols)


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
