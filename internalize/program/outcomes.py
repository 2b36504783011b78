"""What came of each file that the run met."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..containers.files import Excluded
from ..policy.glob import GlobList
from ..results import Input, Problem


class Gap(NamedTuple):
    """Something that could not be checked, and the input files that are unchecked because of it."""

    origin: str
    message: str
    files: tuple[str, ...] = ()

    @property
    def problem(self) -> Problem:
        return Problem(self.origin, self.message)


def settled(inputs: Iterable[Input], gaps: Sequence[Gap], duplicates: Mapping[str, str]) -> tuple[Input, ...]:
    """The final outcomes. A gap makes its files unchecked, and a second name for a file shares its outcome."""
    outcomes = {item.path: item for item in inputs}
    for gap in reversed(gaps):
        outcomes.update((path, Input(path, "unchecked", gap.message)) for path in gap.files)
    worst: dict[str, Input] = {}
    for path, item in outcomes.items():  # A package has the outcome of its members.
        package, is_member, _ = path.partition(" > ")
        if (
            is_member
            and package in outcomes
            and _RANK[item.outcome] > _RANK[worst.get(package, outcomes[package]).outcome]
        ):
            reason = f"{path.rpartition(' > ')[2]}: {item.reason}" if item.outcome == "unchecked" else ""
            worst[package] = Input(package, item.outcome, reason)
    outcomes |= worst
    for path, first in duplicates.items():
        outcome = outcomes[first].outcome if first in outcomes else "excluded"
        outcomes.setdefault(path, Input(path, outcome, f"it is the same as {first}"))
    return tuple(outcomes.values())


_RANK = {"excluded": 0, "no-device-code": 0, "checked": 1, "unchecked": 2}


def exclusion(patterns: Sequence[str]) -> Excluded:
    """A pattern matches a whole path or its last components, so `tests` leaves out every folder of that name."""
    globs = {pattern: GlobList([os.path.normpath(pattern)]) for pattern in patterns}

    def excluded(path: str) -> str | None:
        for pattern, glob in globs.items():
            # The folders above the working directory count too, but a leading * must not match their names.
            whole = os.path.normpath(path) if pattern.startswith("*") else os.path.abspath(path)
            parts = whole.replace(" > ", "/").split("/")
            # A package has no entry for a folder, so there a folder's name has to match each of its members.
            ends = range(len(whole.partition(" > ")[0].split("/")), len(parts) + 1)
            tails = ("/".join(parts[start:end]) for end in ends for start in range(end))
            if glob.match(path) or any(map(glob.match, tails)):
                return f"--exclude {pattern}"
        return None

    return excluded
