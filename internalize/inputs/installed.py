"""Which package owns a file, from the metadata that pip, conda and dpkg install."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ..containers.file_system import FileSystem
from ..model import Package

Files = Iterator[tuple[Package, str, list[str]]]
"""Each package, with a folder and the files that it lists from there."""

_DPKG = "var/lib/dpkg"


class Installed:
    def __init__(self, files: FileSystem) -> None:
        self._files = files
        self._owners = cache(self._read)
        self._resolved = cache(lambda folder: files.resolved(folder) or folder)

    def owner(self, path: str, below: str = "") -> Package | None:
        """Only the metadata in or under the folder `below` counts."""
        path = folder = self._real(path)
        while folder != below and folder:
            folder = folder.rpartition("/")[0]
            # Reading a whole system's lists takes long, and it installs nothing in a home or build folder.
            if folder or re.match(r"usr/|opt/|lib|s?bin/", path):
                for package, start, listed in reversed(self._owners(folder).get(path.rpartition("/")[2], [])):
                    if self._real(f"{start}/{listed}") == path:
                        return package
        return None

    def _real(self, path: str) -> str:
        folder, _, name = path.rpartition("/")
        return f"{self._resolved(folder)}/{name}".lstrip("/")

    def _read(self, folder: str) -> dict[str, list[tuple[Package, str, str]]]:
        """By file name, so that links are followed only for the few paths that are asked about."""
        names = self._files.names_in(folder)
        if names.isdisjoint(("lib", "conda-meta", "var")) and not any(name.endswith(".dist-info") for name in names):
            return {}
        prefixes = (f"{folder}/lib/{name}" for name in self._files.names_in(f"{folder}/lib") if name[:6] == "python")
        sites = (folder, *(f"{prefix}/site-packages" for prefix in prefixes))
        found = (*(each for site in sites for each in self._pip(site)), *self._conda(folder), *self._dpkg(folder))
        by_name: dict[str, list[tuple[Package, str, str]]] = {}
        for package, start, paths in found:
            for path in paths:
                by_name.setdefault(path.rpartition("/")[2], []).append((package, start, path))
        return by_name

    def _pip(self, folder: str) -> Files:
        """A wheel that was only unzipped has no INSTALLER."""
        for name in sorted(name for name in self._files.names_in(folder) if name.endswith(".dist-info")):
            installer = self._files.text(f"{folder}/{name}/INSTALLER").strip()
            if installer != "conda" and (installer or folder.endswith("-packages")):
                project, _, version = name.removesuffix(".dist-info").partition("-")
                with suppress(csv.Error):
                    rows = csv.reader(self._files.text(f"{folder}/{name}/RECORD").splitlines())
                    spelled = _field(self._files.text(f"{folder}/{name}/METADATA"), "Name")
                    yield Package(spelled or project, version), folder, [row[0] for row in rows if row]

    def _conda(self, folder: str) -> Files:
        for name in sorted(name for name in self._files.names_in(f"{folder}/conda-meta") if name.endswith(".json")):
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                record = json.loads(self._files.text(f"{folder}/conda-meta/{name}"))
                yield Package(str(record["name"]), str(record["version"])), folder, list(map(str, record["files"]))

    def _dpkg(self, folder: str) -> Files:
        for stanza in filter(None, self._files.text(f"{folder}/{_DPKG}/status").split("\n\n")):
            name, architecture, version = (_field(stanza, key) for key in ("Package", "Architecture", "Version"))
            lists = (
                self._files.text(f"{folder}/{_DPKG}/info/{stem}.list") for stem in (f"{name}:{architecture}", name)
            )
            yield Package(name, version), folder, next(filter(None, lists), "").splitlines()


def _field(text: str, key: str) -> str:
    return match[1].strip() if (match := re.search(rf"(?m)^{key}:(.*)", text)) else ""
