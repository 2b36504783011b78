"""Container images: an OCI layout, or what `docker save` writes. An image is the file system that its layers leave.

The rules are those of the OCI image specification, in image-layout.md and layer.md.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...errors import InputError
from ..budget import Budget
from ..file_system import FileSystem, resolved
from ..format import Part
from ..reader import Bytes
from . import stream, tar
from .links import followed

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_MOST_INDEXES = 8
Tree = dict[str, "Tree | Part | str"]
"""A folder. A string is the target of a symbolic link."""


class ContainerImage(NamedTuple):
    name: str
    """Its tag and platform."""
    layers: Sequence[str]
    library_path: str


def is_store(store: FileSystem) -> bool:
    names = store.names_in("")
    if {"oci-layout", "index.json"} <= names:
        return True
    return "manifest.json" in names and all(key in store.text("manifest.json") for key in ('"Layers"', '"Config"'))


def images_in(store: FileSystem) -> list[ContainerImage]:
    try:
        if "oci-layout" in store.names_in(""):
            found = list(_in_index(store, _json(store, "index.json"), "", 0))
        else:
            listed = _json(store, "manifest.json")
            found = [_image(store, "".join((m.get("RepoTags") or [])[:1]), m["Config"], m["Layers"]) for m in listed]
    except (LookupError, TypeError, AttributeError) as error:
        raise _damaged(store, f"a manifest lacks a value or has one of the wrong kind ({error})") from None
    if not found:
        raise _damaged(store, "it has no manifest for Linux")
    return list({tuple(image.layers): image for image in found}.values())


def _damaged(store: FileSystem, cause: str) -> InputError:
    return InputError(str(store.file_at("")).rstrip("/> "), f"damaged container image: {cause}")


def _json(store: FileSystem, path: str) -> Any:
    try:
        return json.loads(store.text(path))
    except (ValueError, RecursionError):
        raise _damaged(store, f"{path} is missing or is not JSON") from None


def _blob(descriptor: dict[str, str]) -> str:
    return "blobs/" + descriptor["digest"].replace(":", "/")


def _in_index(store: FileSystem, index: Any, tag: str, depth: int) -> Iterator[ContainerImage]:
    """An index lists every platform, even if only one was pulled. Attestations have the platform `unknown`."""
    listed = [entry for entry in index["manifests"] if entry.get("platform", {}).get("os", "linux") == "linux"]
    pulled = [entry for entry in listed if not entry.get("platform") or store.read(_blob(entry))]
    for entry in {_blob(entry): entry for entry in pulled}.values():
        manifest = _json(store, _blob(entry))
        name = entry.get("annotations", {}).get("org.opencontainers.image.ref.name", tag)
        if "manifests" in manifest and depth < _MOST_INDEXES:
            yield from _in_index(store, manifest, name, depth + 1)
        else:
            yield _image(store, name, _blob(manifest["config"]), list(map(_blob, manifest["layers"])))


def _image(store: FileSystem, tag: str, config_file: str, layers: Sequence[str]) -> ContainerImage:
    config = _json(store, config_file)
    variables = dict(line.partition("=")[::2] for line in (config.get("config") or {}).get("Env") or ())
    name = f"{tag} {config.get('architecture', '')}".strip()
    return ContainerImage(name, list(map(str, layers)), variables.get("LD_LIBRARY_PATH", ""))


def files_of(image: ContainerImage, store: FileSystem, budget: Budget) -> list[Part]:
    tree, nothing = _Layers(), Bytes(b"", store.file_at(""))
    for path in image.layers:
        if not (layer := store.read(path)):
            raise _damaged(store, f"the layer {path} is missing")
        layer = layer.named(store.file_at(path))
        budget.allow_for(layer)
        tree.add(stream.decompressed(layer, budget) if stream.CONTAINER.recognise(layer) else layer, budget)
    files: dict[int, Part] = {}
    links = {}
    for path, node in tree.walk():
        if isinstance(node, str):
            links[path] = node
        elif id(node) in files:
            links[path] = f"/{files[id(node)].name}"
        else:
            files[id(node)] = node._replace(name=path)
    return [*files.values(), *followed(links, files.values(), nothing)]


class _Layers:
    def __init__(self) -> None:
        self._top: Tree = {}

    def add(self, layer: Bytes, budget: Budget) -> None:
        entries = [(*_split(info.name), info, file) for info, file in tar.entries(layer, budget)]
        for folder, name, *_ in entries:  # A whiteout acts only on the layers below its own.
            if name.startswith(_WHITEOUT) and isinstance(below := self._at(self._resolved(folder)), dict):
                for gone in list(below) if name == _OPAQUE else [name.removeprefix(_WHITEOUT)]:
                    below.pop(gone, None)
        for folder, name, info, file in entries:
            if not name or name.startswith(_WHITEOUT):
                continue
            parent = self._folder(folder)
            if info.isdir():
                parent[name] = old if isinstance(old := parent.get(name), dict) else {}
            elif info.islnk():
                parent[name] = self._hard_link(info.linkname, layer)
            elif file or info.issym():
                parent[name] = file or info.linkname
            else:
                parent.pop(name, None)  # A device or a pipe takes its place.

    def _hard_link(self, target: str, layer: Bytes) -> Part | str:
        folder, name = _split(target)
        if not isinstance(node := self._at(f"{self._resolved(folder)}/{name}"), Part | str):
            raise layer.error(f"damaged layer: it has a hard link to {target}, which is not a file")
        return node

    def _resolved(self, path: str) -> str:
        return resolved(path, lambda step: node if isinstance(node := self._at(step), str) else None) or ""

    def _at(self, path: str) -> Tree | Part | str | None:
        node: Tree | Part | str | None = self._top
        for name in filter(None, path.split("/")):
            node = node.get(name) if isinstance(node, dict) else None
        return node

    def _folder(self, path: str) -> Tree:
        """It is made if it does not exist."""
        folder = self._top
        for name in filter(None, self._resolved(path).split("/")):
            if not isinstance(inner := folder.get(name), dict):
                inner = folder[name] = {}
            folder = inner
        return folder

    def walk(self) -> Iterator[tuple[str, Part | str]]:
        pending: list[tuple[str, Tree | Part | str]] = [("", self._top)]
        while pending:
            path, node = pending.pop()
            if isinstance(node, dict):
                pending += ((f"{path}/{name}", node[name]) for name in sorted(node, reverse=True))
            else:
                yield path[1:], node


def _split(name: str) -> tuple[str, str]:
    """The folder and the last name. As when a layer is unpacked, `..` stops at the top."""
    folder, _, last = (resolved(name, lambda _: None) or "").rpartition("/")
    return folder, last
