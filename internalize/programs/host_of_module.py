"""Which host file each module of device IR was compiled with."""

from __future__ import annotations

from ..host.format import HostCode
from ..inputs.contents import Contents, DeviceIR
from ..model import LookupScope


class HostOfModule:
    def __init__(self, contents: Contents) -> None:
        hosts, ir = contents.hosts, contents.ir
        by_scope = {host.scope: host for host in hosts}
        self.embedding: dict[DeviceIR, HostCode] = {}
        """For a module that is inside its host file."""
        for module in ir:
            # The bitcode of -fembed-bitcode has no offload label, and the file around it is not its host.
            scope = next((scope for scope in module.place.scopes if scope in by_scope), None)
            if scope and module.place.role == "device":
                self.embedding[module] = by_scope[scope]
        self.fat = set(self.embedding.values())
        # `--offload-host-only` and `--offload-device-only` give two files with the same source or the same names.
        apart = [host for host in hosts if host not in self.fat and not host.is_linked and (host.needs or host.module)]
        by_source = {host.module.source_filename: host for host in apart if host.module}
        by_name = {need.symbol: host for host in apart for need in host.needs}
        self.of = dict(self.embedding)
        for module in ir:
            outline = module.unit.outline
            if apart and module not in self.of:
                names = (name for name, symbol in outline.symbols.items() if symbol.defined and name in by_name)
                is_named = outline.source_filename not in ("", "<string>", "<stdin>", "-")
                if host := (is_named and by_source.get(outline.source_filename)) or by_name.get(next(names, "")):
                    self.of[module] = host
        self.with_ir = set(self.of.values())
        self.stated: dict[LookupScope, set[str]] = {}
        """By scope, the names that containers list with their images, as SYCL's do."""
        for code in contents.finished:
            for scope in code.place.scopes[:1]:
                self.stated.setdefault(scope, set()).update(code.place.kernels, code.place.variables)
