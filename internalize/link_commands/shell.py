"""Splits a script, a build log or the output of `-###` into commands."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from ..base.textio import read_words
from ..errors import InputError
from ..gpus.listings import COLOUR

_BANNER = re.compile(r"(?:\S+ )?[cf]lang(?:-new)? version (\d+)|(Intel\(R\) oneAPI)")
DRIVER = re.compile(
    r"(?:\S+-)?(?:(?:amd)?(?:clang(?:\+\+)?|flang(?:-new)?)|hipcc|icp?x|dpcpp|mpi\w+(?:\+\+)?|g?cc|[cg]\+\+|CC|ftn|nvcc)"
    r"(?:-[\d.]+|\.bin)?"
)
LINKER = re.compile(r"(?:\S+-)?(?:ld(?:\.\w+)?|lld)(?:-\d+)?")
WRAPPER = re.compile(r"clang-linker-wrapper(?:-\d+)?")
BUNDLER = re.compile(r"clang-offload-bundler(?:-\d+)?")
# Times, and Docker's step numbers.
_STAMP = re.compile(r"\A(?:\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d[\d.,]*(?:Z|[-+]\d\d:?\d\d)?\]? |#\d+ \d+\.\d+ )")
_PROMPT = re.compile(r"\A\s*(?:\[\s*\d+[/%][^\]]*\]|[$+]+\s|libtool: (?:re)?link:)")
_DIRECTORY = re.compile(r"\S*(?:make|ninja)\S*: (Entering|Leaving) directory [`'\"\u2018](.*)['\"\u2019]\s*")
_SUBSHELL = re.compile(r"\s*\((.*)\)\s*")
_ASSIGNMENT = re.compile(r"\w+=.*", re.S)
_OVERRIDES = re.compile(r"\b(?:CCC_OVERRIDE_OPTIONS|HIPCC_\w+_FLAGS_APPEND)(?==['\"]?[^\s'\"])")
"""Variables that give the driver more options."""
_LAUNCHERS = re.compile(
    r"s?ccache|distcc|icecc|buildcache|env|time|exec|command|nice|ionice|nohup|timeout|stdbuf|sudo|srun|cmake|ctest|bear"
)
_SEPARATORS = ("&&", "||", ";", "|", "&")
_ARGUMENTS = re.compile(
    r"\s*(?:--?[A-Za-z]|@\S|\S+\.(?:o|a|bc|so)(?:\s|\Z))|[^\"#]*\s(?:-Wl,|-Xoffload-linker|--offload-)"
)
"""A line that cannot be a command of its own."""
_OFFLOADS = re.compile(r"\A(?!.* -c\b).* -(?:-offload|-hip-link|fopenmp|fsycl|shared)")
_WANTS_VALUE = re.compile(r"\s(?:-o|-L|-l|-mllvm|-X[-\w]+)\s*\Z")
_DEEPEST_RESPONSE_FILE, _WORDS_BEFORE_TOOL = 16, 16


class Job(NamedTuple):
    words: list[str]
    folder: str
    overrides: tuple[str, ...] = ()


class Invocation(NamedTuple):
    """One command, or all the jobs that a driver listed for one command."""

    jobs: list[Job]
    llvm: int | None = None


def invocations(text: str, folder: str, origin: str) -> list[Invocation]:
    found: list[Invocation] = []
    listing: Invocation | None = None
    entered: list[str] = []
    exported: list[str] = []
    for line in _whole_lines(text):
        if banner := _BANNER.match(line):
            if listing is None:  # With -v, each tool that the driver runs prints the banner again.
                found.append(listing := Invocation([], int(banner[1]) if banner[1] else None))
        elif change := _DIRECTORY.fullmatch(line):
            if change[1] == "Entering":
                entered.append(folder)
                folder = os.path.join(folder, change[2])
            elif entered:
                folder = entered.pop()
        elif line.lstrip().startswith('"') and (listing or line.startswith(' "')):
            if listing is None:
                found.append(listing := Invocation([]))
            listing.jobs.extend(_jobs(line, folder, origin))
        elif listing is None or not line.startswith(" "):
            line = _PROMPT.sub("", line)
            jobs, folder = _shell_line(line, folder, origin)
            overrides = _OVERRIDES.findall(line)
            if line.lstrip().startswith("export "):
                exported += overrides
            found += (Invocation([job._replace(overrides=(*exported, *overrides))]) for job in jobs)
            if any(map(_starts_a_driver, jobs)):
                listing = None
    return found


def _whole_lines(text: str) -> list[str]:
    """A command that was pasted from a narrow window goes on in the next line with no backslash."""
    lines = (_STAMP.sub("", line) for line in re.sub(COLOUR, "", text).split("\n"))
    found: list[list[str]] = []
    is_open = False
    for line in "\n".join(lines).replace("\\\n", " ").split("\n"):
        has_tool = any(_is_tool(os.path.basename(word)) for word in line.split()[:_WORDS_BEFORE_TOOL])
        if is_open and not has_tool and _continues(found[-1], line):
            found[-1].append(line)
        else:
            found.append([line])
            is_open = has_tool and not _BANNER.match(line) and not line.lstrip().startswith("#")
    return [" ".join(pieces) for pieces in found]


def _continues(before: list[str], line: str) -> bool:
    if " -o " in line:  # A command has one output.
        return not any(" -o " in piece for piece in (before[0], before[-1])) and bool(_OFFLOADS.search(before[0]))
    return bool(_ARGUMENTS.match(line) or _WANTS_VALUE.search(before[-1][-40:]))


def _shell_line(line: str, folder: str, origin: str) -> tuple[list[Job], str]:
    """The commands in a line, and the folder of the next line, which a final `cd` changes."""
    subshell = _SUBSHELL.fullmatch(line)
    jobs = list(_jobs(subshell[1] if subshell else line, folder, origin))
    ends_in_cd = jobs and not jobs[-1].words and not subshell
    return [job for job in jobs if job.words], jobs[-1].folder if ends_in_cd else folder


def _starts_a_driver(job: Job) -> bool:
    return len(job.words) > 1 and job.words[1] != "-cc1" and bool(DRIVER.fullmatch(os.path.basename(job.words[0])))


def _launched(words: list[str]) -> list[str]:
    """The command that a launcher such as `time -v` or `cmake -E env A=B` starts."""
    if not _LAUNCHERS.fullmatch(os.path.basename(words[0])):
        return words
    tools = (at for at, word in enumerate(words) if "=" not in word and _is_tool(os.path.basename(word)))
    start = next(tools, 0)
    # With these, the paths in the command are relative to another folder.
    return words if {"-C", "chdir", "echo"}.intersection(words[:start]) else words[start:]


def _is_tool(name: str) -> bool:
    return bool(DRIVER.fullmatch(name) or LINKER.fullmatch(name) or WRAPPER.fullmatch(name))


def _jobs(line: str, folder: str, origin: str) -> Iterator[Job]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        tokens = [] if line.lstrip().startswith("#") else list(lexer)
    except ValueError as error:
        if " -o " not in line and '"-o"' not in line:
            return  # Prose in a build log.
        raise InputError(origin, f"cannot split a command into arguments: {error}") from None
    words: list[str] = []
    remaining = iter([*tokens, ";"])
    for token in remaining:
        if token and not token.strip("<>&") and token not in _SEPARATORS:
            next(remaining, None)  # A redirection, and the number of its stream.
            if words[-1:] in (["1"], ["2"]):
                words.pop()
        elif token not in _SEPARATORS:
            if words or not _ASSIGNMENT.fullmatch(token):
                words.append(token)
        elif words[:1] == ["cd"]:
            folder, words = os.path.join(folder, words[-1]), []
            yield Job([], folder)
        elif words:
            yield Job(_launched(words), folder)
            words = []


def with_response_files(words: list[str], folder: str, depth: int = 0) -> Iterator[str]:
    for word in words:
        if not word.startswith("@"):
            yield word
        elif depth > _DEEPEST_RESPONSE_FILE:
            raise InputError(word[1:], "response files name each other without end")
        else:
            yield from with_response_files(read_words(os.path.join(folder, word[1:])), folder, depth + 1)
