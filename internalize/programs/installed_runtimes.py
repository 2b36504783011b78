"""The release of the runtime that each program would load."""

from __future__ import annotations

from ..gpus.runtimes import Release
from ..inputs.contents import Contents
from ..inputs.libraries import programs_among, release_of
from ..model import NestedPath


def installed_runtimes(contents: Contents, *, trusts_this_machine: bool) -> dict[NestedPath, list[Release]]:
    """A runtime that lies outside the inputs says nothing about another machine, unless `trusts_this_machine`."""
    systems, given = contents.systems, set(contents.hosts)
    found: dict[NestedPath, dict[Release, None]] = {}
    for program in programs_among(contents.hosts) if any(host.needs for host in given) else ():
        libraries = [library for search in contents.linker.searches(program) for library in search.found]
        trusted = (
            library.address.real.path
            for library in libraries
            if trusts_this_machine or library.host in given or library.address.files is not systems.machine
        )
        releases = dict.fromkeys(filter(None, map(release_of, trusted)))
        for host in (program, *(library.host for library in libraries)) if releases else ():
            found.setdefault(host.place.input, {}).update(releases)
    return {file: list(releases) for file, releases in found.items()}
