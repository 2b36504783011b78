"""The entry point. Every way out of it is an exit code and a message, never a traceback."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from ..base import log
from ..commands import SUMMARIES, named
from ..commands.command import Command, Listing
from ..errors import InternalizeError, UsageError
from . import output, parser

USAGE, COULD_NOT_CHECK, INTERRUPTED = 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0] not in SUMMARIES:
        parser.build_parser().parse_args(words[:1])  # Prints help, the version or an error.
        return USAGE
    try:
        command = named(words[0])
        arguments = _parsed(command, words[1:])
        with output.verbosely() if arguments.verbose else nullcontext():
            return _run(command, arguments)
    except KeyboardInterrupt:
        return INTERRUPTED
    except InternalizeError as error:
        output.last_words(error)
        return USAGE if isinstance(error, UsageError) else COULD_NOT_CHECK
    except MemoryError:
        output.last_words("out of memory")
    except Exception as error:
        if os.environ.get("INTERNALIZE_TRACEBACK"):
            raise
        # Python's own exit status would be 1, which a gate reads as a finding.
        output.last_words(f"unexpected {type(error).__name__}: {error} (INTERNALIZE_TRACEBACK=1 shows where)")
    return COULD_NOT_CHECK


def _parsed(command: Command, words: list[str]) -> argparse.Namespace:
    words, job = _split_off_job(words) if command.starts_job else (words, [])
    words = _expanded(words)
    has_output = any(word.startswith(("-o", "--output", "--also-write")) for word in words)
    if has_output and not (job and output.rank()) and not {"-h", "--help"}.intersection(words):
        from . import old_report

        old_report.void(command, words)
    arguments = parser.command_parser(command).parse_intermixed_args(words)
    arguments.job, arguments.typed = job, {key for key, value in vars(arguments).items() if value is not None}
    if command.starts_job and not job:
        raise UsageError("name the job after two dashes, as in `internalize run -- python train.py`")
    return arguments


def _split_off_job(words: list[str]) -> tuple[list[str], list[str]]:
    if words and not words[0].startswith(("-", "@")):
        return [], words
    return (words[: words.index("--")], words[words.index("--") + 1 :]) if "--" in words else (words, [])


def _expanded(words: list[str]) -> list[str]:
    """Replaces each `@file` with the arguments in it. `@0` is also how an unnamed symbol is written."""
    expanded = []
    for word in words:
        if word.startswith("@") and os.path.exists(word[1:]) and not os.path.exists(word):
            from ..base.textio import read_words

            expanded += read_words(word[1:])
        else:
            expanded.append(word)
    return expanded


def _run(command: Command, arguments: argparse.Namespace) -> int:
    from ..inputs.shares import Override
    from . import settings
    from .arguments import options_of
    from .progress import Progress

    if empty := next((key for key in ("output", "config", "log") if getattr(arguments, key, None) == ""), None):
        raise UsageError(f"--{empty} has an empty value, as from a variable that is not set")
    overrides = settings.fill_in(command, arguments) if command.uses else []
    if arguments.format not in (None, *command.formats):
        raise UsageError(f"{arguments.config}: format must be one of {', '.join(command.formats)}")
    if command.is_project_wide and arguments.root and not (arguments.inputs or arguments.link_command):
        arguments.inputs = [arguments.root]
    if command.is_project_wide and not (arguments.inputs or arguments.link_command):
        raise UsageError("name the files to check, or list them as `inputs` in internalize.toml")
    with Progress(is_wanted=not (arguments.verbose or command.starts_job)) as progress, log.step("the whole run"):
        arguments.overrides = [
            Override(patterns, options_of(command, given, progress), arguments.inputs_are_settings)
            for patterns, given in overrides
        ]
        result = command.run(arguments, options_of(command, arguments, progress))
    if isinstance(result, Listing):
        output.show_listing(result, command.name, arguments)
        return 0
    if command.starts_job:
        output.show_after_job(result, arguments)
    else:
        output.show(result, arguments)
    return result.exit_code
