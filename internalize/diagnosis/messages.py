"""What a line of a log says, by the rows of messages.txt."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Literal

from ..base.tables import read_table
from .symptoms import Runtime, Symptom

Kind = Literal["kernel", "variable", "any", "reference"]
_KINDS: dict[str, Kind] = {
    "kernel": "kernel", "variable": "variable", "entry": "variable", "name": "any", "reference": "reference",
    "signature": "reference",
}  # fmt: skip
_SLOT = r"\{(\+|\w+):([^}]*)\}"
# Every repeat has a bound, so that a long line takes linear time.
_WORD = r"[\w$.@]{1,8192}+"
_PATTERNS = {
    "+": r"[^\r]{0,200}?",
    "size": r"(\d{1,20})",
    "file": r"(\S{1,1024})",
    "signature": r"([^\r\n]{0,8192})",
    "entry": rf"(__omp_offloading_{_WORD})",
    "gpu": r"(?:[-\w]{1,24}--)?(gfx[0-9a-f]{3,4}(?::(?:xnack|sramecc)[-+])*|sm_\d{2,3}|\d{1,2}\.\d|\d{3,4})",
}
_CUES = {
    "hip": r"(?<![a-z])(?:hip|rocm|miopen|rocblas)",
    "cuda": r"(?<![a-z])(?:cuda|nvidia|curesult|(?-i:cu[A-Z]))",
    "hsa": r"(?<![a-z])hsa",
    "Level Zero": r"\b(?:(?-i:ze[A-Z_])|level.zero)",
    "Unified Runtime": r"\b(?:(?-i:ur[A-Z_])|native api|backend failed)",
    "OpenCL": r"\b(?:(?-i:cl[A-Z_])|opencl|native api)",
}
"""What shows that a bare number, or a text that two runtimes share, is this one's."""
_ONLY_CUDAS = r"cudaError[A-Z]|CUDA_ERROR_|(?<![a-z])cu[A-Z]|(?i:nvidia)"
_BEFORE_NUMBER = ("error", "status", "code", "return", "ret=", "result", "failed", "():")
_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_BEFORE_CODE = ("code", "status", "error(?:_t)?", "ret(?:urns|urned)?", "result", "failed(?: with(?: hsa)?)?", r"\(\)")
_GAP = "[ :=(#]{1,4}"
_NUMBER = re.compile(
    rf"(?:(?<![a-z])(?<!exit )(?:{'|'.join(_BEFORE_CODE[:2])})|{'|'.join(_BEFORE_CODE[2:])}){_GAP}"
    r"(0x[0-9a-f]{1,8}|-?\d{1,10})(?![\w/%]|[.:]\d)",
    re.I,
)


@dataclass
class LoggedFailure:
    name: str | None
    kind: Kind
    line: int
    text: str
    """The runtime's own words. The rest of the line may hold a user's secrets, so it is not kept."""
    symptom: Symptom
    runtime: Runtime | None = None
    """If the line shows which printed it."""
    is_hint: bool = False
    """Runs that succeed print it too."""
    gpu: str = ""
    file: str = ""
    sizes: tuple[int, ...] = ()
    """The variable's size on the device and on the host."""
    rest: tuple[str, ...] = ()
    """The words that start the next lines. They are the name's end if the line was wrapped."""
    repeats: int = 1
    is_via_hip: bool = False
    """HIP passed on a message of the HSA loader."""
    may_be_hips: bool = False
    """Only the program's own words make it CUDA's, and HIP builds of many programs print those too."""

    def repeat(self, other: LoggedFailure) -> None:
        """Several layers of a runtime report one failure, and each knows another part of it."""
        self.repeats += 1
        if self.symptom in (Symptom.NOT_FOUND, Symptom.LAUNCH) and other.symptom is not Symptom.LAUNCH:
            self.symptom = other.symptom
        self.sizes, self.runtime = self.sizes or other.sizes, self.runtime or other.runtime
        self.is_hint &= other.is_hint


def _quoted(match: re.Match[str]) -> str:
    return " ".join(match[0].replace("\n", "").split())[:500]


def _literal(text: str) -> str:
    """A terminal may have broken the line anywhere."""
    return r"\s{1,80}+".join(r"\n?".join(map(re.escape, word)) for word in text.split(" "))


class Message:
    """One row of the table."""

    def __init__(self, row: dict[str, str]) -> None:
        runtime, _, self.layer = row["from"].partition(" ")
        self.runtime = None if runtime == "any" else Runtime(runtime)
        self.symptom, self.is_hint = Symptom.named(row["symptom"].rstrip("?")), row["symptom"].endswith("?")
        number, *self.names = row["code"].split() or [""]
        self.number = int(number) if number else None
        self.template, self.source = row["message"], row["source"]
        self.example = re.sub(_SLOT, r"\2", self.template)
        self.roles = [role for role, _ in re.findall(_SLOT, self.template) if role != "+"]
        self.kind = next((_KINDS[role] for role in self.roles if role in _KINDS), None)
        # For each way to write it, the words that it always has.
        forms = (re.sub(_SLOT, " ", self.template), *self.names)
        self.words = [words for form in forms if (words := set(re.sub(r"\d", "", form.lower()).split()))]

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        *pieces, end = re.split(_SLOT, self.template)
        text = ""
        for count, (before, role) in enumerate(zip(pieces[::3], pieces[1::3], strict=True), 1):
            if not end and len(pieces) == 3 * count and role in _KINDS and role != "entry":
                # A name at the end may be cut off, or on the next line.
                end_of_word = r"\b:?" if before.rstrip()[-1].isalpha() else ""
                text += _literal(before.rstrip()) + end_of_word + """[ '"`]{0,9}"""
                text += _PATTERNS.get(role, f"({_WORD}|)")
            else:
                text += _literal(before) + _PATTERNS.get(role, r"((?:[\w$.@]|\n(?=\w)){1,2048}?)")
        forms = [text + _literal(end)] if self.template else []
        return re.compile("|".join((*forms, *(rf"{_literal(name)}(?![a-z]|_[a-z])" for name in self.names))), re.I)

    def failure(self, match: re.Match[str], number: int, line: str) -> LoggedFailure:
        found = LoggedFailure(
            None, self.kind or "any", number, _quoted(match), self.symptom, self.runtime, self.is_hint
        )
        found.is_via_hip = "AMD HSA Code Object" in line
        for role, text in zip(self.roles, match.groups(""), strict=True):
            if role in _KINDS:
                found.name = text.replace("\n", "").strip().rstrip(".") or None
            elif role == "gpu":
                sm = text.replace(".", "") if "." in text else text[:-1]
                found.gpu = f"sm_{sm}" if text[0].isdigit() else text.lower()
            elif role == "size":
                found.sizes += (int(text),)
            else:
                found.file = text
        if self.kind and (rest := re.compile(rf"(?:\n{_WORD})+").match(match.string, match.end())):
            found.rest = tuple(rest[0].split())
        if self.template in _shared_texts() and match[0].lower() not in map(str.lower, self.names):
            found.runtime = next((r for r in (Runtime.HIP, Runtime.CUDA) if re.search(_CUES[r], line, re.I)), None)
            found.may_be_hips = found.runtime is Runtime.CUDA and not re.search(_ONLY_CUDAS, line)
        return found


@cache
def messages() -> list[Message]:
    return list(map(Message, read_table(__file__, "messages.txt")))


@cache
def _shared_texts() -> set[str]:
    return {text for text, count in Counter(message.template for message in messages()).items() if text and count > 1}


@cache
def keywords() -> list[str]:
    """A few words, of which every message has one. A substring search is far faster than the patterns."""
    chosen, left = list(_BEFORE_NUMBER), [" ".join(words) for message in messages() for words in message.words]
    while left := [words for words in left if not any(word in words for word in chosen)]:
        options = sorted(set(re.findall(r"[a-z]{5,}", " ".join(left))))
        chosen.append(max(options, key=lambda w: (sum(w in each for each in left), len(w))))
    return chosen


@cache
def _by_longest_word() -> dict[str, list[tuple[int, set[str]]]]:
    found: dict[str, list[tuple[int, set[str]]]] = {}
    for at, message in enumerate(messages()):
        for words in message.words:
            found.setdefault(max(sorted(words), key=len), []).append((at, words))
    return found


@lru_cache(maxsize=1 << 12)
def _candidates(letters: bytes) -> tuple[list[int], bool]:
    """The rows whose words are all in a text, and whether it names a runtime."""
    flat = letters.decode().lower()
    rows = (row for longest, rows in _by_longest_word().items() if longest in flat for row in rows)
    has_cue = any(re.search(cue, letters.decode(), re.I) for cue in _CUES.values())
    return sorted({at for at, words in rows if all(word in flat for word in words)}), has_cue


def _letters(text: str) -> bytes:
    """Most lines of a long log differ only in their numbers."""
    return text.encode("ascii", "replace").translate(None, b"0123456789")


def may_have_one(text: str) -> bool:
    return any(_candidates(_letters(text).replace(b"\n", b""))) or _candidates(_letters(text))[1]


def has_none(text: str) -> bool:
    """For a long text in which the keywords are everywhere. It searches the whole, and not each line."""
    has = cache(b" ".join(set(_letters(text).replace(b"\n", b"").lower().split())).decode().__contains__)
    if any(has(longest) and all(map(has, words)) for longest, rows in _by_longest_word().items() for _, words in rows):
        return False
    lines = set(text.encode("ascii", "replace").translate(_TO_ZERO).split(b"\n"))
    lowered = b"\n".join(lines).lower().decode()
    if not any(re.search(rf"{word}{_GAP}-?0", lowered) for word in _BEFORE_CODE):
        return True
    return not any(_NUMBER.search(line.decode()) and _candidates(line.translate(None, b"0"))[1] for line in lines)


def matches(text: str) -> Iterator[tuple[Message, re.Match[str]]]:
    """In the table's order. Of two that overlap and both have a name, only the first."""
    taken = set[int]()
    for at in _candidates(_letters(text).replace(b"\n", b""))[0]:
        for match in (message := messages()[at]).pattern.finditer(text):
            if not message.kind or taken.isdisjoint(range(*match.span())):
                taken.update(range(*match.span()) if message.kind else ())
                yield message, match


def by_number(line: str, number: int) -> Iterator[LoggedFailure]:
    for match in _NUMBER.finditer(line) if _candidates(_letters(line))[1] else ():
        code, before = (
            int(match[1], 16 if "x" in match[1].lower() else 10),
            line[max(match.end() - 200, 0) : match.end()],
        )
        for message in (message for message in messages() if message.number == code):
            if re.search(_CUES[message.layer or str(message.runtime)], before, re.I):
                text = f"{_quoted(match)} ({message.names[0]})" if message.names else _quoted(match)
                is_shared = message.runtime is Runtime.CUDA and message.template in _shared_texts()
                may_be_hips = is_shared and not re.search(_ONLY_CUDAS, line)
                yield LoggedFailure(
                    None, "any", number, text, message.symptom, message.runtime, may_be_hips=may_be_hips
                )
                return


def of_one_line(found: list[LoggedFailure]) -> list[LoggedFailure]:
    """A failure for each name. The line's other messages only add to what is known of it."""
    telling = [failure for failure in found if failure.symptom is not Symptom.LAUNCH]
    if not telling:
        return found[:1]
    if any(failure.symptom is Symptom.DRIVER_START for failure in found):  # No image has been loaded yet.
        possible = (Symptom.NO_DEVICE, Symptom.OLD_DRIVER, Symptom.DRIVER_START)
        telling = sorted((f for f in found if f.symptom in possible), key=lambda f: possible.index(f.symptom))
    gpu, file = (next(filter(None, (getattr(f, key) for f in found)), "") for key in ("gpu", "file"))
    runtime = next(filter(None, (failure.runtime for failure in found)), None)
    named = [replace(f, symptom=telling[0].symptom) if f.symptom is Symptom.LAUNCH else f for f in found if f.name]
    text = " ... ".join(dict.fromkeys(failure.text for failure in found))[:500]
    return [replace(f, text=text, gpu=gpu, file=file, runtime=f.runtime or runtime) for f in named or telling[:1]]
