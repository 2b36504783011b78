"""Version scripts, as lld applies them (lld/ELF/SymbolTable.cpp, scanVersionScript)."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from ..base.glob import GlobList
from ..base.names import demangle
from ..base.textio import read_text
from ..errors import InputError

_TOKEN = re.compile(r"""/\*.*?\*/|#[^\n]*|("[^"]*"|(?:global|local)\s*:(?!:)|[{};]|[^\s{};"]+)""", re.S)


class _Pattern(NamedTuple):
    rank: int
    """An exact name beats a glob, and a glob beats a lone `*`."""
    node: int
    is_anonymous: bool
    is_global: bool
    is_demangled: bool
    glob: GlobList


def _precedence(pattern: _Pattern) -> tuple[int, int, bool]:
    """An exact name goes to the first node that has it, and a glob to the last. lld splits an anonymous node in two,
    of which the local one is first."""
    if pattern.rank == 0:
        return 0, pattern.node, pattern.is_global == pattern.is_anonymous
    return pattern.rank, -pattern.node, not pattern.is_global


class VersionScript:
    def __init__(self, paths: list[str]) -> None:
        self.name = ", ".join(paths)
        nodes = count()
        self._patterns = sorted((pattern for path in paths for pattern in _parse(path, nodes)), key=_precedence)

    def makes_local(self, name: str) -> bool | None:
        """None if no pattern matches."""
        for pattern in self._patterns:
            if pattern.glob.match(demangle(name) if pattern.is_demangled else name):
                return not pattern.is_global
        return None


def _parse(path: str, nodes: Iterator[int]) -> list[_Pattern]:
    patterns = []
    depth, is_global, language, node, name = 0, True, "", 0, ""
    tokens = iter(filter(None, _TOKEN.findall(read_text(path))))
    for token in tokens:
        if depth == 0 and token != "{":
            name = "" if token == ";" else token
        elif token in "{}":
            node = node if depth else next(nodes)
            depth += 1 if token == "{" else -1
            is_global = is_global or depth == 0
            language = language if token == "{" else ""
        elif token == "extern":
            language = next(tokens, "")
        elif token.endswith(":"):
            is_global = token.startswith("global")
        elif token != ";":
            text = token.strip('"')
            is_glob = not (language and token != text) and bool(set(text) & set("*?["))  # Quotes count only in extern.
            rank = 2 if text == "*" and is_glob else int(is_glob)
            patterns.append(
                _Pattern(rank, node, not name, is_global, language == '"C++"', GlobList([text], globs=is_glob))
            )
    if depth or name == "}":
        raise InputError(path, "not a version script: its braces do not match")
    return patterns
