"""Programs and their fat binaries. From each fat binary, the runtime loads one image for a GPU."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..gpus.targets import CodeTarget, Gpu, select
from ..inputs.contents import Contents
from ..model import Origin, Scope
from .images import DeviceImage


@dataclass(frozen=True, eq=False)
class FatBinary:
    """The images of one piece of code, for different targets. Loose files together count as one."""

    images: Sequence[DeviceImage]
    unread: Sequence[CodeTarget] = ()
    """The targets of its images that could not be read."""
    inputs: Sequence[FatBinary] = ()
    """If nvcc's device link made it, that link's inputs. The driver links them again when no image fits."""

    @property
    def is_empty(self) -> bool:
        return all(image.is_empty for image in self.images)

    def select(self, gpu: Gpu) -> list[DeviceImage]:
        return select((image for image in self.images if not image.lacks_processor), gpu)

    def serves(self, gpu: Gpu) -> bool:
        relinks = bool(self.inputs) and all(part.select(gpu) for part in self.inputs)
        return bool(self.select(gpu)) or relinks or any(code.runs_on(gpu) for code in self.unread)


class Program(NamedTuple):
    """One executable, library or link, with its own device code."""

    file: Origin
    fat_binaries: list[FatBinary]


def _by_scope(images: Iterable[DeviceImage]) -> dict[tuple[Scope | None, bool], list[DeviceImage]]:
    groups: dict[tuple[Scope | None, bool], list[DeviceImage]] = {}
    for image in images:
        for place in image.places:
            # The linker wrapper writes one OffloadBinary for each target; together they are the fat binary.
            scope = place.scopes[0 if place.driver == "linker-wrapper" else -1] if place.scopes else None
            groups.setdefault((scope, image.region == "data"), []).append(image)
    return groups


def programs_of(images: Iterable[DeviceImage], prelinked: Iterable[DeviceImage], contents: Contents) -> list[Program]:
    inputs: dict[Origin, list[FatBinary]] = {}
    for part in map(FatBinary, _by_scope(prelinked).values()):
        inputs.setdefault(part.images[0].inputs[0], []).extend([] if part.is_empty else [part])
    unread: dict[Scope | None, list[CodeTarget]] = {}
    for _, place in contents.unreadable:
        for scope in place.scopes or (None,):
            unread.setdefault(scope, []).append(CodeTarget.of(place.arch))
    device_links = {scope for host in contents.hosts for scope in host.device_links}
    programs: dict[Origin, Program] = {}
    for (scope, _), group in _by_scope(images).items():
        file = group[0].inputs[0]
        fat_binary = FatBinary(group, unread.get(scope, ()), inputs.get(file, ()) if scope in device_links else ())
        programs.setdefault(file, Program(file, [])).fat_binaries.append(fat_binary)
    return list(programs.values())
