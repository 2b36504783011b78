"""Gives each need to the images that the runtime would search for it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from ..host.format import HostCode
from ..model import Language, Need
from ..targets import family
from .images import DeviceImage, LinkedImage

ImageT = TypeVar("ImageT", bound=DeviceImage)
# The targets that a language's host code can be talking to.
_FAMILIES = {"hip": ("amdgpu", "spir", ""), "cuda": ("nvptx", "")}


def by_language(needs: Iterable[Need]) -> Iterable[tuple[Language, list[Need]]]:
    batches: dict[Language, list[Need]] = {}
    for need in needs:
        batches.setdefault(need.language, []).append(need)
    return batches.items()


class Pairing:
    """Collects needs for some images. `paired` then gives a copy of each image that has them."""

    def __init__(self, images: Iterable[DeviceImage]) -> None:
        self._needs = {image: list(image.needs) for image in images}
        self._hosted = {image for image in self._needs if image.has_host}
        self._by_scope: dict[str, list[DeviceImage]] = {}
        for image in self._needs:
            if image.is_final:
                for scope in image.scopes:
                    self._by_scope.setdefault(scope, []).append(image)

    def paired(self, images: Iterable[ImageT]) -> tuple[ImageT, ...]:
        return tuple(replace(i, needs=tuple(self._needs[i]), has_host=i in self._hosted) for i in images)

    def add_own(self, host: HostCode, unreadable: Collection[str]) -> list[Need]:
        """Pairs a file's needs with the images inside it. Returns the needs for which it has none."""
        batches: dict[tuple[str, Language], list[Need]] = {}
        for need in host.needs:
            batches.setdefault((need.scope, need.language), []).append(need)
        left = []
        for (scope, language), batch in batches.items():
            images = [image for image in self._by_scope.get(scope, ()) if image.speaks(language)]
            if scope == host.scope:  # The need names no fat binary, so it is for those of the file's own link.
                images = [i for i in images if not i.region] or [i for i in images if i.region == "data"]
            if images:
                self.assign(batch, images)
            elif scope not in unreadable:
                left += batch
        return left

    def add_embedded(self, needs: Sequence[Need], host: HostCode, links: Sequence[LinkedImage]) -> None:
        """For a fat object. Its needs also go to a link that it has no code for, since the program has that target."""
        for language, batch in by_language(needs):
            self.assign(batch, [i for i in links if host.scope in i.scopes or language in i.embedded_languages])

    def add_loose(self, needs: Sequence[Need], images: Sequence[DeviceImage]) -> list[Need]:
        """For a file such as host.ll, which embeds no device code. Returns the needs that fit none of the images."""
        unmatched = []
        for language, batch in by_language(needs):
            fitting = [i for i in images if language not in _FAMILIES or family(i.triple) in _FAMILIES[language]]
            self.assign(batch, fitting)
            unmatched += [] if fitting else batch
        return unmatched

    def assign(self, needs: Sequence[Need], candidates: Sequence[DeviceImage]) -> None:
        """Every target must resolve a need. Where a target has several images, it is enough that one does."""
        targets: dict[tuple[str, str, str], list[DeviceImage]] = {}
        for image in candidates:
            targets.setdefault((family(image.triple), image.arch, image.format), []).append(image)
        if needs and needs[0].source == "host":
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
