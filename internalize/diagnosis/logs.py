"""Finds failed look-ups in a job log, which may be gigabytes long and is read as a stream."""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from ..base.textio import PathLike, as_text, label, open_binary
from ..errors import InputError
from . import messages
from .messages import Failure, Kind

_COLOUR = re.compile(r"(?:\x1b|\\033|\^\[|#033)\[[0-9;?]*[A-Za-z]")
_PREFIXED_NAME = re.compile(r"(?:\s|\[[^\]]*\]|<std\w+>|[-\w.]*\d[-\w:.+/,]*[:|\s]|[:|])*+([A-Za-z_$.][\w$.]*)\s*")
_RANK = re.compile(r"\[\D{0,8}\d+(?:,\d+)?\]|^\s*\d+:(?!\d)")
_BINARY = (b"\x7fELF", b"BC\xc0\xde", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"PK\x03\x04")
_CHUNK = 8 << 20
_LONGEST_LINE = 1 << 16
_LINES_AHEAD = 8
MOST_FAILURES = 10_000


def read_log(path: PathLike, progress: Callable[[str], None] = lambda _: None) -> list[Failure]:
    """Each distinct failure, in the order of its first line."""
    failures: dict[tuple[str | None, str], Failure] = {}
    for failure, key in _failures(path, progress):
        if key in failures:
            failures[key].repeat(failure)
        elif len(failures) < MOST_FAILURES:
            failures[key] = failure
        else:
            raise InputError(label(path), f"it names more than {MOST_FAILURES:,} different symbols; pass a part of it")
    return list(failures.values())


def _failures(path: PathLike, progress: Callable[[str], None]) -> Iterator[tuple[Failure, tuple[str | None, str]]]:
    number = 1
    for text, end in _blocks(path):
        progress(f"reading {label(path)}, line {number:,}")
        counted = 0
        for start in sorted(_lines_with_keywords(text, end)):
            number += text.count("\n", counted, start)
            counted = start
            stop = _end_of_line(text, start)
            line = text[start:stop].strip()
            named = list(_names(line, text, stop))
            nameless = None if named else messages.NAMELESS.search(line)
            if named or nameless:
                failure = messages.failure(number, line)
                yield from ((replace(failure, name=name, kind=kind), (name, "")) for name, kind in named)
                if nameless:
                    yield failure, (None, f"{nameless[0]} {failure.gpu} {failure.file}")
        number += text.count("\n", counted, end)


def _blocks(path: PathLike) -> Iterator[tuple[str, int]]:
    """Text, and how much of it to search. The rest is look-ahead, and starts the next block."""
    with open_binary(path) as file:
        buffered = io.BufferedReader(file)  # type: ignore[type-var]
        if buffered.peek(8).startswith(_BINARY):
            raise InputError(label(path), "this is a binary or compressed file, not a log; pipe the text to --log -")
        stream, text = as_text(buffered), ""
        data = stream.read(_CHUNK)
        while data:
            text += data.replace("\xa0", " ")  # As copied from a web page.
            data = stream.read(_CHUNK)
            text = _COLOUR.sub("", text) if "[" in text and any(s in text for s in ("\x1b", "033[", "^[")) else text
            end = len(text)
            for _ in range(_LINES_AHEAD if data else 0):
                end = max(text.rfind("\n", 0, end - 1) + 1, len(text) - _LONGEST_LINE, 0)
            yield text, end
            text = text[end:]


def _end_of_line(text: str, start: int) -> int:
    stop = text.find("\n", start)
    return len(text) if stop < 0 else stop


def _lines_with_keywords(text: str, end: int) -> set[int]:
    starts = set()
    for keyword in messages.KEYWORDS:
        at = text.find(keyword, 0, end)
        while at >= 0:
            starts.add(text.rfind("\n", 0, at) + 1)
            at = text.find(keyword, _end_of_line(text, at), end)
    return starts


def _names(line: str, text: str, stop: int) -> Iterator[tuple[str, Kind]]:
    below = None
    for pattern, kind in messages.NAMED:
        # Ranks that write at once can leave several messages on one line.
        for match in pattern.finditer(line):
            if not match[1].strip() and below is None:
                below = _name_below(line, text[stop : stop + _LONGEST_LINE]) or ""
            if name := match[1].strip() or below:
                yield name.removesuffix(".kd"), "kernel" if name.endswith(".kd") and kind == "any" else kind


def _name_below(line: str, following: str) -> str | None:
    """A name alone on one of the next lines, from the same rank if the lines say."""
    rank = _RANK.search(line)
    for below in following.split("\n", _LINES_AHEAD)[1:_LINES_AHEAD]:
        other = _RANK.search(below)
        if (not rank or not other or rank[0] == other[0]) and below.strip():
            match = _PREFIXED_NAME.fullmatch(below.rstrip())
            return match[1] if match else None
    return None
