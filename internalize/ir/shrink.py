"""Smaller versions of a module's text. Any may be invalid or behave differently, so the caller has to try each."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Set
from functools import partial

from ..model import USED_LISTS, Module, Symbol
from .syntax import NAME, STRING, end_of_group, end_of_type, globals_in, initializer, operands
from .writer import print_parts

_LOCAL = re.compile(rf"%{NAME}")
_RESULT = re.compile(rf"  (%{NAME}) = ")
_BODY = re.compile(r"(?m)^(define .*\{)\n((?:(?!\}$).*\n)*)\}$")
_CONTROL = re.compile(r"  (?:\S+ = phi|br|switch|indirectbr|unreachable|ret|\]|  )\b|    |  \]|\S")


def _without(pattern: str, replacement: str = "") -> Callable[[str], str]:
    """Strings are left alone."""
    return partial(re.compile(rf"(?m)({pattern})|{STRING}").sub, lambda match: replacement if match[1] else match[0])


def _straightened(text: str) -> str:
    """Each function as one block."""

    def straight(function: re.Match[str]) -> str:
        lines = function[2].splitlines()
        kept = [line for line in lines if line and not _CONTROL.match(line)]
        last = next((line for line in reversed(lines) if line.startswith("  ret ")), "  unreachable")
        return _with_zeros("\n".join((function[1], *kept, last, "}")), set(lines) - set(kept))

    return _BODY.sub(straight, text)


def _with_zeros(text: str, deleted: Set[str]) -> str:
    gone = {result[1] for line in deleted if (result := _RESULT.match(line))}
    return _LOCAL.sub(lambda value: "zeroinitializer" if value[0] in gone else value[0], text) if gone else text


def _with_plain_variables(initial: str, text: str) -> str:
    return re.sub(
        rf"(?m)^(@(?!llvm\.){NAME} = (?!extern\w*? (?:a|g|c))[^\n@]*?(?:global|constant)) {initial}$", r"\1 i32 0", text
    )


def _without_parameters(text: str) -> str:
    def bare(header: re.Match[str]) -> str:
        start = header.end(1) - header.start()
        return f"{header[1]}(){header[0][end_of_group(header[0], start) :]}"

    return re.sub(rf"(?m)^(define [^@\n]*@{NAME})\(.*", bare, text)


SIMPLIFICATIONS: tuple[Callable[[str], str], ...] = (
    _without(r"^!.*\n|,? ![-\w.]+ !\d+|^ +#dbg_.*\n"),
    _without(r",? ![-\w.]+ !\d+|^ +#dbg_.*\n"),
    _without(r"^attributes #.*\n| #\d+"),
    _without(r"^(?:source_filename|target datalayout|module asm) .*\n"),
    _without(r",? align \d+| (?:dso_local|(?:local_)?unnamed_addr|noundef|nonnull|noalias|nuw|nsw|inbounds)(?= |,|$)"),
    _without(r"(?<=^declare)(?: external| hidden| protected)+|(?<= = external) (?:hidden|protected)"),
    _without(rf"^\$.*\n|,? comdat(?:\(\${NAME}\))?(?![-\w$.])"),
    _without(rf", section (?!\"llvm.metadata){STRING}| externally_initialized"),
    _straightened,
    partial(_with_plain_variables, r"[^\n@]*"),
    partial(_with_plain_variables, ".*"),
    _without_parameters,
)
"""Each makes one kind of change everywhere."""


def only(module: Module, names: Set[str]) -> str:
    """The text of these definitions. Whatever else they refer to is only declared."""
    kept = [_of_list(s, names) if s.name in USED_LISTS else s for s in module.symbols.values() if s.name in names]
    symbols = [symbol for symbol in kept if symbol.refs or symbol.name not in USED_LISTS]
    # A declaration needs a name, and a linker would read `@1` as a symbol version.
    return re.sub(r'@"@(\d+)"', r"@unnamed.\1", print_parts(module.with_symbols(symbols))[0])


def _of_list(used: Symbol, names: Set[str]) -> Symbol:
    [code] = used.code
    elements = (
        [each for each in operands(initializer(code.text), 0) if names >= set(globals_in(each))] if used.refs else []
    )
    if not elements:
        return used._replace(refs=())
    array = f"[{len(elements)} x {elements[0][: end_of_type(elements[0], 0)]}] [{', '.join(elements)}]"
    return used._replace(code=(code._replace(text=f'{code.text.partition("[")[0]}{array}, section "llvm.metadata"'),))


def removable_lines(text: str) -> Iterator[int]:
    """The instructions that do not end a block, and the declarations, types and named metadata."""
    for number, line in enumerate(text.split("\n")):
        if re.match(r"  (?!br |ret |switch |unreachable| |\])|![a-z]|declare |%", line):
            yield number


def without_lines(text: str, numbers: Set[int]) -> str:
    """A deleted instruction's value becomes zero in its own function."""
    lines = text.split("\n")
    kept: list[str] = []
    start, deleted = 0, set[str]()
    for number, line in enumerate(lines):
        if number in numbers:
            deleted.add(line)
        else:
            kept.append(line)
        if line == "}":
            kept[start:] = _with_zeros("\n".join(kept[start:]), deleted).split("\n")
            start, deleted = len(kept), set()
    return "\n".join(kept)


def tidied(text: str) -> str:
    """Without what LLVM's printer adds."""
    added = (";", "source_filename ", "target datalayout ")
    lines = (line for line in text.split("\n") if line and not line.startswith(added))
    return "\n".join(re.sub(r"(?<=:) +; preds = .*", "", line) for line in lines) + "\n"
