"""What came of each file that the run met."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..base.glob import GlobList
from ..containers.format import InputFile
from ..containers.unpack import Excluded
from ..facts.exemptions import Exempted
from ..model import Origin
from ..results import Input

_RANK = {"excluded": 0, "no-device-code": 0, "checked": 1, "unchecked": 2}


class Gap(NamedTuple):
    """Something that could not be checked, and the input files that are unchecked because of it."""

    origin: str
    message: str
    files: tuple[Origin, ...] = ()
    in_needs: bool = False
    """Only the needs may be incomplete, which does not matter to a command that lists symbols."""

    @classmethod
    def of(cls, path: str, message: str) -> Gap:
        return cls(path, message, (Origin(path),))


Remark = Gap | Exempted | InputFile | str
"""What a step has to say beside its result. A string is a note."""


def settled(inputs: Iterable[InputFile], gaps: Sequence[Gap], duplicates: Mapping[str, str]) -> tuple[Input, ...]:
    """The final outcomes. A gap makes its files unchecked, and a second name for a file shares its outcome."""
    outcomes = {item.file: item for item in inputs}
    for gap in reversed(gaps):
        outcomes.update((file, InputFile(file, "unchecked", gap.message)) for file in gap.files)
    for file, outcome, reason in list(outcomes.values()):  # A package has the outcome of its members.
        package = Origin(file.file)
        if file.parts and package in outcomes and _RANK[outcome] > _RANK[outcomes[package].outcome]:
            outcomes[package] = InputFile(package, outcome, f"{file.member}: {reason}" * (outcome == "unchecked"))
    for path, first in duplicates.items():
        outcome = outcomes[Origin(first)].outcome if Origin(first) in outcomes else "excluded"
        outcomes.setdefault(Origin(path), InputFile(Origin(path), outcome, f"it is the same as {first}"))
    return tuple(Input(str(file), outcome, reason) for file, outcome, reason in outcomes.values())


def exclusion(patterns: Sequence[str]) -> Excluded:
    """A pattern matches a whole path or its last components, so `tests` leaves out every folder of that name."""
    globs = {pattern: GlobList([os.path.normpath(pattern)]) for pattern in patterns}

    def excluded(file: Origin) -> str | None:
        for pattern, glob in globs.items():
            # The folders above the working directory count too, but a leading * must not match their names.
            outer = (os.path.normpath if pattern.startswith("*") else os.path.abspath)(file.file).split("/")
            parts = [*outer, *(name for part in file.parts for name in os.path.normpath(part).split("/"))]
            # A package has no entry for a folder, so there a folder's name has to match each of its members.
            tails = ("/".join(parts[start:end]) for end in range(len(outer), len(parts) + 1) for start in range(end))
            if glob.match(str(file)) or any(map(glob.match, tails)):
                return f"--exclude {pattern}"
        return None

    return excluded
