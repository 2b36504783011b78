"""The commands and their flags. Every default is None, so that a settings file can fill it."""

from __future__ import annotations

import argparse
import re
from typing import Any

from .. import __version__
from ..options import BUILD, GATE, RESOURCES, SELECTION, Option, declared
from ..report.render import FORMATS

_EXAMPLES = {
    "check": (
        "check build/",
        "check ./app",
        "check --link-command link.txt",
        "check *.o libdev.a --policy amdgpu-lto",
        "check kernels.bc --need-file api.txt",
    ),
    "symbols": ("symbols ocml.bc --policy generic --keep '__ocml_sin*'", "symbols grid.o --fate removed"),
    "why": ("why grid_points grid.o", "why 'ns::*' grid.o --format dot | dot -Tsvg > why.svg"),
    "compare": ("compare grid.o", "compare grid.o --policy amdgpu-lto --policy entry-points"),
    "apply": ("apply grid.o --policy host-aware -o out.bc", "apply grid.o --emit-keep-file keep.txt"),
    "images": ("images libfoo.so", "images ./app --arch gfx90a --extract out"),
    "diagnose": ("diagnose --log run.log ./app grid.o", "diagnose --log - ./app < run.log"),
    "diff": ("diff old/libfoo.so new/libfoo.so", "diff saved-report.json ./app"),
    "policies": ("policies",),
}
_SUMMARIES = {
    "check": "find the names that the host looks up and cannot resolve",
    "symbols": "list every symbol's fate, and the reason",
    "why": "tell the story of one symbol",
    "compare": "put policies side by side",
    "apply": "write the internalized module, or the public API list that serves the host",
    "images": "list or extract the device images",
    "diagnose": "go from a runtime log to the cause",
    "diff": "find what the host can resolve in one build and not in the next",
    "policies": "list the policies and predicates, plugins included",
}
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


def _epilog(*examples: str) -> str:
    return "examples:\n" + "".join(f"  internalize {example}\n" for example in examples) + "\n" + _EXIT_CODES


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="internalize",
        description="Find the GPU device symbols that the host looks up by name and the device image no longer has.",
        epilog=_epilog(*(_EXAMPLES[name][0] for name in ("check", "diagnose", "why", "compare"))),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"internalize {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _SUMMARIES.items():
        commands.add_parser(name, help=summary, add_help=False)
    return parser


def command_parser(name: str) -> argparse.ArgumentParser:
    """Separate from `build_parser`, because subparsers cannot mix inputs and flags."""
    parser = argparse.ArgumentParser(
        prog=f"internalize {name}",
        usage="%(prog)s [options] "
        + {
            "why": "SYMBOL INPUT...",
            "diff": "OLD NEW",
            "diagnose": "--log FILE INPUT...",
            "policies": "",
        }.get(name, "INPUT..."),
        description=_SUMMARIES[name][0].upper() + _SUMMARIES[name][1:] + ".",
        epilog=_epilog(*_EXAMPLES[name]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(command=name)
    _add_own(parser, name)
    groups = {title: parser.add_argument_group(title) for title in (BUILD, SELECTION, GATE, "output", RESOURCES)}
    _add_output(groups["output"], name)
    if name != "policies":
        _add_settings(groups[RESOURCES])
    for option in declared():
        if name in option.flag.commands:
            _add_option(groups[option.flag.group], option, name)
    return parser


COMMANDS = tuple(_SUMMARIES)


def _add_own(parser: argparse.ArgumentParser, name: str) -> None:
    add = parser.add_argument
    if name == "why":
        add("symbol", metavar="SYMBOL", help="a raw name, a demangled name or a glob")
    if name == "diff":
        add("old", metavar="OLD", help="a file, a directory, or a report saved with --format json")
        add("new", metavar="NEW", help="the same")
    elif name != "policies":
        add(
            "inputs",
            nargs="*" if name != "images" else "+",
            metavar="INPUT",
            help="IR, object, archive, library, executable or directory; - is stdin",
        )
    if name == "symbols":
        add("--name", action="append", metavar="GLOB", help="only symbols whose raw or demangled name matches")
        add(
            "--fate",
            action="append",
            choices=("preserved", "internalized", "local", "removed", "declared"),
            help="only symbols with this fate",
        )
    elif name == "apply":
        add(
            "-o",
            "--output",
            dest="module",
            metavar="OUT",
            help="the module to write: text if it ends in .ll, else bitcode",
        )
        add(
            "--emit-keep-file",
            metavar="FILE",
            help="write the smallest list for opt -internalize-public-api-file",
        )
        add("--emit-keep-module", metavar="FILE", help="write bitcode that keeps the host's names in the device link")
    elif name == "images":
        add("--extract", metavar="DIR", help="write each image into this folder")
    elif name == "diagnose":
        add("--log", required=True, metavar="FILE", help="the failing job's output; - is stdin")


def _add_option(group: Any, option: Option, command: str) -> None:
    flag = option.flag
    details: dict[str, Any] = {"dest": option.name, "help": flag.help}
    if flag.value == "switch":
        details["action"] = argparse.BooleanOptionalAction
    else:
        convert = {"number": int, "count": count, "size": size}.get(flag.value)
        details |= {"metavar": flag.metavar, "type": convert, "choices": flag.choices}
        details["action"] = "append" if option.is_list else "store"
    if (command, option.name) == ("compare", "policy"):
        details |= {"dest": "policies", "action": "append", "help": "repeat it; default: all that fit the target"}
    group.add_argument(*flag.spellings or [f"--{option.key}"], **details)


def _add_output(group: Any, name: str) -> None:
    add = group.add_argument
    add("--format", choices=FORMATS.get(name, ("text", "json")), help="default: text")
    if name != "apply":
        add("-o", "--output", metavar="FILE", help="write the report here")
    add("--all", action="store_true", help="do not cut long lists")
    add(
        "--color",
        choices=("auto", "always", "never"),
        default="auto",
        help="default: on a terminal, unless NO_COLOR is set",
    )


def _add_settings(group: Any) -> None:
    add = group.add_argument
    add("--config", metavar="FILE", help="read this settings file, and no other")
    add("--no-config", action="store_true", help="read no settings file")
    add(
        "--allow-plugins",
        action="store_true",
        help="let the settings file name plugins, which runs their code",
    )
