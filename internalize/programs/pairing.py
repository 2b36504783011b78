"""Gives each need to the images that the runtime would search for it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ..base.names import listing
from ..gpus.triples import family
from ..host.format import HostCode
from ..inputs.contents import Contents
from ..inputs.indexes import IndexKinds
from ..inputs.outcomes import Diagnostic, Unchecked
from ..model import Language, LookupScope, Need
from ..producers import producer_of
from .host_of_module import HostOfModule
from .images import DeviceImage, SimulatedImage
from .link_inputs import LinkInputs

ImageT = TypeVar("ImageT", bound=DeviceImage)


def _by_language(needs: Iterable[Need]) -> Iterable[tuple[Language, list[Need]]]:
    batches: dict[Language, list[Need]] = {}
    for need in needs:
        batches.setdefault(need.language, []).append(need)
    return batches.items()


class Pairing:
    """Collects needs for some images. `paired` then gives a copy of each image that has them."""

    def __init__(self, images: Iterable[DeviceImage]) -> None:
        self._needs = {image: list(image.needs) for image in images}
        self._hosted = {image for image in self._needs if image.has_host}
        self._by_scope: dict[LookupScope | None, list[DeviceImage]] = {}
        for image in self._needs:
            if image.is_final:
                for scope in image.scopes:
                    self._by_scope.setdefault(scope, []).append(image)

    def paired(self, images: Iterable[ImageT]) -> tuple[ImageT, ...]:
        return tuple(replace(i, needs=tuple(self._needs[i]), has_host=i in self._hosted) for i in images)

    def add_inner(self, host: HostCode, unreadable: Collection[LookupScope]) -> list[Need]:
        """Pairs a file's needs with the images inside it. Returns the needs for which it has none."""
        batches: dict[tuple[LookupScope | None, Language], list[Need]] = {}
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

    def add_embedded(self, needs: Sequence[Need], host: HostCode, links: Sequence[SimulatedImage]) -> None:
        """For a fat object. Its needs also go to a link that it has no code for, since the program has that target."""
        for language, batch in _by_language(needs):
            self.assign(batch, [i for i in links if host.scope in i.scopes or language in i.embedded_languages])

    def add_loose(self, needs: Sequence[Need], images: Sequence[DeviceImage]) -> list[Need]:
        """For a file such as host.ll, which embeds no device code. Returns the needs that fit none of the images."""
        unmatched = []
        for language, batch in _by_language(needs):
            fitting = [i for i in images if family(i.triple) in producer_of(language).families]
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
        for images in targets.values():
            self._assign_to_target(needs, images)

    def _assign_to_target(self, needs: Sequence[Need], images: Sequence[DeviceImage]) -> None:
        first = images[0]
        if len(images) == 1:
            self._needs[first] += needs
            return
        homes: dict[str, DeviceImage] = {}
        for image in images:
            homes.update((name, image) for name in image.other_names() if name not in homes)
            homes.update(dict.fromkeys(image.definitions(), image))
        for need in needs:
            self._needs[homes.get(need.symbol, first)].append(need)

    def assign_requested(self, needs: Sequence[Need], candidates: Sequence[DeviceImage], kinds: IndexKinds) -> None:
        """A library asks for a kernel that is tuned for one GPU only on that GPU."""
        indexed = {image.code.processor for image in candidates if image.is_indexed}
        by_gpu: dict[str | None, list[Need]] = {}
        for need in needs:
            gpu = kinds.gpu_for(need.symbol) if indexed else None
            by_gpu.setdefault(gpu if gpu in indexed else None, []).append(need)
        for gpu, batch in by_gpu.items():
            self.assign(batch, [image for image in candidates if gpu in (None, image.code.processor)])


class Paired(NamedTuple):
    images: Sequence[DeviceImage]
    without_image: Sequence[tuple[HostCode, Sequence[Need]]]
    diagnostics: Sequence[Diagnostic]


Links = Mapping[LinkInputs, Sequence[SimulatedImage]]


def pair(images: Sequence[DeviceImage], links: Links, contents: Contents, host_of: HostOfModule) -> Paired:
    """Gives the images the needs of all host code."""
    pairing, diagnostics = Pairing(images), list[Diagnostic]()
    unreadable = {scope for part in contents.unreadable for scope in part.place.scopes}
    # A file with compiled code is complete in itself, so it is checked even if no link takes it.
    left = {host: pairing.add_inner(host, unreadable) for host in contents.hosts}
    loose = _loose(images, contents.hosts)
    for group, made in links.items():
        for host in group.linked_hosts:
            if host in host_of.fat:
                pairing.add_embedded(left[host], host, made)
                continue
            has_ir = any(host_of.of.get(ir) is host for image in made for ir in image.link.taken)
            unmatched = pairing.add_loose(left[host], made if has_ir else [*made, *loose])
            if unmatched and (contents.ir or contents.compiled):
                message = f"no device code for its {producer_of(unmatched[0].language).title} look-ups was given"
                diagnostics.append(Unchecked(str(host.place.origin), message, (host.place.input,), in_needs=True))
    without_image = [(host, needs) for host, needs in left.items() if needs and host.is_linked]
    return Paired(pairing.paired(images), without_image, [*diagnostics, *_members_not_taken(links, left)])


def _loose(images: Iterable[DeviceImage], hosts: Iterable[HostCode]) -> list[DeviceImage]:
    """The compiled images that are in no host file."""
    in_hosts = {host.scope for host in hosts}
    compiled = (image for image in images if not isinstance(image, SimulatedImage) and image.region != "data")
    return [image for image in compiled if in_hosts.isdisjoint(image.scopes)]


def _members_not_taken(links: Links, unpaired: Mapping[HostCode, Sequence[Need]]) -> Iterator[str]:
    taken = {host for group in links for host in group.linked_hosts}
    members = (h for group in links if not group.product for h in group.hosts if unpaired[h] and h not in taken)
    if skipped := list(dict.fromkeys(str(host.place.origin) for host in members)):
        yield (
            f"the host link does not take {listing(skipped)}, so the names registered there are not "
            "checked; --whole-archive takes every member"
        )
