"""Splits a script, a build log or the output of `-###` into commands."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from ..base.textio import read_words
from ..errors import InputError

_BANNER = re.compile(r"(?:\S+ )?[cf]lang(?:-new)? version (\d+)|(Intel\(R\) oneAPI)")
_PROMPT = re.compile(r"\A\s*(?:\[\s*\d+[/%][^\]]*\]|[$+]+\s|libtool: link:)")
_ASSIGNMENT = re.compile(r"\w+=.*", re.S)
_LAUNCHERS = ("ccache", "sccache", "distcc", "env", "time", "exec")
_SEPARATORS = ("&&", "||", ";", "|", "&")
_DEEPEST_RESPONSE_FILE = 16


class Job(NamedTuple):
    words: list[str]
    folder: str


class Invocation(NamedTuple):
    """One command, or all the jobs that a driver listed for one command."""

    jobs: list[Job]
    llvm: int | None = None


def invocations(text: str, folder: str, origin: str) -> list[Invocation]:
    found: list[Invocation] = []
    listing: Invocation | None = None
    for line in text.replace("\\\n", " ").split("\n"):
        if banner := _BANNER.match(line):
            if listing is None:  # With -v, each tool that the driver runs prints the banner again.
                found.append(listing := Invocation([], int(banner[1]) if banner[1] else None))
        elif line.lstrip().startswith('"') and (listing or line.startswith(' "')):
            if listing is None:
                found.append(listing := Invocation([]))
            listing.jobs.extend(_jobs(line, folder, origin))
        elif listing is None:
            jobs = list(_jobs(_PROMPT.sub("", line), folder, origin))
            found += (Invocation([job]) for job in jobs if job.words)
            folder = jobs[-1].folder if jobs and not jobs[-1].words else folder  # A `cd` on a line of its own.
    return found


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
            del words[len(words) - (words[-1:] in (["1"], ["2"])) :]
        elif token not in _SEPARATORS:
            if words or not (_ASSIGNMENT.fullmatch(token) or os.path.basename(token) in _LAUNCHERS):
                words.append(token)
        elif words[:1] == ["cd"]:
            folder, words = os.path.join(folder, words[-1]), []
            yield Job([], folder)
        elif words:
            yield Job(words, folder)
            words = []


def with_response_files(words: list[str], folder: str, depth: int = 0) -> Iterator[str]:
    for word in words:
        if not word.startswith("@"):
            yield word
        elif depth > _DEEPEST_RESPONSE_FILE:
            raise InputError(word[1:], "response files name each other without end")
        else:
            yield from with_response_files(read_words(os.path.join(folder, word[1:])), folder, depth + 1)
