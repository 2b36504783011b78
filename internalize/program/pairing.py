"""Gives each need to the images that the runtime would search for it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from ..host.format import HostCode
from ..model import Need
from ..passes.archives import select
from ..targets import family
from .images import DeviceImage, FinishedImage, LinkedImage

ImageT = TypeVar("ImageT", bound=DeviceImage)
# The targets that a language's host code can be talking to.
_FAMILIES = {"hip": ("amdgpu", "spir", ""), "cuda": ("nvptx", "")}


def linked_hosts(hosts: Sequence[HostCode], *, whole_archive: bool) -> list[HostCode]:
    """The host code that the host link takes. An archive member that it leaves out registers nothing."""
    objects = [(host, host.table) for host in hosts if host.table]
    if whole_archive or all(table.lazy for _, table in objects):
        return list(hosts)
    left_out = {host for host, _ in objects} - {objects[index][0] for index in select([t for _, t in objects])}
    return [host for host in hosts if host not in left_out]


class Pairing:
    """Collects needs for some images. `paired` then gives a copy of each image that has them."""

    def __init__(self, links: Sequence[LinkedImage], finished: Sequence[FinishedImage]) -> None:
        self._links = set[DeviceImage](links)
        self._images: list[DeviceImage] = [*links, *finished]
        self._needs = {image: list(image.needs) for image in self._images}
        self._hosted = {image for image in self._images if image.has_host}
        self._by_scope: dict[str, list[DeviceImage]] = {}
        for image in self._images:
            for scope in image.scopes:
                self._by_scope.setdefault(scope, []).append(image)

    def paired(self, images: Iterable[ImageT]) -> tuple[ImageT, ...]:
        return tuple(replace(i, needs=tuple(self._needs[i]), has_host=i in self._hosted) for i in images)

    def add_own(self, needs: Iterable[Need], unreadable: set[str]) -> list[Need]:
        """Pairs needs with the images in their own file. Returns the needs of files that embed no image."""
        batches: dict[tuple[str, str], list[Need]] = {}
        loose = []
        for need in needs:
            scope = need.scope if need.scope in self._by_scope or need.scope in unreadable else need.origin
            if scope in self._by_scope:
                batches.setdefault((scope, need.language), []).append(need)
            elif scope not in unreadable:
                loose.append(need)
        for (scope, language), batch in batches.items():
            candidates = self._by_scope[scope]
            self._assign(batch, [image for image in candidates if image.speaks(language)] or candidates)
        return loose

    def add_loose(self, needs: Sequence[Need]) -> list[Need]:
        """Pairs the needs of a file such as host.ll with the other inputs. Returns those that fit no image."""
        free = [image for image in self._images if image not in self._hosted or image in self._links] or self._images
        unmatched = []
        for language in dict.fromkeys(need.language for need in needs):
            batch = [need for need in needs if need.language == language]
            fitting = [i for i in free if language not in _FAMILIES or family(i.triple) in _FAMILIES[language]]
            self._assign(batch, fitting)
            unmatched += [] if fitting else batch
        return unmatched

    def add_requested(self, needs: Sequence[Need]) -> None:
        if needs:
            self._assign(needs, self._images)

    def _assign(self, needs: Sequence[Need], candidates: Sequence[DeviceImage]) -> None:
        """Every target must resolve a need. Where a target has several images, it is enough that one does."""
        targets: dict[tuple[str, str, str], list[DeviceImage]] = {}
        for image in candidates:
            targets.setdefault((family(image.triple), image.arch, image.format), []).append(image)
        if needs[0].source == "host":
            self._hosted.update(candidates)
        for first, *others in targets.values():
            if not others:
                self._needs[first] += needs
                continue
            owners: dict[str, DeviceImage] = {}
            for image in (first, *others):
                for name in image.other_names():
                    owners.setdefault(name, image)
                owners.update(dict.fromkeys(image.definitions(), image))
            for need in needs:
                self._needs[owners.get(need.symbol, first)].append(need)
