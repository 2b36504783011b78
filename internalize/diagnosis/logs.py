"""Reads a job's log for its failures and its machine. It may be gigabytes long, so it is read as a stream."""

from __future__ import annotations

import html
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import BinaryIO, NamedTuple

from ..base.textio import PathLike, as_text, label, open_binary
from ..containers.packages.stream import opened
from ..errors import InputError
from ..gpus.listings import COLOUR, MachineListing, read_listing
from ..options import Options
from . import messages
from .clues import Clues, clues_around
from .messages import LoggedFailure
from .symptoms import Symptom

_PREFIXED_NAME = re.compile(r"(?:\s|\[[^\]]*\]|<std\w+>|[-\w.]*\d[-\w:.+/,]*[:|\s]|[:|])*+([A-Za-z_$.][\w$.]*)\s*")
_RANK = re.compile(r"\[\D{0,8}\d+(?:,\d+)?\]|^\s*\d+:(?!\d)")
_BINARY = (b"\x7fELF", b"BC\xc0\xde", b"PK\x03\x04")
_IN_JSON = r"""(?m)^(?=[ \t]*\{"|.*\\n["']).*$"""
_MARKUP = r"</[-\w]{1,40}>|\]\]>|&(?:quot|apos|lt|gt|amp|#\d{1,5}|#x[0-9a-fA-F]{1,4});"
_MODULE_FILE = r"""oduleLoad\([^"()]{0,80}"([^"]{1,1024})"|\bload (\S{1,1024}\.(?:hsaco|co|cubin|ptx)): """
_CHUNK, _SAMPLED, _DENSE = 1 << 20, 1 << 14, 20
_LONGEST_LINE = 1 << 16
_LINES_AHEAD = 8
_LISTED_WITHIN = 1 << 20
"""A job script runs rocminfo or nvidia-smi at its start or its end."""
MOST_FAILURES = 10_000
_MOST_CLUES = 5


class Log(NamedTuple):
    name: str
    failures: list[LoggedFailure]
    """Each distinct one, in the order of its first line."""
    read_listing: Callable[[], MachineListing]
    is_empty: bool
    clues: Clues
    mentions_rocm: bool

    @property
    def listing(self) -> MachineListing:
        """It is slow to find in a long log, and a healthy job never asks."""
        return self.read_listing()


def read_log(path: PathLike, options: Options) -> Log:
    with open_binary(path) as file:
        return log_in(file, label(path), options)


def log_in(file: BinaryIO, name: str, options: Options) -> Log:
    failures: dict[tuple[object, ...], LoggedFailure] = {}
    number, head, tail, clues = 1, "", "", dict[bool, Clues]()
    for text, end in _blocks(file, name, options):
        options.progress(f"reading {name}, line {number:,}")
        for failure, at in _failures(text, end, number):
            key = (failure.name,) if failure.name else (failure.symptom, failure.gpu, failure.file, failure.runtime)
            if key in failures:
                failures[key].repeat(failure)
            elif len(failures) < MOST_FAILURES:
                failures[key] = failure
            else:
                raise InputError(name, f"it names more than {MOST_FAILURES:,} symbols; pass a part of it")
            if len(failures) <= _MOST_CLUES and failures[key].repeats <= _MOST_CLUES:
                is_minor = failure.is_hint or failure.symptom is Symptom.GPU
                clues[is_minor] = clues.get(is_minor, Clues()) | clues_around(text, at, _end_of_line(text, at))
        number += text.count("\n", 0, end)
        room = min(_LISTED_WITHIN - len(head), end)
        head, tail = head + text[:room], (tail + text[room:end])[-_LISTED_WITHIN:]
    # A program that says which kernel it could not create has often printed the error just before.
    for earlier, failure in pairwise(failures.values()):
        if failure.symptom is Symptom.LAUNCH and not earlier.name and failure.line - earlier.line < _LINES_AHEAD:
            failure.symptom, failure.runtime = earlier.symptom, earlier.runtime
    listing = cache(lambda: read_listing((head + tail).replace("\r", "\n"), is_log=True))
    mentions_rocm = any(word in head or word in tail for word in ("ROCm", "HIP error", "hipError"))
    surest = clues.get(False) or clues.get(True) or Clues()
    return Log(name, list(failures.values()), listing, not head.strip(), surest, mentions_rocm)


def _failures(text: str, end: int, number: int) -> Iterator[tuple[LoggedFailure, int]]:
    """Each with the start of its line."""
    counted = 0
    if len(_lines_near_keywords(text[:_SAMPLED], _SAMPLED)) > _DENSE and messages.has_none(text):
        return
    for at in sorted(_lines_near_keywords(text, end)):
        number += text.count("\n", counted, at)
        counted, stop = at, _end_of_line(text, at)
        if not messages.may_have_one(window := text[at : _end_of_line(text, stop + 1, lines=3)]):
            continue
        found: dict[int, list[LoggedFailure]] = {}
        parts = {part.start(): part[0].strip() for part in re.finditer(r"[^\r]+", text[at:stop])}
        for message, match in messages.matches(window):
            if match.start() < stop - at:
                part = window.rfind("\r", 0, match.start()) + 1
                failure = message.failure(match, number, parts[part][:2000])
                if message.kind and not failure.name and window[match.end() : match.end() + 1] in "\r\n":
                    failure.name = _name_below(parts[part], text[at + match.end() : at + match.end() + _LONGEST_LINE])
                found.setdefault(part, []).append(failure)
        for part, line in parts.items():
            for failure in messages.of_one_line([*found.get(part, ()), *messages.by_number(line, number)]):
                if not failure.file and (file := re.search(_MODULE_FILE, line[:500])):
                    failure.file = file[1] or file[2]
                if failure.name and failure.name.endswith(".kd"):
                    failure = replace(failure, name=failure.name.removesuffix(".kd"), kind="kernel")
                yield failure, at


def _blocks(file: BinaryIO, name: str, options: Options) -> Iterator[tuple[str, int]]:
    """Text, and how much of it to search. The rest is look-ahead, and starts the next block."""
    with opened(io.BufferedReader(file), name) as plain:
        if plain.peek(8).startswith(_BINARY):
            raise InputError(name, "this is a binary file or an archive, not a log; pipe the text to --log -")
        if plain.peek(4).startswith(bytes(4)):  # A log that was truncated while the job wrote to it starts with a hole.
            while hole := len(ahead := plain.peek(1)) - len(ahead.lstrip(b"\0")):
                plain.read(hole)
        stream, text, size = as_text(plain), "", 0
        data = stream.read(_CHUNK) + stream.readline(_LONGEST_LINE)
        while data:
            if (size := size + len(data)) > options.limits.max_decompressed:
                raise InputError(name, "it holds more text than --max-decompressed allows")
            text += _plain(data)
            data = stream.read(_CHUNK) + stream.readline(_LONGEST_LINE)
            end = len(text)
            for _ in range(_LINES_AHEAD if data else 0):
                end = max(text.rfind("\n", 0, max(end - 1, 0)) + 1, len(text) - _LONGEST_LINE, 0)
            yield text, end
            text = text[end:]


def _plain(text: str) -> str:
    """Without what the terminal or the file's format added. A line break that was escaped becomes a carriage return."""
    text = text.replace("\0", "").replace("\xa0", " ")
    if any(mark in text for mark in ("\x1b", "033", "^[", "\\u001b", "#x1")):
        text = re.sub(COLOUR, "", text)
    if "\\" in text:
        text = re.sub(_IN_JSON, lambda line: re.sub(r'\\([nrt"/\\]|u00[2-7][0-9a-f])', _unescaped, line[0]), text)
    if "</" in text or "&" in text or "]]>" in text:
        text = re.sub(_MARKUP, lambda m: html.unescape(m[0]).replace("\n", "\r") if m[0][0] == "&" else "\r", text)
    return text


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1][1:], 16)) if match[1][0] == "u" else {"n": "\r", "r": "", "t": " "}.get(match[1], match[1])


def _end_of_line(text: str, start: int, lines: int = 1) -> int:
    stop = start - 1
    for _ in range(lines):
        if (stop := text.find("\n", stop + 1)) < 0:
            return len(text)
    return stop


def _lines_near_keywords(text: str, end: int) -> set[int]:
    """A wrapped message may start on the line before its keyword."""
    starts, lowered = set(), text.replace("\u0130", "?").lower()  # That letter alone would get longer.
    for keyword in messages.keywords():
        at = lowered.find(keyword)
        while at >= 0:
            line = text.rfind("\n", 0, at) + 1
            starts |= {line, text.rfind("\n", 0, max(line - 1, 0)) + 1}
            at = lowered.find(keyword, _end_of_line(text, at))
    return {at for at in starts if at < end}


def _name_below(line: str, following: str) -> str | None:
    """A name alone on one of the next lines, from the same rank if the lines say."""
    rank = _RANK.search(line[:200])
    for below in re.split(r"[\r\n]", following, maxsplit=_LINES_AHEAD)[1:_LINES_AHEAD]:
        other = _RANK.search(below)
        if (not rank or not other or rank[0] == other[0]) and below.strip():
            match = _PREFIXED_NAME.fullmatch(below.rstrip())
            return match[1] if match and match[1] not in ("Aborted", "Killed") else None
    return None
