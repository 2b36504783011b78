"""From parsed arguments to `Options`."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Callable

from ..base.textio import STDIN
from ..commands.command import Command
from ..errors import UsageError
from ..options import Limits, Options, declared

_SEPARATORS = {option.name: option.flag.separators for option in declared() if option.flag.separators}


def options_of(command: Command, arguments: argparse.Namespace, progress: Callable[[str], None]) -> Options:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    for key in given.keys() & _SEPARATORS:
        # A value with no item at all stays as it is, for Options to refuse.
        split = (
            [item for item in re.split(f"[{_SEPARATORS[key]}]", text) if item.strip()] or [text] for text in given[key]
        )
        given[key] = [item for items in split for item in items]
    keys = [argument.flags[0].lstrip("-") for argument in command.arguments if argument.is_read]
    keys += (option.name for option in declared() if option.flag.value == "path" and option.is_list)
    if (
        sum(given[key].count(STDIN) if isinstance(given.get(key), list) else given.get(key) == STDIN for key in keys)
        > 1
    ):
        raise UsageError("standard input can be read only once")
    plugins = (
        given.get("policy", ""),
        *(name for key in ("preserve", "policies", "index") for name in given.get(key, ())),
    )
    if any(":" in name for name in plugins):
        sys.path.append(os.getcwd())  # Last, so that a file here cannot stand in for an installed module.
    given.setdefault("jobs", len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
    limits = Limits(**{option.name: given[option.name] for option in declared(Limits) if option.name in given})
    chosen = {option.name: given[option.name] for option in declared(Options) if option.name in given}
    return Options(**chosen, limits=limits, progress=progress)
