"""From parsed arguments to `Options`."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from ..base.textio import STDIN
from ..commands.command import Command
from ..errors import UsageError
from ..options import Limits, Options, declared

_SEPARATORS = {option.name: option.flag.separators for option in declared() if option.flag.separators}


def options_of(command: Command, arguments: argparse.Namespace, progress: Callable[[str], None]) -> Options:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    for key in given.keys() & _SEPARATORS:
        given[key] = [item for text in given[key] for item in _split(text, _SEPARATORS[key])]
    _refuse_stdin_twice(command, given)
    plugins = (name for key in ("policy", "preserve", "policies", "index") for name in _values(given, key))
    if any(":" in name for name in plugins):
        sys.path.append(os.getcwd())  # Last, so that a file here cannot stand in for an installed module.
    given.setdefault("jobs", len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
    limits = Limits(**{option.name: given[option.name] for option in declared(Limits) if option.name in given})
    chosen = {option.name: given[option.name] for option in declared(Options) if option.name in given}
    return Options(**chosen, limits=limits, progress=progress)


def _split(text: str, separators: str) -> list[str]:
    """A value with no item at all stays as it is, for `Options` to refuse."""
    return [item for item in re.split(f"[{separators}]", text) if item.strip()] or [text]


def _values(given: dict[str, Any], key: str) -> list[str]:
    value = given.get(key, [])
    return value if isinstance(value, list) else [value]


def _refuse_stdin_twice(command: Command, given: dict[str, Any]) -> None:
    keys = [argument.flags[0].lstrip("-") for argument in command.arguments if argument.is_read]
    keys += (option.name for option in declared() if option.flag.value == "path" and option.is_list)
    if sum(_values(given, key).count(STDIN) for key in keys) > 1:
        raise UsageError("standard input can be read only once")
