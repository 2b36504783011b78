"""Gives the names of --need, --need-file or a log to the images that they are meant for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..base.textio import PathLike
from ..base.typed_names import Names
from ..gpus.triples import family
from ..inputs.indexes import IndexKinds
from ..inputs.patterns import FilePatterns
from ..model import Need
from .images import DeviceImage, SimulatedImage
from .pairing import Pairing


def with_raw_names(needs: Sequence[Need], known: Iterable[str]) -> Iterator[Need]:
    names = Names(known if needs else ())
    return (need._replace(symbol=name) for need in needs for name in names.needed(need.symbol))


def with_requested(
    images: Sequence[DeviceImage],
    needs: Sequence[Need],
    judged: Sequence[DeviceImage],
    paths: Sequence[PathLike],
    kinds: IndexKinds,
) -> Sequence[DeviceImage]:
    """A name is checked in each program that has it, and in the others on the targets that those programs lack."""
    if not needs:
        return images
    names: dict[object, set[str]] = {}
    for image in judged:
        names.setdefault(_program(image), set()).update(image.definitions(), image.other_names())
    known, pairing = set[str]().union(*(image.all_names() for image in images)), Pairing(images)
    for candidates, batch in _by_files(needs, judged, paths):
        by_owners: dict[frozenset[object], list[Need]] = {}
        for need in with_raw_names(batch, known):
            by_owners.setdefault(frozenset(key for key in names if need.symbol in names[key]), []).append(need)
        for having, alike in by_owners.items():
            covered = {_target(image) for image in candidates if _program(image) in having}
            by_program: dict[object, list[DeviceImage]] = {}
            for image in candidates:
                if _program(image) in having or _target(image) not in covered:
                    by_program.setdefault(_program(image) if _program(image) in having else (), []).append(image)
            for meant in by_program.values():
                pairing.assign_requested(alike, meant, kinds)
    return pairing.paired(images)


def _by_files(
    needs: Sequence[Need], images: Sequence[DeviceImage], paths: Sequence[PathLike]
) -> Iterator[tuple[Sequence[DeviceImage], list[Need]]]:
    """NAME@PATTERN is for the files that match. If none does, the @ is part of the name, as on Windows."""
    matching: dict[str, Sequence[DeviceImage]] = {"": images}
    batches: dict[str, list[Need]] = {}
    for need in needs:
        name, _, pattern = need.symbol.rpartition("@")
        if name and pattern not in matching:
            files = FilePatterns([pattern], paths)
            matching[pattern] = [image for image in images if any(files.matching(p.origin) for p in image.places)]
        if name and pattern and matching[pattern]:
            batches.setdefault(pattern, []).append(need._replace(symbol=name))
        else:
            batches.setdefault("", []).append(need)
    return ((matching[pattern], batch) for pattern, batch in batches.items())


def _program(image: DeviceImage) -> object:
    """Loose compiled files are one program's code for its several targets."""
    if image.is_indexed:
        return image.places[0].scopes[-1]
    return image.inputs if image.scopes or isinstance(image, SimulatedImage) else None


def _target(image: DeviceImage) -> tuple[str, str]:
    return family(image.triple), image.arch
