"""Settings from internalize.toml or [tool.internalize]. Each key is a flag's name, and the flag wins."""

from __future__ import annotations

import argparse
import os
from typing import Any

from ..base import log
from ..base.names import did_you_mean
from ..base.textio import read_text
from ..commands.command import Command
from ..errors import InputError, UsageError
from ..inputs.shares import matches
from ..options import Flag, Option, Value, declared
from . import output
from .parser import size

_OPTIONS = {option.key: option for option in declared() if option.flag.is_setting}
_OPTIONS["format"] = Option("format", False, Flag("output", "", ""))
_PATHS = Option("paths", True, Flag("", "", "", "path"))
_FOR_THE_WHOLE_RUN = ("inputs", "override", "baseline", "strict", "omit-resolved", "format")
_NOT_INHERITED = ("need", "need_file", "link_command", "ignore")
_TYPES: dict[Value, type] = {"text": str, "path": str, "switch": bool, "number": int, "count": int, "size": int}
_NOUNS = {list: "a list of strings", str: "a string", bool: "true or false", int: "a whole number"}


def fill_in(command: Command, arguments: argparse.Namespace) -> list[tuple[list[str], argparse.Namespace]]:
    """Sets each option of this command that no flag has set. Returns each override's patterns and arguments."""
    found = _table(arguments.config) if arguments.config else None if arguments.no_config else _search()
    if arguments.config and not found:
        raise UsageError(f"{arguments.config} has no [tool.internalize] table")
    path, table = found or ("", {})
    arguments.config = path
    log.info(f"settings: {path or 'none'}")
    flags = dict(vars(arguments))
    overrides = [_override(path, item) for item in _tables(path, table.pop("override", []))]
    inputs = _checked(path, "inputs", table.pop("inputs", []), _PATHS)
    _apply(command, arguments, flags, {key: _checked(path, key, value) for key, value in table.items()})
    if not command.is_project_wide:
        if overrides and "gate" in command.uses:
            output.say(f"note: only check and runs-on apply the overrides in {path}")
        return []
    arguments.inputs_are_settings = not (arguments.inputs or flags["link_command"])
    if arguments.inputs_are_settings:
        # A pattern that matches nothing stays as it is, and is then reported as a file that cannot be read.
        arguments.inputs = [found for pattern in inputs for found in matches(pattern) or [pattern]]
    # The other paths' names and links say nothing about these, and the top-level --ignore holds for every path.
    unset = {key: None for key in _NOT_INHERITED if key in flags}
    each = []
    for patterns, values in overrides:
        overridden = argparse.Namespace(**vars(arguments) | unset)
        _apply(command, overridden, flags | unset, values)
        each.append((patterns, overridden))
    return each


def _apply(command: Command, arguments: argparse.Namespace, flags: dict[str, Any], values: dict[str, Any]) -> None:
    for key, value in values.items():
        name = key.replace("-", "_")
        # A format is meant for the gate. Most other commands could not write it.
        applies = key != "format" or command.name == "check"
        if applies and flags.get(name, False) is None:
            if not arguments.allow_plugins:
                _refuse_plugins(arguments.config, key, value)
            setattr(arguments, name, value)


def _tables(path: str, value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise UsageError(f"{path}: write each override as a table [[override]], with two brackets")
    return value


def _override(path: str, table: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
    if not table.get("paths"):
        raise UsageError(f"{path}: an override needs 'paths', the files or folders that it is for")
    if key := next((key for key in table if key in _FOR_THE_WHOLE_RUN), None):
        raise UsageError(f"{path}: '{key}' holds for the whole run, so it goes above the first override")
    patterns = _checked(path, "paths", table.pop("paths"), _PATHS)
    return patterns, {key: _checked(path, key, value) for key, value in table.items()}


def _search() -> tuple[str, dict[str, Any]] | None:
    """The nearest settings, from the working directory up to the top of its repository."""
    folder = os.getcwd()
    while True:
        for name in ("internalize.toml", "pyproject.toml"):
            path = os.path.relpath(os.path.join(folder, name))
            if os.path.isfile(path) and (found := _table(path)):
                return found
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)


def _table(path: str) -> tuple[str, dict[str, Any]] | None:
    shared = os.path.basename(path) == "pyproject.toml"
    try:
        text = read_text(path)
    except InputError as error:
        raise UsageError(str(error)) from None
    if shared and "internali" not in text.lower():
        return None  # Another project's file is not ours to judge.
    import tomllib

    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None
    tool = document.get("tool")
    table = tool.get("internalize") if isinstance(tool, dict) and (shared or len(document) == 1) else None
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"{path}: tool.internalize must be a table")
    if table is not None:
        return path, table
    if shared:
        _refuse_misspelled_table(path, document)
    return None if shared else (path, document)


def _refuse_misspelled_table(path: str, document: dict[str, Any]) -> None:
    scopes = [("", document), *((f"{key}.", document[key]) for key in document if key.lower() in ("tool", "tools"))]
    tables = ((prefix, key, value) for prefix, s in scopes if isinstance(s, dict) for key, value in s.items())
    for prefix, key, value in tables:
        if isinstance(value, dict) and key.lower() in ("internalize", "internalise", "internalizer"):
            raise UsageError(f"{path}: [{prefix}{key}] is not read; name the table [tool.internalize]")


def _checked(path: str, key: str, value: Any, option: Option | None = None) -> Any:
    if (option := _OPTIONS.get(key, option)) is None:
        raise UsageError(f"{path}: unknown key '{key}'{did_you_mean(key, [*_OPTIONS, 'inputs', 'override'])}")
    kind = list if option.is_list else _TYPES[option.flag.value]
    if kind is list and isinstance(value, str):
        value = [value]
    elif option.flag.value == "size" and isinstance(value, str):
        try:
            value = size(value)
        except argparse.ArgumentTypeError as error:
            raise UsageError(f"{path}: {key}: {error}") from None
    if not _has_type(value, kind):
        raise UsageError(f"{path}: '{key}' must be {_NOUNS[kind]}")
    if "" in (value if kind is list else [value]):
        raise UsageError(f"{path}: '{key}' has an empty value")
    if option.flag.value == "path":  # Relative to the settings file, so that any subdirectory gets the same answer.
        folder, items = os.path.dirname(path), value if kind is list else [value]
        paths = [item if (key, item) == ("machine", "here") else os.path.join(folder, item) for item in items]
        return paths if kind is list else paths[0]
    return value


def _has_type(value: object, kind: type) -> bool:
    if isinstance(value, list):
        return kind is list and all(isinstance(item, str) for item in value)
    return type(value) is kind and not (isinstance(value, int) and value < 0)


def _refuse_plugins(path: str, key: str, value: Any) -> None:
    """Checking a stranger's pull request must not run their code."""
    if not _OPTIONS[key].flag.plugin:
        return
    from ..policy.policies import DRIVER
    from ..policy.registry import POLICIES, PREDICATES, is_built_in

    known = {"policy": [*POLICIES.built_in], "predicate": [*PREDICATES.built_in]}.get(_OPTIONS[key].flag.plugin, [])
    known += [DRIVER] if key == "policy" else []
    for name in value if _OPTIONS[key].is_list else [value]:
        if name not in known and not (key == "policy" and is_built_in(name)):
            raise UsageError(
                f"{path}: {key} '{name}' is not built in{did_you_mean(name, known)}. Loading a plugin runs its "
                "code, so settings may name one only with --allow-plugins"
            )
