"""Makes sure that an earlier run's report at -o does not pass for this run's."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Sequence

from ..base.textio import stream_of, write_atomically
from ..commands.command import Command
from ..errors import InternalizeError
from ..report.render import format_of, render
from ..results import Problem, Report


def void(command: Command, words: Sequence[str]) -> None:
    """Works from the bare words, because the run may fail before they are parsed."""
    for at, word in enumerate(words):
        if "gate" in command.uses and (
            match := re.fullmatch(r"(?s)(?:-o=?|--(?:output|also-write)(?:=|\Z))(.*)", word)
        ):
            path, rest = (match[1], words[at + 1 :]) if match[1] else ("".join(words[at + 1 : at + 2]), words[at + 2 :])
            path = path.partition("=")[2] if word.startswith("--also-write") else path
            with contextlib.suppress(OSError, ValueError, InternalizeError):
                _void(command, path, (*words[:at], *rest))


def _void(command: Command, path: str, others: Sequence[str]) -> None:
    """Only a file that is known to be a report may be replaced this early, since -o could name an input by mistake."""
    named = (name for word in others for name in (word, word.partition("=")[2]) if os.path.isfile(name))
    if not os.path.isfile(path) or stream_of(path) is not None or any(os.path.samefile(path, name) for name in named):
        return
    with open(path, errors="replace") as file:
        format = format_of(file.read(512))
    if format:
        problem = Problem("", "the last run did not finish; its standard error says why")
        write_atomically(path, render(Report(command=command.name, problems=(problem,)), format).encode())
