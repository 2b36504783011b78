"""The commands and their flags. Every default is None, so that a settings file can fill it."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from .. import __version__
from ..commands import SUMMARIES
from ..commands.command import Argument, Command
from ..options import BUILD, GATE, RESOURCES, SELECTION, Option, declared

_EXAMPLES = ("check build/", "diagnose --log run.log ./app grid.o", "why grid_points grid.o", "compare grid.o")
_EXIT_CODES = "exit status: 0 clean, 1 findings, 2 usage error, 3 could not check"


def size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,99}) ?([KMGT]?)(?:i?B)?", text.strip(), re.I)
    if not match:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 4096, 512M or 8G")
    return int(match[1]) << 10 * " KMGT".index(match[2].upper() or " ")


def count(text: str) -> int:
    if not re.fullmatch(r"\d+", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    if len(text.lstrip("0")) > 9:
        raise argparse.ArgumentTypeError(f"{text} is too large; it takes at most 999,999,999")
    return int(text)


def _format_and_file(formats: Sequence[str], text: str) -> tuple[str, str]:
    format, _, path = text.partition("=")
    if format not in formats or not path:
        raise argparse.ArgumentTypeError(f"'{text}' is not FORMAT=FILE, with one of {', '.join(formats)}")
    return format, path


def _epilog(*examples: str) -> str:
    return "examples:\n" + "".join(f"  internalize {example}\n" for example in examples) + "\n" + _EXIT_CODES


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="internalize",
        description="Find the GPU device symbols that the host looks up by name and the device image no longer has.",
        epilog=_epilog(*_EXAMPLES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"internalize {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in SUMMARIES.items():
        commands.add_parser(name, help=summary, add_help=False)
    return parser


def command_parser(command: Command) -> argparse.ArgumentParser:
    """Separate from `build_parser`, because subparsers cannot mix inputs and flags."""
    summary = SUMMARIES[command.name]
    parser = argparse.ArgumentParser(
        prog=f"internalize {command.name}",
        usage=f"%(prog)s [options] {command.usage}",
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=_epilog(*(f"{command.name} {example}".strip() for example in command.examples)),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    options = [option for option in declared() if option.flag.use in command.uses]
    specific = {argument.flags[0]: argument for argument in command.arguments}
    groups = {title: parser.add_argument_group(title) for title in (BUILD, SELECTION, GATE, "output", RESOURCES)}
    _add_output(groups["output"], command, has_output="-o" not in specific)
    if command.uses:
        _add_settings(groups[RESOURCES])
    for option in options:
        _add_option(groups[option.flag.group], option, specific.pop(f"--{option.key}", None))
    for argument in specific.values():
        parser.add_argument(*argument.flags, **argument.details)
    return parser


def _add_option(group: Any, option: Option, replacement: Argument | None) -> None:
    flag = option.flag
    details: dict[str, Any] = {"dest": option.name, "help": flag.help}
    if flag.value == "switch":
        details["action"] = argparse.BooleanOptionalAction
    else:
        convert = {"number": int, "count": count, "size": size}.get(flag.value)
        details |= {"metavar": flag.metavar, "type": convert, "choices": flag.choices}
        details["action"] = "append" if option.is_list else "store"
    group.add_argument(*flag.spellings or [f"--{option.key}"], **details | (replacement.details if replacement else {}))


def _add_output(group: Any, command: Command, *, has_output: bool) -> None:
    add = group.add_argument
    add("--format", choices=command.formats, help="default: text")
    if has_output:
        add("-o", "--output", metavar="FILE", help="write the report here")
    if "gate" in command.uses:
        kind = partial(_format_and_file, command.formats)
        add(
            "--also-write",
            metavar="FORMAT=FILE",
            type=kind,
            action="append",
            default=[],
            help="one more copy of the report",
        )
    add(
        "-v",
        "--verbose",
        action="store_true",
        help="log what is opened, assumed and skipped, and the time of each step",
    )
    add("--all", action="store_true", help="do not cut long lists")
    colours = ("auto", "always", "never")
    add("--color", choices=colours, default="auto", help="default: on a terminal, unless NO_COLOR is set")


def _add_settings(group: Any) -> None:
    add = group.add_argument
    add("--config", metavar="FILE", help="read this settings file, and no other")
    add("--no-config", action="store_true", help="read no settings file")
    add("--allow-plugins", action="store_true", help="let the settings file name plugins, which runs their code")
