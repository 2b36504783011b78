"""What a command provides to the command line and to the output formats."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from ..options import Options, Use
from ..results import Report

DEFAULTS = Options()
GATE_FORMATS = ("text", "json", "sarif", "github", "junit", "markdown", "html")
View = Literal[
    "findings", "diagnoses", "changes", "written", "symbols", "images", "comparisons", "stories", "gpus", "test"
]


class Argument:
    """As argparse takes it. One with the flag of an option replaces that option. `is_read` allows `-` for it."""

    def __init__(self, *flags: str, is_read: bool = False, **details: Any) -> None:
        self.flags, self.is_read, self.details = flags, is_read, details


_INPUT = "IR, object, archive, library, executable or directory; - is stdin"
INPUTS = Argument("inputs", is_read=True, nargs="*", metavar="INPUT", help=_INPUT)


def policy_names(given: Sequence[str] | None) -> list[str]:
    """For a --policy that takes several."""
    return [name for text in given or () for name in text.split(",") if name]


class Listing(NamedTuple):
    """The result of a command that reads no input."""

    document: dict[str, Any]
    tables: Sequence[tuple[Sequence[str], Sequence[Sequence[str]]]]
    """For text: the titles and the rows of each."""
    fields: Sequence[tuple[str, str]] = ()
    """Labelled lines, before the tables."""


class Command(NamedTuple):
    name: str
    run: Callable[[Namespace, Options], Report | Listing]
    examples: Sequence[str]
    arguments: Sequence[Argument] = (INPUTS,)
    usage: str = "INPUT..."
    uses: Sequence[Use] = ("read", "model")
    formats: Sequence[str] = ("text", "json")
    view: View = "findings"
    """The part of its report that matters most."""
    is_project_wide: bool = False
    """It takes the settings file's `inputs` and overrides."""
    starts_job: bool = False
    """The words after `--` are a command, whose standard output is not ours to write to."""
