"""LLVM's GlobPattern, as the public API list uses it. fnmatch lacks its `\\` and `[^...]`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from .names import encode

_SPECIAL = re.compile(r"[*?\[\\]")
_TOKEN = re.compile(rb"\\(.)|\[(.[^\]]*)\]|(.)", re.S)


class GlobError(ValueError):
    pass


def escape(name: str) -> str:
    """A pattern for this name alone, but for line breaks, which a list file cannot hold."""
    return re.sub("[\r\n]", "?", _SPECIAL.sub(r"\\\g<0>", name))


def _bracket(members: bytes) -> bytes:
    negated = members[:1] in b"^!"
    members = members[negated:]
    allowed: set[int] = set()
    at = 0
    while at < len(members):
        low = high = members[at]
        if members[at + 1 : at + 2] == b"-" and at + 2 < len(members):
            at += 2
            high = members[at]
            if low > high:
                raise GlobError("a range is reversed")
        allowed.update(range(low, high + 1))
        at += 1
    chosen = [byte for byte in range(256) if (byte in allowed) != negated]
    return b"[" + b"".join(b"\\x%02x" % byte for byte in chosen) + b"]" if chosen else b"(?!)"


def _compile(pattern: str) -> re.Pattern[bytes]:
    segments = [b""]
    for token in _TOKEN.finditer(encode(pattern)):
        escaped, members, plain = token.groups()
        if plain == b"[":
            raise GlobError("a [ is not closed")
        if plain == b"\\":
            raise GlobError("it ends in a backslash")
        if plain == b"*":
            segments.append(b"")
        else:
            segments[-1] += _bracket(members) if members else b"." if plain == b"?" else re.escape(escaped or plain)
    first, *rest = segments
    # Each inner segment takes its first match and is never revisited, so many stars stay cheap.
    inner = b"".join(b"(?>.*?" + segment + b")" for segment in rest[:-1])
    return re.compile(first + inner + (b".*" + rest[-1] if rest else b""), re.S)


class GlobList:
    """Patterns that match whole names, byte by byte. An invalid one is skipped, as LLVM skips it."""

    def __init__(self, patterns: Iterable[str] = (), *, globs: bool = True) -> None:
        self.patterns = list(patterns)
        self.invalid: list[tuple[str, str]] = []
        self._exact: set[str] = set()
        self._globs: list[tuple[str, re.Pattern[bytes]]] = []
        for pattern in self.patterns:
            if not globs or not _SPECIAL.search(pattern):
                self._exact.add(pattern)
                continue
            try:
                self._globs.append((pattern, _compile(pattern)))
            except GlobError as error:
                self.invalid.append((pattern, str(error)))

    def __bool__(self) -> bool:
        return bool(self._exact or self._globs)

    def match(self, name: str) -> str | None:
        """The first pattern that matches."""
        if name in self._exact:
            return name
        raw = encode(name)
        for pattern, regex in self._globs:
            if regex.fullmatch(raw):
                return pattern
        return None
