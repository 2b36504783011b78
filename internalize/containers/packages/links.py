"""Links inside a package, which are followed as they would be once it is unpacked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ..endings import dangling
from ..format import Part
from ..reader import Bytes

_MOST_STEPS = 256


def _resolved(path: str, links: Mapping[str, str]) -> str | None:
    """A target that starts with / counts from the top of the package."""
    done: list[str] = []
    left = path.split("/")[::-1]
    for _ in range(_MOST_STEPS):
        if not left:
            return "/".join(done)
        if (name := left.pop()) == "..":
            del done[-1:]
        elif (target := links.get("/".join((*done, name)))) is not None:
            done = [] if target.startswith("/") else done
            left += target.split("/")[::-1]
        elif name not in ("", "."):
            done.append(name)
    return None


def followed(links: Mapping[str, str], files: Iterable[Part], package: Bytes) -> Iterator[Part]:
    """`links` gives each link's target as it is written."""
    by_name = {part.name: part for part in files}
    for name, target in links.items():
        if part := by_name.get(_resolved(name, links) or ""):
            yield part._replace(name=name, same_as=part.name)
        elif cause := dangling(name, target):
            yield Part(name, package.error(cause), kind="file")
