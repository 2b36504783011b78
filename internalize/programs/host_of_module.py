"""Which host file each module of device IR was compiled with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..host.format import HostCode
from ..inputs.contents import Contents, DeviceIR


class HostOfModule:
    def __init__(self, contents: Contents) -> None:
        self.embedding = dict(_embedded(contents))
        """For a module that is inside its host file."""
        self.fat = set(self.embedding.values())
        apart = [h for h in contents.hosts if h not in self.fat and not h.is_linked and (h.needs or h.module)]
        self.of = self.embedding | dict(_apart((m for m in contents.ir if apart and m not in self.embedding), apart))


def _embedded(contents: Contents) -> Iterator[tuple[DeviceIR, HostCode]]:
    by_scope = {host.scope: host for host in contents.hosts}
    # The bitcode of -fembed-bitcode has no offload label, and the file around it is not its host.
    for module in (module for module in contents.ir if module.place.role == "device"):
        if host := next(filter(None, map(by_scope.get, module.place.scopes)), None):
            yield module, host


def _apart(modules: Iterable[DeviceIR], hosts: Sequence[HostCode]) -> Iterator[tuple[DeviceIR, HostCode]]:
    """--offload-host-only and --offload-device-only give two files with the same source or the same names."""
    by_source = {host.module.source_filename: host for host in hosts if host.module}
    for unnamed in ("", "<string>", "<stdin>", "-"):
        by_source.pop(unnamed, None)
    by_name = {need.symbol: host for host in hosts for need in host.needs}
    for module in modules:
        outline = module.unit.outline
        by_names = (by_name[name] for name, symbol in outline.symbols.items() if symbol.defined and name in by_name)
        if host := by_source.get(outline.source_filename) or next(by_names, None):
            yield module, host
