"""Finds the raw names that --need means."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ..model import Need
from ..names import demangle, without_return_type

_AS_REPORTED = re.compile(r".* \[(\w[\w.$]*)\]")
_LEADING_CONST = re.compile(r"(?<=[(,<])\s*const\s+((?:(?:unsigned|signed|long|short)\s+)*[\w:]+)")


def _squeezed(signature: str) -> str:
    """The demangler writes `int const*`, and people write `const int *`."""
    return _LEADING_CONST.sub(r"\1 const", signature).replace(" ", "").replace("(void)", "()")


def with_raw_names(needs: Sequence[Need], names: Iterable[str]) -> Iterator[Need]:
    """Replaces each demangled signature with the names that have it. One that matches nothing stays, and fails."""
    spellings: dict[str, list[str]] = {}
    known = set(names) if any(set(need.symbol) & set("(:<") for need in needs) else set()
    for name in sorted(known):
        if (pretty := demangle(name)) != name:
            for spelling in {pretty, without_return_type(pretty)}:
                spellings.setdefault(_squeezed(spelling), []).append(name)
    for need in needs:
        if need.symbol in known:
            yield need
        elif reported := _AS_REPORTED.fullmatch(need.symbol):
            yield need._replace(symbol=reported[1])
        else:
            yield from (need._replace(symbol=name) for name in spellings.get(_squeezed(need.symbol), [need.symbol]))
