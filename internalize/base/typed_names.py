"""Finds the raw names that a person or a log means. Every option and command that takes a name matches it here."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property

from .glob import GlobList
from .names import base_name, demangle, stable, without_return_type

_AS_REPORTED = r".* \[(\w[\w.$]*)\]"
_LEADING_CONST = r"(?<=[(,<])\s*const\s+((?:(?:unsigned|signed|long|short)\s+)*[\w:]+)"


def _squeezed(signature: str) -> str:
    """The demangler writes `int const*`, and people write `const int *`."""
    return re.sub(_LEADING_CONST, r"\1 const", signature).replace(" ", "").replace("(void)", "()")


class Names:
    """Some raw names. Each may be typed as it is, as its `.kd` descriptor, demangled, or as a report shows it."""

    def __init__(self, names: Iterable[str]) -> None:
        self.raw = set(names)

    @cached_property
    def _spellings(self) -> list[tuple[str, str]]:
        mangled = ((pretty, name) for name in sorted(self.raw) if (pretty := demangle(name)) != name)
        return [(spelling, name) for pretty, name in mangled for spelling in {pretty, without_return_type(pretty)}]

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for spelling, name in self._spellings:
            found.setdefault(_squeezed(spelling), []).append(name)
        return found

    @cached_property
    def _by_stable(self) -> dict[str, str]:
        return {stable(name): name for name in sorted(self.raw)}

    def spelled(self, text: str) -> list[str]:
        reported = re.fullmatch(_AS_REPORTED, text)
        exact = [
            name for name in (text, text.removesuffix(".kd"), reported and reported[1]) if name and name in self.raw
        ]
        return exact[:1] or self._by_spelling.get(_squeezed(text), [])

    def needed(self, text: str) -> list[str]:
        """For a name that must resolve. The host looks a plain identifier up as it is, so that means only itself."""
        return (self.spelled(text) if set(text) & set("(:<[") else []) or [re.sub(_AS_REPORTED + r"\Z", r"\1", text)]

    def logged(self, text: str) -> str | None:
        """For a log, which may be of another build of the same source."""
        return next(iter(self.spelled(text)), None) or self._by_stable.get(stable(text))

    def matching(self, pattern: str, *, bare: bool = False) -> set[str]:
        """For a glob over any spelling. With `bare`, a C++ function's name alone matches too."""
        glob, squeezed = GlobList([pattern]), _squeezed(pattern)
        found = {*self.spelled(pattern), *filter(glob.match, self.raw)}
        found.update(name for spelling, name in self._spellings if glob.match(spelling))
        return found | {name for _, name in self._spellings if bare and _squeezed(base_name(name)) == squeezed}
