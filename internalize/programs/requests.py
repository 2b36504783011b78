"""Gives the names of --need and --need-file to the images that they are meant for."""

from __future__ import annotations

from collections.abc import Sequence

from ..base.textio import PathLike
from ..gpus.triples import family
from ..inputs.patterns import FilePatterns
from ..model import Need
from .images import DeviceImage, SimulatedImage
from .pairing import Pairing, with_raw_names


def _owner(image: DeviceImage) -> object:
    """Loose finished files are one program's code for its several targets."""
    if image.is_indexed:
        return image.places[0].scopes[-1]
    return image.inputs if image.scopes or isinstance(image, SimulatedImage) else None


def with_requested(
    images: Sequence[DeviceImage], needs: Sequence[Need], judged: Sequence[DeviceImage], paths: Sequence[PathLike]
) -> Sequence[DeviceImage]:
    if not needs:
        return images
    by_file: dict[str, list[DeviceImage]] = {"": list(judged)}
    batches: dict[str, list[Need]] = {}
    for need in needs:
        name, _, pattern = need.symbol.rpartition("@")
        if name and pattern not in by_file:
            files = FilePatterns([pattern], paths)
            by_file[pattern] = [image for image in judged if any(files.matching(p.origin) for p in image.places)]
        is_tied = bool(name and pattern and by_file[pattern])  # Otherwise the @ is part of the name, as on Windows.
        batches.setdefault(pattern * is_tied, []).append(need._replace(symbol=name) if is_tied else need)
    pairing = Pairing(images)
    owners: dict[object, set[str]] = {}
    for image in judged:
        owners.setdefault(_owner(image), set()).update(image.definitions(), image.other_names())
    known = set[str]().union(*owners.values(), (need.symbol for image in images for need in image.needs))
    for pattern, batch in batches.items():
        alike: dict[tuple[object, ...], list[Need]] = {}
        for need in with_raw_names(batch, known):
            alike.setdefault(tuple(owner for owner in owners if need.symbol in owners[owner]), []).append(need)
        for having, own in alike.items():
            # Another program is asked only for a target that those which have the name do not cover.
            covered = {(family(i.triple), i.arch) for i in by_file[pattern] if _owner(i) in having}
            meant = (i for i in by_file[pattern] if _owner(i) in having or (family(i.triple), i.arch) not in covered)
            pairing.assign(own, list(meant))
    return pairing.paired(images)
