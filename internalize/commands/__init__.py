"""The commands. Each module in the list exports one as `COMMAND`, builds on `analysis.py`, and imports no other."""

from __future__ import annotations

import importlib

from .command import Command

SUMMARIES = {
    "check": "find the names that the host looks up and cannot resolve",
    "run": "start a job, and diagnose it from what it really loads",
    "runs-on": "show how many of each program's names resolve on each GPU",
    "symbols": "list every symbol's fate, and the reason",
    "why": "tell the story of one symbol",
    "compare": "put policies side by side",
    "reduce": "write the smallest lit test in which two policies differ on a symbol",
    "apply": "write the internalized module, or the public API list that serves the host",
    "images": "list or extract the device images",
    "diagnose": "go from a runtime log to the cause",
    "diff": "find what the host can resolve in one build and not in the next",
    "explain": "say what a rule means, and how to fix it",
    "policies": "list the policies and predicates, plugins included",
}


def named(name: str) -> Command:
    """Only the command that is asked for loads."""
    command: Command = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").COMMAND
    return command
