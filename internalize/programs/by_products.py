"""The loose images that -save-temps and nvcc -keep leave beside the program that they went into."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..gpus.triples import family
from ..host.format import HostCode
from .images import CompiledImage, DeviceImage


def with_by_products(
    images: Sequence[DeviceImage], prelinked: Sequence[CompiledImage], hosts: Iterable[HostCode]
) -> Sequence[DeviceImage]:
    """A by-product gets the needs that it serves in its program. Any other loose image stays unchecked."""
    # The linker wrapper leaves an object that holds the image and names no symbol.
    in_hosts = {host.scope for host in hosts if host.is_linked or host.needs}
    compiled = [image for image in images if isinstance(image, CompiledImage) and image.region != "data"]
    loose = [image for image in compiled if not (image.has_host or image.needs) and in_hosts.isdisjoint(image.scopes)]
    if not loose:
        return images
    by_kernels: dict[frozenset[str], list[CompiledImage]] = {}
    for image in _with_link_inputs([image for image in compiled if not in_hosts.isdisjoint(image.scopes)], prelinked):
        by_kernels.setdefault(frozenset(image.exports.kernels), []).append(image)
    found: dict[DeviceImage, DeviceImage] = {}
    for image in loose:
        if copy := next((c for c in by_kernels.get(frozenset(image.exports.kernels), ()) if _became(image, c)), None):
            found[image] = replace(image, needs=copy.needs, has_host=True)
    return [found.get(image, image) for image in images]


def _with_link_inputs(embedded: Sequence[CompiledImage], prelinked: Sequence[CompiledImage]) -> Iterator[CompiledImage]:
    """The input of a device link has only its share of the program's needs."""
    yield from embedded
    for part in prelinked:
        if whole := next((image for image in embedded if image.inputs == part.inputs and image.needs), None):
            yield replace(part, needs=tuple(filter(part.exports.resolves, whole.needs)))


def _became(loose: CompiledImage, embedded: CompiledImage) -> bool:
    """A link or an assembler may have come between the two. Otherwise they are the same file."""
    if family(loose.triple) != family(embedded.triple) or loose.code.gpu != embedded.code.gpu:
        return False
    is_earlier_form = loose.format == "ptx" or loose.exports.relocatable != embedded.exports.relocatable
    # A fat binary pads each image to eight bytes.
    has_same_size = loose.format == embedded.format and 0 <= embedded.size - loose.size < 8
    return (is_earlier_form or has_same_size) and all(map(loose.exports.resolves, embedded.needs))
