"""Gives each need to the images that the runtime would search for it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ..base.names import listing
from ..base.typed_names import Names
from ..gpus.triples import family
from ..host.format import HostCode
from ..indexes.tensile import tuned_for
from ..inputs.contents import Contents
from ..inputs.outcomes import Diagnostic, Unchecked
from ..model import Language, LookupScope, Need
from .host_of_module import HostOfModule
from .images import DeviceImage, SimulatedImage
from .link_inputs import LinkInputs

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
        self._by_scope: dict[LookupScope | None, list[DeviceImage]] = {}
        for image in self._needs:
            if image.is_final:
                for scope in image.scopes:
                    self._by_scope.setdefault(scope, []).append(image)

    def paired(self, images: Iterable[ImageT]) -> tuple[ImageT, ...]:
        return tuple(replace(i, needs=tuple(self._needs[i]), has_host=i in self._hosted) for i in images)

    def add_own(self, host: HostCode, unreadable: Collection[LookupScope]) -> list[Need]:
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
        # Tensile asks for a kernel that is tuned for one GPU only on that GPU.
        indexed = {image.code.processor for image in candidates if image.is_indexed}
        tuned = {need.symbol: gpu for need in needs if (gpu := tuned_for(need.symbol)) in indexed} if indexed else {}
        for first, *others in targets.values():
            own = [need for need in needs if tuned.get(need.symbol) in (None, first.code.processor)] if tuned else needs
            if not others:
                self._needs[first] += own
                continue
            owners: dict[str, DeviceImage] = {}
            for image in (first, *others):
                for name in image.other_names():
                    owners.setdefault(name, image)
                owners.update(dict.fromkeys(image.definitions(), image))
            for need in own:
                self._needs[owners.get(need.symbol, first)].append(need)


class Paired(NamedTuple):
    images: tuple[DeviceImage, ...]
    without_image: list[tuple[HostCode, tuple[Need, ...]]]
    diagnostics: list[Diagnostic]


def pair(
    images: Sequence[DeviceImage],
    links: Mapping[LinkInputs, Sequence[SimulatedImage]],
    contents: Contents,
    owners: HostOfModule,
) -> Paired:
    """Gives the images the needs of all host code."""
    pairing = Pairing(images)
    diagnostics: list[Diagnostic] = []
    unreadable = {scope for part in contents.unreadable for scope in part.place.scopes}
    # A file with finished code is complete in itself, so it is checked even if no link takes it.
    left = {host: pairing.add_own(host, unreadable) for host in contents.hosts}
    owned = {host.scope for host in contents.hosts}
    bare = [i for i in images if not isinstance(i, SimulatedImage) and not i.scopes & owned and i.region != "data"]
    for group, own in links.items():
        for host in group.linked_hosts:
            if host in owners.fat:
                pairing.add_embedded(left[host], host, own)
                continue
            has_ir = any(owners.of.get(ir) is host for image in own for ir in image.link.taken)
            unmatched = pairing.add_loose(left[host], own if has_ir else [*own, *bare])
            if unmatched and (contents.ir or contents.finished):
                message = f"no device code for its {unmatched[0].language.upper()} look-ups was given"
                diagnostics.append(Unchecked(str(host.place.origin), message, (host.place.input,), in_needs=True))
    counted = {host for group in links for host in group.linked_hosts}
    members = (h for group in links if not group.product for h in group.hosts if left[h] and h not in counted)
    if skipped := list(dict.fromkeys(str(host.place.origin) for host in members)):
        diagnostics.append(
            f"the host link does not take {listing(skipped)}, so the names registered there are not "
            "checked; --whole-archive takes every member"
        )
    without_image = [(host, tuple(needs)) for host, needs in left.items() if needs and host.is_linked]
    return Paired(pairing.paired(images), without_image, diagnostics)


def with_raw_names(needs: Sequence[Need], known: Iterable[str]) -> Iterator[Need]:
    names = Names(known if needs else ())
    return (need._replace(symbol=name) for need in needs for name in names.needed(need.symbol))


def with_needs(images: Sequence[ImageT], needs: Sequence[Need], judged: Sequence[DeviceImage]) -> Sequence[ImageT]:
    """The images, with more names that those in `judged` must resolve."""
    if not needs:
        return images
    known = (name for i in images for name in (*i.definitions(), *i.other_names(), *(n.symbol for n in i.needs)))
    pairing = Pairing((*images, *judged))
    pairing.assign(list(with_raw_names(needs, known)), judged)
    return pairing.paired(images)
