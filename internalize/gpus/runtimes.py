"""Runtime releases, and what runtimes.txt says that each can load."""

from __future__ import annotations

import re
from functools import cache
from typing import Literal, NamedTuple

from ..base.tables import read_table
from ..errors import UsageError

Version = tuple[int, ...]
Kind = Literal[
    "code-object", "bundle", "generic", "spirv", "hip-generic-on", "hip-prefers-exact", "gpu", "ptx", "cubin",
    "driver", "sm", "hip-goes-on", "hip-force-spirv", "hip-uuid", "hip-spaces", "node-override", "zstd",
]  # fmt: skip
_TITLES = {"rocm": "ROCm", "cuda": "CUDA", "libomptarget": "libomptarget"}
RUN: dict[str, list[Version]] = {"rocm": [(6, 1), (6, 3), (6, 4), (7, 2)], "libomptarget": [(19,), (22,)]}


def _version(text: str) -> Version:
    return tuple(map(int, re.findall(r"\d+", text)))


class Release(NamedTuple):
    runtime: str
    version: Version

    @classmethod
    def of(cls, text: str) -> Release:
        match = re.fullmatch(
            r"(rocm|hip|cuda|libomptarget|llvm)[-_ =]*(\d{1,3})(\.\d{1,3})?(?:\.[-\w.]+)?", text.lower().strip()
        )
        runtime = {"hip": "rocm", "llvm": "libomptarget"}.get(match[1], match[1]) if match else ""
        if not match or not (match[3] or runtime == "libomptarget"):
            raise UsageError(f"--runtime takes a release such as rocm-6.3, cuda-12.4 or libomptarget-19, not '{text}'")
        return cls(runtime, _version(match[2] + (match[3] if runtime != "libomptarget" else "")))

    def __str__(self) -> str:
        return f"{self.runtime}-{'.'.join(map(str, self.version))}"

    @property
    def title(self) -> str:
        return f"{_TITLES[self.runtime]} {'.'.join(map(str, self.version))}"

    @property
    def as_installed(self) -> str:
        """A CUDA release here is always the newest that the driver supports."""
        return f"a driver for {self.title}" if self.runtime == "cuda" else self.title


@cache
def _table() -> dict[tuple[str, str, str], dict[str, str]]:
    return {(row["runtime"], row["feature"], row["detail"]): row for row in read_table(__file__, "runtimes.txt")}


def _includes(ranges: str, version: Version) -> bool:
    bounds = ((text.split("-")[0], text.split("-")[-1]) for text in ranges.split())
    return any(_version(low) <= version and (not high or version <= _version(high)) for low, high in bounds)


class RuntimeFeature(NamedTuple):
    """Something that an image asks of a runtime."""

    runtime: str
    kind: Kind
    detail: str = ""

    @property
    def _row(self) -> dict[str, str] | None:
        return _table().get(self)

    @property
    def is_listed(self) -> bool:
        return self._row is not None

    @property
    def oldest(self) -> Release | None:
        """The oldest release that is known to have it."""
        first = self._row["loads"].partition("-")[0] if self._row else ""
        return Release(self.runtime, _version(first)) if first else None

    def is_missing_from(self, release: Release | None) -> bool:
        return release is not None and self.is_in(release) is False

    def is_in(self, release: Release) -> bool | None:
        """None if that is unknown."""
        if (row := self._row) is None:
            return None
        if _includes(row["loads"], release.version):
            return True
        return False if row["refuses"] == "older" or _includes(row["refuses"], release.version) else None


def cuda_of_driver(major: int) -> Release | None:
    """Drivers for Windows and WSL have numbers above their branch's."""
    branches = (int(detail) for _, kind, detail in _table() if kind == "driver" and int(detail) <= major)
    return RuntimeFeature("cuda", "driver", str(max(branches, default=0))).oldest


def last_cuda_for(processor: str) -> int | None:
    """The last major release of the toolkit that builds code for a GPU. None if the newest one still does."""
    row = _table().get(("cuda", "builds", processor))
    return _version(row["loads"])[0] if row else None


def known_releases() -> list[Release]:
    """Those that were run, and the CUDA drivers that are still in use. The oldest come first."""
    drivers = (cuda_of_driver(int(detail)) for _, kind, detail in _table() if kind == "driver")
    return [*(Release(runtime, version) for runtime in RUN for version in RUN[runtime]), *filter(None, drivers)]
