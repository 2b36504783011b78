"""Answers a message that names a symbol, from the faults of that symbol."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from ..base.names import plural
from ..base.typed_names import Names
from ..model import Need
from ..policy.policies import AMDGPU_FLAG
from ..producers import producer_of
from ..programs.build import Build
from ..resolution.table import Resolution
from ..rules.faults import Attribution, Fault, FaultKind, Reach
from ..rules.unresolved.nearest import NameIndex
from .messages import LoggedFailure
from .symptoms import Symptom


def unwrapped(failures: Sequence[LoggedFailure], build: Build) -> Iterator[LoggedFailure]:
    """A name goes on in the next line only if the inputs know it that way."""
    images = build.all_images if any(failure.rest for failure in failures) else ()
    known = Names(name for image in images for name in image.all_names())
    for failure in failures:
        spellings = accumulate(failure.rest, initial=failure.name or "") if failure.rest else ()
        yield replace(failure, name=next(filter(known.logged, spellings), failure.name))


def logged_needs(build: Build, failures: Sequence[LoggedFailure], log: str) -> Iterator[Need]:
    """A program can look up names that no entry lists. The log is then the evidence."""
    needed = Names(need.symbol for image in build.images for need in image.needs)
    if not (
        unlisted := [(f.name, f) for f in failures if f.name and f.kind != "reference" and not needed.logged(f.name)]
    ):
        return
    present = Names(name for image in build.images for name in (*image.definitions(), *image.other_names()))
    index, has_failed = NameIndex(present.raw), not all(f.is_hint for f in failures)
    for logged, failure in unlisted:
        if name := present.logged(logged) or (_is_meant(logged, failure, build, index, has_failed) and logged):
            kind, language = (
                "any" if failure.kind == "reference" else failure.kind,
                producer_of(failure.runtime or "").language,
            )
            size = failure.sizes[-1] if failure.sizes else None
            yield Need(name, kind, f"line {failure.line} of {log}", "option", language, size=size)


def _is_meant(name: str, failure: LoggedFailure, build: Build, index: NameIndex, has_failed: bool) -> bool:
    """Whether a name that the inputs lack should have been in them, and not in some other code."""
    # With only a bare code object, the log is the only evidence of what should be in it.
    is_bare = not build.links and not any(image.has_host for image in build.compiled)
    near = index.nearest(name)
    if (near and near.kind != "spelling") or (is_bare and failure.sizes):
        return True
    # A library that tries each of its modules in turn misses in all but one, so a hint alone is not enough.
    if has_failed and failure.symptom is Symptom.NOT_FOUND and (is_bare or near):
        return True
    is_for_index = any(i.is_indexed for i in build.compiled) and build.contents.index_kinds.gpu_for(name) is not None
    return is_for_index and (is_bare or not failure.is_hint)


class Explanation(NamedTuple):
    text: str
    policy: str | None = None
    flag: str | None = None


class NamesInInputs:
    def __init__(self, resolutions: Sequence[Resolution]) -> None:
        self._faults: dict[str, list[Fault]] = {}
        working: set[str] = set()
        for inspected in dict.fromkeys(resolution.inspected for resolution in resolutions):
            for fault in inspected.faults:
                self._faults.setdefault(fault.symbol, []).append(fault)
            for image, inspection in inspected.inspections.items():
                working |= inspected.names_in(image) - inspection.lost
                # No name can be looked up in an image that does not load.
                if fatal := [f for f in inspection.faults if _may_stop_loading(f)]:
                    for name in inspected.names_in(image):
                        self._faults.setdefault(name, []).extend(fatal)
        self._failing, self._working = Names(self._faults), Names(working)

    def find(self, logged: str) -> tuple[str | None, list[Fault]]:
        """The name as the inputs have it, and the faults that make it fail."""
        name = logged if logged in self._working.raw else self._failing.logged(logged) or self._working.logged(logged)
        found = self._faults.get(name or "", [])
        # A step that lost it from the whole program says more than its absence from each image.
        return name, [fault for fault in found if fault.kind is FaultKind.NOT_LINKED and not fault.arch] or found


def _may_stop_loading(fault: Fault) -> bool:
    return fault.kind.reach is Reach.IMAGE and (fault.is_error or fault.kind is FaultKind.UNLOADABLE)


def explanation_of(fault: Fault, *, has_objects: bool) -> Explanation:
    if link := fault.simulated:
        flag = AMDGPU_FLAG if fault.step == AMDGPU_FLAG else None
        return Explanation(
            f"predicted: the {link.policy} policy gives this failure for {fault.origin}", link.policy, flag
        )
    seen = f"{fault.file.file} has this fault" + (f" ({fault.arch})" if fault.arch else "")
    if attribution := fault.attribution:
        return Explanation(f"{seen}; {_reproduction(attribution)}", attribution.policy, attribution.option)
    if has_objects and fault.is_lookup and not fault.observed_as:
        return Explanation(f"{seen}; from the objects, no policy loses exactly the same names")
    return Explanation(seen)


def _reproduction(attribution: Attribution) -> str:
    policy, option, lost, needs_api_list = attribution
    if needs_api_list:
        return f"from the objects, {option} loses these names if its public API list omits them"
    blame = f"so the cause is {option}" if option else "with no Internalize option involved"
    return f"from the objects, {policy} loses exactly the same {plural(lost, 'name')}, {blame}"
