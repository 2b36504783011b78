"""Version scripts, as lld applies them (lld/ELF/SymbolTable.cpp, scanVersionScript)."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..base.glob import GlobList
from ..base.names import demangle
from ..base.textio import read_text
from ..errors import InputError

_TOKEN = re.compile(r"""/\*.*?\*/|#[^\n]*|("[^"]*"|(?:global|local)\s*:(?!:)|[{};]|[^\s{};"]+)""", re.S)


class _Pattern(NamedTuple):
    rank: int
    """An exact name beats a glob, and a glob beats a lone `*`."""
    is_global: bool
    is_demangled: bool
    glob: GlobList


class VersionScript:
    def __init__(self, paths: list[str]) -> None:
        self.name = ", ".join(paths)
        patterns = [pattern for path in paths for pattern in _parse(path)]
        self._patterns = sorted(patterns, key=lambda pattern: (pattern.rank, not pattern.is_global))

    def makes_local(self, name: str) -> bool:
        for pattern in self._patterns:
            if pattern.glob.match(demangle(name) if pattern.is_demangled else name):
                return not pattern.is_global
        return False


def _parse(path: str) -> list[_Pattern]:
    patterns = []
    depth, is_global, language = 0, True, ""
    tokens = iter(filter(None, _TOKEN.findall(read_text(path))))
    for token in tokens:
        if token in "{}":
            depth += 1 if token == "{" else -1
            is_global = is_global or depth == 0
            language = language if token == "{" else ""
        elif token == "extern":
            language = next(tokens, "")
        elif token.endswith(":"):
            is_global = token.startswith("global")
        elif depth > 0 and token != ";":
            is_glob = not token.startswith('"') and bool(set(token) & set("*?["))
            rank = 2 if token == "*" else int(is_glob)
            patterns.append(_Pattern(rank, is_global, language == '"C++"', GlobList([token.strip('"')], globs=is_glob)))
    if depth:
        raise InputError(path, "not a version script: its braces do not match")
    return patterns
