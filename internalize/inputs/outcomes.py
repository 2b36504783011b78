"""What came of each file that the run met."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..containers.format import InputFile
from ..facts.exemptions import Exempted
from ..model import NestedPath
from ..results import Input

_RANK = {"excluded": 0, "no-device-code": 0, "checked": 1, "unchecked": 2}


class Unchecked(NamedTuple):
    """Something that could not be checked, and the input files that are unchecked because of it."""

    origin: str
    message: str
    files: tuple[NestedPath, ...] = ()
    in_needs: bool = False
    """Only the needs may be incomplete, which does not matter to a command that lists symbols."""

    @classmethod
    def of(cls, file: str | NestedPath, message: str) -> Unchecked:
        return cls(str(file), message, (NestedPath(file) if isinstance(file, str) else file,))


class PatternUse(NamedTuple):
    """Whether an --exclude pattern matched anything. With overrides, one use in any part of the run is enough."""

    pattern: str
    is_used: bool


Diagnostic = Unchecked | Exempted | InputFile | PatternUse | str
"""What a step has to say beside its result. A string is a note."""


def settled(
    inputs: Iterable[InputFile], unchecked: Sequence[Unchecked], duplicates: Mapping[str, str]
) -> tuple[Input, ...]:
    """The final outcomes. A second name for a file shares its outcome."""
    outcomes = {item.file: item for item in inputs}
    for item in reversed(unchecked):
        outcomes.update((file, InputFile(file, "unchecked", item.message)) for file in item.files)
    for file, outcome, reason in list(outcomes.values()):  # A package has the outcome of its members.
        package = NestedPath(file.file)
        if file.parts and package in outcomes and _RANK[outcome] > _RANK[outcomes[package].outcome]:
            outcomes[package] = InputFile(
                package, outcome, f"{file.member}: {reason}" if outcome == "unchecked" else ""
            )
    for path, first in duplicates.items():
        outcome = outcomes[NestedPath(first)].outcome if NestedPath(first) in outcomes else "excluded"
        outcomes.setdefault(NestedPath(path), InputFile(NestedPath(path), outcome, f"it is the same as {first}"))
    return tuple(Input(str(file), outcome, reason) for file, outcome, reason in outcomes.values())
