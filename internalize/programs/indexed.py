"""Gives the names in each index to the code objects that its loader would search.

All the files of one library become one fat binary, from which a GPU loads every image that suits it. A file that is
missing becomes an empty image, so that each command sees its names fail as it sees any others.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from glob import has_magic

from ..containers.format import InputFile
from ..device.exports import Exports
from ..gpus.targets import CodeTarget, Gpu, select
from ..gpus.triples import AMDGPU, NVPTX
from ..indexes.format import GPU_IN_PATH, Lookup, gpu_in
from ..inputs.contents import Contents
from ..inputs.indexes import IndexFile
from ..inputs.machines import Deployment
from ..inputs.outcomes import Diagnostic, Unchecked
from ..model import LookupScope, Need, NestedPath
from ..producers import CUDA, HIP
from .images import CompiledImage, DeviceImage

_IN_BOTH_MODES = "gfx90a"
"""For other GPUs, Tensile's default build has one code object (Common.py, splitArchs)."""


def _key(file: NestedPath) -> NestedPath:
    return file.with_path(os.path.normpath(file.path) if file.parts else os.path.abspath(file.path))


def _folder(file: NestedPath) -> NestedPath:
    return file.with_path(os.path.dirname(file.path) or ".")


def _library_around(file: NestedPath, depth: int = 0) -> NestedPath:
    """The folder that holds a library's files for all GPUs."""
    names = os.path.dirname(os.path.normpath(file.path)).split("/")
    named = [at for at, name in enumerate(names) if GPU_IN_PATH.fullmatch(name) and at >= len(names) - 2]
    return file.with_path("/".join(names[: named[-1] if named else len(names) - depth]) or ".")


def with_indexes(
    images: Sequence[DeviceImage], contents: Contents, deployment: Deployment
) -> tuple[list[DeviceImage], list[Diagnostic]]:
    search = _Search(images, contents, deployment)
    for index in search.indexes.values():
        search.serve(index, "")
        for gpu in search.gpus_of(index):
            search.serve(index, gpu)
    checked: list[Diagnostic] = [InputFile(index.place.input, "checked") for index in contents.indexes]
    for file in (index.place.input for index in contents.indexes if index.lookups):
        if file not in search.used:
            checked.append(
                Unchecked(str(file), "nothing shows which GPU this index is for; its library is incomplete", (file,))
            )
    return [search.result(image) for image in (*images, *search.absent.values())], checked


class _Search:
    def __init__(self, images: Sequence[DeviceImage], contents: Contents, deployment: Deployment) -> None:
        self.indexes = {_key(index.place.input): index for index in contents.indexes}
        self.absent: dict[tuple[NestedPath, str], CompiledImage] = {}
        self._kinds = contents.index_kinds
        self.used: set[NestedPath] = set()
        self._needs: dict[DeviceImage, dict[str, Need]] = {}
        self._library: dict[DeviceImage, NestedPath] = {}
        self._served: set[tuple[NestedPath, str]] = set()
        self._asked = set(deployment.gpus)
        self._images: dict[NestedPath, list[CompiledImage]] = {}
        for image in (image for image in images if isinstance(image, CompiledImage)):
            self._images.setdefault(_key(image.inputs[0]), []).append(image)
        hosts = (_key(host.place.input) for host in contents.hosts if host.is_linked and host.by_string)
        self._hosts = {host: {image.code for image in self._images.get(host, ())} for host in hosts}
        # Each of these has its own outcome, and nothing is known of the names in it.
        self._unknown = {_key(item.file) for item in contents.inputs if item.outcome == "excluded"}
        self._unknown.update(_key(part.place.input) for part in contents.unreadable)
        for name, first in contents.links:
            self._images[_key(name)] = self._images.get(_key(first), [])
            if _key(first) in self._unknown:
                self._unknown.add(_key(name))
            if index := self.indexes.get(_key(first)):
                self.indexes[_key(name)] = index._replace(place=index.place._replace(origin=name, input=name))
        self._met = dict.fromkeys(
            (*self._images, *self.indexes, *self._unknown, *(_key(i.file) for i in contents.inputs))
        )
        self._in_folder: dict[NestedPath, list[NestedPath]] = {}
        for file in self._met:
            self._in_folder.setdefault(_folder(file), []).append(file)
        self._targets: dict[NestedPath, set[CodeTarget]] = {}

    def result(self, image: DeviceImage) -> DeviceImage:
        is_named = image in self._library
        if not (is_named or self._kinds.owns(image.inputs[0])):
            return image
        library = self._library.get(image) or _library_around(image.inputs[0])
        needs = (*image.needs, *self._needs.get(image, {}).values())
        return replace(
            image, needs=needs, has_host=is_named, places=(image.places[0].scoped(LookupScope(library, "index")),)
        )

    def _targets_around(self, index: IndexFile) -> set[CodeTarget]:
        """Those of the code in its folder, and of the host library that the folder belongs to."""
        if (folder := _folder(_key(index.place.input))) not in self._targets:
            images = (image for file in self._in_folder[folder] for image in self._images.get(file, ()))
            self._targets[folder] = {image.code for image in images} | self._targets_of_hosts(index)
        return self._targets[folder]

    def _targets_of_hosts(self, index: IndexFile) -> set[CodeTarget]:
        folder = _folder(_key(index.place.input))
        return {code for host, targets in self._hosts.items() if _owns(host, folder) for code in targets}

    def gpus_of(self, index: IndexFile) -> list[str]:
        """The GPUs for which the loader reads this index without being led to it by another."""
        named = {lookup.gpu for lookup in index.lookups} - {""}
        if gpu_in(os.path.basename(index.place.input.path)) or all(
            lookup.gpu or lookup.names for lookup in index.lookups
        ):
            return sorted(named)
        files = self._in_folder[_folder(_key(index.place.input))]
        named.update(gpu_in(os.path.basename(file.path)) for file in files if file in self._images)
        named.update(gpu_in(code.processor) for code in self._targets_of_hosts(index))
        return sorted(named - {""})

    def _modes(self, index: IndexFile, name: str) -> list[Gpu]:
        """The GPU in each xnack mode that something shows the library to be meant for."""
        gpu = Gpu.of(name)
        if "xnack" not in gpu.facts.traits or gpu.mode("xnack"):
            return [gpu]
        built = [code.gpu for code in self._targets_around(index) if code.processor == gpu.processor]
        asked = (other for other in self._asked if other.processor == gpu.processor)
        modes = {other.mode("xnack") or "-" for other in (*built, *asked)} or {"-"}
        if gpu.processor == _IN_BOTH_MODES and CodeTarget(gpu.processor) in self._targets_of_hosts(index):
            modes = {"-", "+"}
        return [gpu._replace(modes=(*gpu.modes, f"xnack{mode}")) for mode in sorted(modes, reverse=True)]

    def serve(self, index: IndexFile, gpu: str) -> None:
        """With no GPU, only the look-ups that do not depend on one."""
        if (index.place.input, gpu) in self._served:
            return
        self._served.add((index.place.input, gpu))
        modes = self._modes(index, gpu) if gpu else [None]
        is_for_any = not any(lookup.gpu or "{gpu}" in lookup.files[0] for lookup in index.lookups)
        for lookup in (lookup for lookup in index.lookups if lookup.gpu in ("", gpu)):
            if gpu or is_for_any:
                self.used.add(index.place.input)
                self._look_up(index, lookup, gpu, modes)

    def _matches(self, index: IndexFile, pattern: str) -> Iterator[NestedPath]:
        if not has_magic(pattern):
            yield from filter(self._met.__contains__, [_key(index.beside(pattern))])
            return
        top = _folder(_key(index.place.input))
        folders = [top] if "/" not in pattern else [f for f in self._in_folder if str(f).startswith(str(top))]
        for file in (file for folder in folders for file in self._in_folder[folder]):
            name = file.path if top.path == "." else file.path.removeprefix(os.path.join(top.path, ""))
            if name.count("/") == pattern.count("/") and fnmatchcase(name, pattern):
                yield file

    def _look_up(self, index: IndexFile, lookup: Lookup, gpu: str, modes: Sequence[Gpu | None]) -> None:
        patterns = [pattern.replace("{gpu}", gpu.partition(":")[0]) for pattern in lookup.files]
        files = list(dict.fromkeys(file for pattern in patterns for file in self._matches(index, pattern)))
        if others := [self.indexes[file] for file in files if file in self.indexes]:
            self.serve(others[0], gpu)
            return
        library = _library_around(index.place.input, index.depth)
        self._library.update((image, library) for file in files for image in self._images.get(file, ()))
        home, homes = _homes(patterns[0], files)
        for mode in modes:
            first_home, left = self._search(index, lookup.names, files, homes, mode)
            is_known = self._unknown.isdisjoint(homes if first_home else files)
            if is_known and (left or not (first_home or lookup.names)):
                target = gpu if len(modes) == 1 or not homes else str(mode)
                stand_in = first_home or self._absent(index, home, homes, target)
                self._add(stand_in, index, sorted(left) or [os.path.basename(stand_in.origin)])

    def _search(
        self, index: IndexFile, names: Sequence[str], files: list[NestedPath], homes: list[NestedPath], gpu: Gpu | None
    ) -> tuple[CompiledImage | None, set[str]]:
        """Gives each name to the first image that has it. Returns the image where the names belong, and those left."""
        loaded = {f: select(self._images.get(f, ()), gpu) if gpu else self._images.get(f, []) for f in files}
        left = set(names)
        for image in (image for images in loaded.values() for image in images):
            self._add(image, index, found := sorted(left & image.exports.kernels))
            left.difference_update(found)
        return next((loaded[file][0] for file in homes if loaded[file]), None), left

    def _add(self, image: CompiledImage, index: IndexFile, names: Sequence[str]) -> None:
        origin, is_amd = str(index.place.input), image.format == "code-object"
        need = Need(
            "", "kernel", f"the index {origin}", "host", (HIP if is_amd else CUDA).language, "indexed", origin=origin
        )
        self._needs.setdefault(image, {}).update({name: Need(name, *need[1:]) for name in names})

    def _absent(self, index: IndexFile, name: str, present: Sequence[NestedPath], gpu: str) -> CompiledImage:
        """An empty image in place of a file that is missing, or that holds nothing for the GPU."""
        suffix = "-" + gpu.rpartition(":")[2] if ":xnack" in gpu else ""
        # Where each mode has a file of its own, the other mode's file says nothing about this one.
        if any("-xnack" in os.path.basename(file.path) for file in present):
            stem, ending = os.path.splitext(name)
            name = stem + (suffix or "-xnack-") + ending
        file = index.beside(name)
        targets = ", ".join(sorted({image.target for image in self._images.get(_key(file), ())}))
        lack = (
            f"is built for {targets}"
            if targets
            else "holds no device code"
            if _key(file) in self._met
            else "is missing"
        )
        triple, format = (NVPTX, "cubin") if gpu.startswith("sm_") else (AMDGPU, "code-object")
        exports = Exports(format, triple, gpu, lack=lack)
        image = CompiledImage(
            origin=str(file), triple=triple, arch=gpu, format=format, places=(index.place,), exports=exports
        )
        image = self.absent.setdefault((file, gpu), image)
        self._library[image] = _library_around(index.place.input, index.depth)
        return image


def _homes(pattern: str, files: Sequence[NestedPath]) -> tuple[str, list[NestedPath]]:
    """The file where a look-up's names belong, and those of `files` that are it in some xnack mode."""
    home = re.sub(r"\[(.)\]", r"\1", pattern)
    return home, [f for f in files if _stem(f.path) == _stem(home)] or [f for f in files if has_magic(home)]


def _stem(path: str) -> str:
    return re.sub(r"-xnack[-+]", "", os.path.basename(path))


def _owns(host: NestedPath, folder: NestedPath) -> bool:
    """librocblas.so looks for its index in `library` beside itself, or under `rocblas`."""
    top = _folder(host)
    if top.with_path("") != folder.with_path(""):
        return False
    names = os.path.relpath(folder.path, top.path).split("/")
    return names[0] in ("library", os.path.basename(host.path).removeprefix("lib").partition(".")[0])
