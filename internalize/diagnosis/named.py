"""Answers a message that names a symbol, from the findings about that symbol."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from ..base.names import listing, plural
from ..base.typed_names import Names
from ..indexes.tensile import tuned_for
from ..model import Language, Need
from ..policy.policies import AMDGPU_FLAG
from ..programs.build import Build
from ..results import Finding, Image
from ..rules import by_id
from ..rules.attribution import Attribution, Attributor
from ..rules.unresolved.fixes import Fix
from ..rules.unresolved.nearest import NameIndex
from .messages import Failure

_LANGUAGES: dict[str, Language] = {"hip": "hip", "openmp": "openmp"}


def unwrapped(failures: Sequence[Failure], build: Build) -> Iterator[Failure]:
    """A name goes on in the next line only if the inputs know it that way."""
    wrapped = any(failure.rest for failure in failures)
    images = build.all_images if wrapped else ()
    known = Names(n for i in images for n in (*i.definitions(), *i.other_names(), *(need.symbol for need in i.needs)))
    for failure in failures:
        spellings = accumulate(failure.rest, initial=failure.name or "") if failure.rest else ()
        yield replace(failure, name=next(filter(known.logged, spellings), failure.name))


def logged_needs(build: Build, failures: Sequence[Failure], log: str) -> list[Need]:
    """A program can look up names that no entry lists. The log is then the evidence."""
    needed = Names(need.symbol for image in build.images for need in image.needs)
    unlisted = [(f.name, f) for f in failures if f.name and f.kind != "reference" and not needed.logged(f.name)]
    if not unlisted:
        return []
    present = Names(name for image in build.images for name in (*image.definitions(), *image.other_names()))
    index = NameIndex(present.raw)
    # With only a bare code object, the log is the only evidence of what should be in it.
    bare = not build.links and not any(image.has_host for image in build.finished)
    is_indexed = any(image.is_indexed for image in build.finished)
    has_failed = not all(failure.is_hint for failure in failures)
    needs = []
    for logged, failure in unlisted:
        near = index.nearest(logged)
        # A library that tries each of its modules in turn misses in all but one.
        is_meant = (has_failed and failure.sign == "not-found" and (bare or near)) or (near and near.kind != "spelling")
        # Tensile has no fallback, so it fails if none of its modules has the kernel.
        is_meant = is_meant or (is_indexed and tuned_for(logged) is not None and (bare or not failure.is_hint))
        if name := present.logged(logged) or (logged if is_meant or (bare and failure.sizes) else None):
            kind = "any" if failure.kind == "reference" else failure.kind
            size, language = failure.sizes[-1] if failure.sizes else None, _LANGUAGES.get(failure.runtime, "")
            needs.append(Need(name, kind, f"line {failure.line} of {log}", "option", language, size=size))
    return needs


class Blame(NamedTuple):
    text: str
    policy: str | None = None
    flag: str | None = None


class NamesInInputs:
    def __init__(
        self, images: Sequence[Image], findings: Sequence[Finding], attributor: Attributor, build: Build
    ) -> None:
        self._assumed = {image.origin for image in build.links if not image.link.command}
        self._attributor = attributor
        self._by_symbol: dict[str, list[Finding]] = {}
        refused: dict[str, list[Finding]] = {}
        for finding in findings:
            self._by_symbol.setdefault(finding.symbol, []).append(finding)
            if by_id()[finding.rule].breaks_image and (finding.severity == "error" or finding.rule == "unloadable"):
                refused.setdefault(finding.origin, []).append(finding)
        for image in images:  # No name can be looked up in an image that does not load.
            for need in (image.needs or ()) if image.origin in refused else ():
                self._by_symbol.setdefault(need.symbol, []).extend(refused[image.origin])
        self._failing = Names(self._by_symbol)
        self._working = Names(need.symbol for image in images for need in image.needs or () if need.resolvable)
        self._policies = {image.origin: image.policy for image in images}

    def find(self, logged: str) -> tuple[str | None, list[Finding]]:
        """The name as the inputs have it, and the findings that make it fail."""
        name = logged if logged in self._working.raw else self._failing.logged(logged) or self._working.logged(logged)
        found = self._by_symbol.get(name or "", [])
        # A step that lost it from the whole program says more than its absence from each image.
        return name, [f for f in found if f.rule == "not-linked" and not f.arch] or found

    def is_assumed(self, finding: Finding) -> bool:
        """It comes from a policy, and nothing shows that the real link had that policy."""
        return bool(finding.step) and finding.origin in self._assumed

    def blame(self, finding: Finding) -> Blame:
        attributor = self._attributor
        if simulated := self._policies.get(finding.origin):
            flag = AMDGPU_FLAG if finding.step == AMDGPU_FLAG else None
            return Blame(f"predicted: the {simulated} policy gives this failure for {finding.origin}", simulated, flag)
        seen = f"confirmed in {finding.file}" + (f" ({finding.arch})" if finding.arch else "")
        if attribution := attributor.found.get((finding.origin, finding.symbol)):
            return Blame(f"{seen}; {_reproduction(attribution)}", attribution.policy, attribution.flag)
        if attributor.has_sources and by_id()[finding.rule].is_failed_lookup:
            return Blame(f"{seen}; from the objects, no policy loses exactly the same names")
        if finding.fix is Fix.UNKNOWN_LOSS:
            return Blame(f"{seen}; add the objects that it was linked from to learn which step lost it")
        return Blame(seen)

    def contradiction(self, name: str, failure: Failure) -> str:
        if failure.sign == "size":
            sizes = f", not {failure.sizes[0]:,} and {failure.sizes[1]:,} bytes" if failure.sizes else ""
            return f"in them it has one size on the device and the host{sizes}, so the log may be from another build"
        text = "the name resolves in them, so the log may be from another build"
        if policies := self._attributor.policies_losing(name):
            text += f". It would be lost under {listing(policies, most=9)}; pass the executable too, to tell"
        return text


def _reproduction(attribution: Attribution) -> str:
    if attribution.has_list:
        return f"from the objects, {attribution.flag} loses these names if its public API list omits them"
    blame = f"so the cause is {attribution.flag}" if attribution.flag else "with no Internalize option involved"
    return f"from the objects, {attribution.policy} loses exactly the same {plural(attribution.lost, 'name')}, {blame}"
