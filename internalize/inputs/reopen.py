"""Reads an input file again, for the rules that need more of it than the first reading kept."""

from __future__ import annotations

from ..containers import CONTAINERS
from ..containers.budget import Budget
from ..containers.format import Container
from ..containers.reader import Bytes, map_file
from ..errors import InputError
from ..model import NestedPath
from ..options import Limits
from .file_systems import FileSystems


def reopen(file: NestedPath, systems: FileSystems, limits: Limits) -> Bytes:
    """The file may be on disk, or at any depth in a package."""
    files, path = systems.address_of(file)
    if file.parts and (member := files.read(path)):
        return member.named(file)
    data = map_file(file.file)
    budget = Budget(limits, data.size)
    for name in file.parts:
        data = _member(data, name, budget)
    return data.named(file)


def _member(package: Bytes, name: str, budget: Budget) -> Bytes:
    container = next((c for c in CONTAINERS if isinstance(c, Container) and c.recognise(package)), None)
    for part in container.parts(package, budget) if container else ():
        if part.name == name and part.kind != "link":
            data = part.data() if callable(part.data) else part.data
            if isinstance(data, InputError):
                raise data
            return data
    raise package.error(f"{name} cannot be read a second time")
