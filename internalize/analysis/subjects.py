"""The images under check, each paired with the needs that are looked up in it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..containers.unpack import Place
from ..model import Need
from ..native.image import NativeImage
from ..needs.entries import from_container
from ..passes.archives import select
from ..targets import family
from .inputs import FinishedCode, HostCode
from .links import Link

# The targets that a language's host code can be talking to.
_FAMILIES = {"hip": ("amdgpu", "spir", ""), "cuda": ("nvptx", "")}


@dataclass(eq=False)
class Subject:
    code: Link | NativeImage
    places: list[Place]
    needs: list[Need] = field(default_factory=list)
    has_host: bool = False

    @classmethod
    def of(cls, code: Link | FinishedCode) -> Subject:
        if isinstance(code, Link):
            subject = cls(code, [ir.place for ir in (*code.taken, *code.left_out)])
        else:
            subject = cls(code.image, [code.place])
        for place in subject.places:
            subject.needs += from_container(place.kernels, place.variables, str(place.origin))
        subject.has_host = bool(subject.needs)
        return subject

    @property
    def link(self) -> Link:
        assert isinstance(self.code, Link)
        return self.code

    @property
    def origin(self) -> str:
        return self.code.name if isinstance(self.code, Link) else str(self.places[0].origin)

    @property
    def file(self) -> str:
        return self.places[0].origin.file

    @property
    def format(self) -> str:
        return "ir" if isinstance(self.code, Link) else self.code.format

    @property
    def target(self) -> str:
        return self.code.arch or self.code.triple

    @cached_property
    def scopes(self) -> set[str]:
        return {scope for place in self.places for scope in place.scopes}

    def speaks(self, language: str) -> bool:
        return any(place.language in ("", language) for place in self.places)


def linked_hosts(hosts: Sequence[HostCode], *, whole_archive: bool) -> list[HostCode]:
    """Without the archive members that the host link leaves out: they register nothing."""
    objects = [(host, host.table) for host in hosts if host.table]
    if whole_archive or all(table.lazy for _, table in objects):
        return list(hosts)
    left_out = {host for host, _ in objects} - {objects[index][0] for index in select([t for _, t in objects])}
    return [host for host in hosts if host not in left_out]


class Pairing:
    """Hands each need to the images that the runtime would search for it."""

    def __init__(self, subjects: Sequence[Subject]) -> None:
        self._subjects = subjects
        self.by_scope: dict[str, list[Subject]] = {}
        for subject in subjects:
            for scope in subject.scopes:
                self.by_scope.setdefault(scope, []).append(subject)

    def add_own(self, needs: Iterable[Need], damaged: set[str]) -> list[Need]:
        """Pairs needs with the images in their own file, and returns those of files that have none."""
        batches: dict[tuple[str, str], list[Need]] = {}
        loose = []
        for need in needs:
            scope = need.scope if need.scope in self.by_scope or need.scope in damaged else need.origin
            if scope in self.by_scope:
                batches.setdefault((scope, need.language), []).append(need)
            elif scope not in damaged:
                loose.append(need)
        for (scope, language), batch in batches.items():
            candidates = self.by_scope[scope]
            self._assign(batch, [subject for subject in candidates if subject.speaks(language)] or candidates)
        return loose

    def add_loose(self, needs: Sequence[Need]) -> list[Need]:
        """Pairs the needs of host code that came without device code, and returns those that fit no image."""
        free = [s for s in self._subjects if not s.has_host or isinstance(s.code, Link)] or self._subjects
        unmatched = []
        for language in dict.fromkeys(need.language for need in needs):
            batch = [need for need in needs if need.language == language]
            fitting = [s for s in free if language not in _FAMILIES or family(s.code.triple) in _FAMILIES[language]]
            self._assign(batch, fitting)
            unmatched += [] if fitting else batch
        return unmatched

    def add_requested(self, needs: Sequence[Need]) -> None:
        if needs:
            self._assign(needs, self._subjects)

    @staticmethod
    def _assign(needs: Sequence[Need], candidates: Sequence[Subject]) -> None:
        """Every target must resolve a need, but any one of a target's images will do."""
        targets: dict[tuple[str, str, str], list[Subject]] = {}
        for subject in candidates:
            targets.setdefault((family(subject.code.triple), subject.code.arch, subject.format), []).append(subject)
            subject.has_host |= needs[0].source == "host"
        for first, *others in targets.values():
            if not others:
                first.needs += needs
                continue
            owners: dict[str, Subject] = {}
            for subject in (first, *others):
                code = subject.code
                for name in () if isinstance(code, Link) else code.local:
                    owners.setdefault(name, subject)
                owners.update(dict.fromkeys(code.defined if isinstance(code, Link) else code.exports(), subject))
            for need in needs:
                owners.get(need.symbol, first).needs.append(need)
