"""Links inside a package, which are followed as they would be once it is unpacked."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ..endings import dangling
from ..file_system import resolved
from ..format import Part
from ..reader import Bytes


def followed(links: Mapping[str, str], files: Iterable[Part], package: Bytes) -> Iterator[Part]:
    """`links` gives each link's target as it is written. A target that starts with / counts from the package's top."""
    by_name, nothing = {part.name: part for part in files}, package.slice(0, 0, "")
    for name, target in links.items():
        yield Part(name, nothing, kind="link", same_as=target)
        if part := by_name.get(resolved(name, links.get) or ""):
            yield part._replace(name=name, same_as=part.name)
        elif cause := dangling(name, target):
            yield Part(name, package.error(cause), kind="file")
