"""Divides the inputs among the overrides of a settings file, so that each program is checked with its own options."""

from __future__ import annotations

import glob
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import accumulate
from typing import NamedTuple

from ..base.textio import PathLike
from ..containers.endings import is_archive_name
from ..errors import UsageError
from ..model import NestedPath
from ..options import Options
from .outcomes import Diagnostic, Unchecked


class Override(NamedTuple):
    patterns: Sequence[str]
    options: Options
    must_match_an_input: bool = True
    """False if the command line has replaced the inputs that the override was written for."""


def check_paths(paths: Sequence[PathLike], options: Options) -> None:
    is_list = isinstance(paths, Collection) and not isinstance(paths, str | bytes)
    if not (is_list and all(isinstance(path, str | os.PathLike) for path in paths) and (paths or options.link_command)):
        raise UsageError(
            "the inputs must be a list of one path or more, unless --link-command gives them; simulate takes IR itself"
        )


@dataclass(eq=False)
class _Claim:
    """A file or folder that a pattern matches, or some members of a package."""

    override: Override
    pattern: str
    path: str
    members: str = ""
    is_used: bool = False

    def __post_init__(self) -> None:
        self.real_path = os.path.realpath(self.path)

    def covers(self, real_path: str, parts: Sequence[str]) -> bool:
        if not self.members:
            return _is_in(real_path, self.real_path)
        inside = accumulate("/".join(parts).split("/"), "{}/{}".format)
        return real_path == self.real_path and bool(parts) and any(fnmatchcase(path, self.members) for path in inside)


@dataclass(frozen=True)
class Share:
    """The inputs that one set of options is for."""

    paths: Sequence[PathLike]
    options: Options
    override: Override | None = None
    claims: Sequence[_Claim] = field(default=(), repr=False)
    """Those of every override, the most exact one last."""
    is_corpus: bool = False
    """Each file is a program of its own."""
    has_more_needs: bool = False
    """Names from a log will be looked for in any of its images."""

    @property
    def is_partial(self) -> bool:
        """Some of what is under its paths belongs to another share."""
        others = (c for c in self.claims if c.override is not self.override or c.members)
        return any(_is_in(claim.real_path, os.path.realpath(path)) for claim in others for path in self.paths)

    def leaves_out(self, file: NestedPath) -> bool:
        if not self.claims:
            return self.override is not None
        real_path = os.path.realpath(file.file)
        if claim := next((c for c in reversed(self.claims) if c.covers(real_path, file.parts)), None):
            claim.is_used = True
        if (claim.override if claim else None) is self.override:
            return False
        is_package = not file.parts or is_archive_name(file.member)
        holds_ours = any(c.members and c.override is self.override and c.real_path == real_path for c in self.claims)
        return not (is_package and holds_ours)


def matches(pattern: str) -> list[str]:
    paths = [pattern] if os.path.lexists(pattern) else sorted(glob.glob(pattern, recursive=True))
    return list(map(os.path.normpath, paths))


def _is_in(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _claims(override: Override, pattern: str) -> list[_Claim]:
    """A pattern that goes on past a file, as dist/*.whl/lib/*.so does, names members of that package."""
    if paths := matches(pattern):
        return [_Claim(override, pattern, path) for path in paths]
    names = pattern.replace(" > ", "/").split("/")
    splits = (("/".join(names[:end]), "/".join(names[end:])) for end in range(1, len(names)) if names[end - 1] != "**")
    packages = ((path, members) for start, members in splits for path in matches(start) if os.path.isfile(path))
    return [_Claim(override, pattern, path, members) for path, members in packages]


class Division:
    """Of two overrides for one file, the one with the longer path wins, and then the later one."""

    def __init__(self, paths: Sequence[PathLike], options: Options, overrides: Sequence[Override]) -> None:
        self._overrides, self._tops = overrides, [os.path.realpath(path) for path in paths] if overrides else []
        claims = (claim for override in overrides for p in override.patterns for claim in _claims(override, p))
        self._claims = sorted(claims, key=lambda claim: (len(claim.real_path), len(claim.members)))
        self.shares = [Share(paths, options)]
        if overrides:
            every = [self._share(paths, options, None), *(self._share(paths, o.options, o) for o in overrides)]
            self.shares = [share for share in every if share.paths or (not share.override and options.link_command)]

    def _share(self, paths: Sequence[PathLike], options: Options, override: Override | None) -> Share:
        below = (c for c in self._claims if c.override is override and self._is_below_an_input(c))
        candidates = (*paths, *(claim.path for claim in below))
        whole = Share((), options, override, self._claims)
        kept = [path for path in candidates if not whole.leaves_out(NestedPath(os.fspath(path)))]
        return Share(list(dict.fromkeys(kept)), options, override, self._claims)

    def _is_below_an_input(self, claim: _Claim) -> bool:
        return any(_is_in(claim.real_path, top) and claim.real_path != top for top in self._tops)

    def unmatched(self) -> Iterator[Diagnostic]:
        """Call it once the shares have been read, since only that shows which members a package has."""
        for override in self._overrides:
            for pattern in override.patterns:
                claims = [c for c in self._claims if c.override is override and c.pattern == pattern]
                if any(claim.is_used or (self._is_below_an_input(claim) and not claim.members) for claim in claims):
                    continue
                message = f"the override for {pattern} matches none of the inputs"
                was_read = any(_is_in(claim.real_path, top) for claim in claims for top in self._tops)
                is_beside = claims and not was_read and not override.must_match_an_input
                yield message if is_beside else Unchecked("", f"{message}, so what it asks for was not checked")
