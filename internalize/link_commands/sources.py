"""Where link commands come from: --link-command, and the files that CMake and Meson write."""

from __future__ import annotations

import os
import re
from collections import ChainMap
from collections.abc import Iterator, Mapping

from ..base.textio import PathLike, label, read_text
from ..errors import InputError
from .command import LinkCommand
from .parse import parse
from .shell import invocations

_LINK_TXT = re.compile(r"(.*?)CMakeFiles/[^/]+\.dir/link\.txt")
_LINK_RULE = re.compile(r"\w+_(?:EXECUTABLE|SHARED_LIBRARY|MODULE_LIBRARY)_LINKER\w*|(?!STATIC)\w+?_LINKER(?:_RSP)?\Z")
_NINJA_FILE = re.compile(r"build(?:-\w+)?\.ninja")
_NINJA_VARIABLE = re.compile(r"\$(?:([ :$])|\{([\w.-]+)\}|([\w-]+))")
_NINJA_BUILD = re.compile(r"build (?P<out>(?:\$.|[^:$\s])*)(?:\$.|[^:$])*: (?P<rule>\S+)(?P<in>(?:\$.|[^|$])*)")


def named(path: PathLike) -> list[LinkCommand]:
    """The commands in a file given with --link-command. Its paths are relative to here, or else to the file."""
    name, text = label(path), read_text(path)
    if _NINJA_FILE.fullmatch(os.path.basename(name)):
        return list(_ninja(name))
    in_cmake = _LINK_TXT.fullmatch(name)
    tries = [
        _read(text, folder, name)
        for folder in dict.fromkeys([in_cmake[1]] if in_cmake else ["", os.path.dirname(name)])
    ]
    commands = min(tries, key=lambda commands: sum(len(command.missing) for command in commands))
    if not commands:
        raise InputError(name, "it holds no link command of clang, hipcc, icpx or ld.lld")
    return commands


def in_build_folder(path: str) -> list[LinkCommand]:
    """The commands in a file that a search met, if it is one of CMake's or Meson's."""
    if in_cmake := _LINK_TXT.fullmatch(path):
        commands = _read(read_text(path), in_cmake[1], path)
    else:
        commands = list(_ninja(path)) if _NINJA_FILE.fullmatch(os.path.basename(path)) else []
    return [command._replace(was_found=True) for command in commands]


def _read(text: str, folder: str, origin: str) -> list[LinkCommand]:
    return [command for invocation in invocations(text, folder, origin) if (command := parse(invocation, origin))]


def _ninja(path: str) -> Iterator[LinkCommand]:
    """Only as much of Ninja's language as CMake and Meson write for a link."""
    folder = os.path.dirname(path)
    top: dict[str, str] = {}
    blocks = list(_blocks(path, folder, top, set()))
    rules = {head.split()[1]: values for head, values in blocks if head.startswith("rule ")}
    for head, values in blocks:
        build = _NINJA_BUILD.match(head)
        if build and _LINK_RULE.match(build["rule"]) and build["rule"] in rules:
            inputs = " ".join(f'"{word}"' for word in re.findall(r"(?:\$.|[^\s$])+", build["in"]))
            scope = ChainMap(
                {"in": inputs, "in_newline": inputs, "out": f'"{build["out"]}"'}, values, rules[build["rule"]], top
            )
            # Ninja deletes a response file after the link, so its contents go in its place.
            command = re.sub(r"@\$(?:RSP_FILE|rspfile|out\.rsp)\b", "$rspfile_content", scope.get("command", ""))
            yield from _read(_expanded(command, scope), folder, path)


def _blocks(path: str, folder: str, top: dict[str, str], seen: set[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each statement's first line and its variables. The file's own variables go into `top`."""
    seen.add(path)
    for block in re.split(r"\n(?![ \t])", re.sub(r"\$\n *", "", read_text(path))):
        head, *lines = block.split("\n")
        if head.startswith(("include ", "subninja ")):
            included = os.path.join(folder, _expanded(head.split(" ", 1)[1], top))
            if included not in seen:
                yield from _blocks(included, folder, top, seen)
        elif head.startswith(("rule ", "build ")):
            yield head, {name.strip(): value.strip() for name, _, value in (line.partition("=") for line in lines)}
        elif "=" in head and not head.startswith("#"):
            top[head.partition("=")[0].strip()] = head.partition("=")[2].strip()


def _expanded(text: str, scope: Mapping[str, str], depth: int = 3) -> str:
    def value(match: re.Match[str]) -> str:
        return match[1] or (_expanded(scope.get(match[2] or match[3], ""), scope, depth - 1) if depth else "")

    return _NINJA_VARIABLE.sub(value, text)
