"""Whether a file could have gone into a finished program, so that the program can be checked in its place.

Only content counts: names, targets and compilation ids. `Analysis` then also asks whether the link would lose a name
that the program has.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..device.exports import Exports
from ..gpus.targets import CodeTarget
from ..gpus.triples import family
from ..host.format import HostCode
from ..host.inferred import inferred_needs
from ..inputs.contents import Contents, DeviceIR
from ..model import LookupScope
from .host_of_module import HostOfModule

LinkFile = HostCode | DeviceIR
"""A host object with its device IR, or device IR alone."""
_UNIT_ID = "__hip_cuid_"


def names_in(module: DeviceIR) -> set[str]:
    """The names that a module shows the host to need."""
    return {need.symbol for need in inferred_needs(module.unit.outline)}


class Lineage:
    def __init__(self, contents: Contents, hosts: HostOfModule) -> None:
        self._hosts = hosts
        self._modules: dict[LinkFile, list[DeviceIR]] = {}
        for module in contents.ir:
            self._modules.setdefault(hosts.of.get(module, module), []).append(module)
        self._images: dict[LookupScope, list[Exports]] = {}
        self._needed = {host.scope: {need.symbol for need in host.needs} for host in contents.hosts if contents.ir}
        for code in contents.compiled if contents.ir else ():
            for scope in code.place.scopes[:1]:
                self._images.setdefault(scope, []).append(code.exports)
                self._needed.setdefault(scope, set()).update(code.place.kernels, code.place.variables)
        self.doubts: dict[LinkFile, str] = {}
        """A note for each file that looks like a part of a program, and is not."""

    def has_device_code(self, program: HostCode) -> bool:
        return program.scope in self._images

    def shows_no_flag(self, program: HostCode) -> bool:
        """The AMDGPU flag deletes every variable that no code uses."""
        return any(image.unreferenced for image in self._images.get(program.scope, ()))

    def parts_of(self, program: HostCode, hosts: Sequence[HostCode], ir: Sequence[DeviceIR]) -> set[LinkFile]:
        """The files that could have gone into a program. It looks up every name that they do."""
        needed = self._needed[program.scope]
        found: list[LinkFile] = [
            host for host in hosts if host.needs and host in self._modules and needed >= self._needed[host.scope]
        ]
        for module in (m for m in ir if m not in self._hosts.of or not self._hosts.of[m].needs):
            # Only the kernels have to match, since device IR also names variables that the host does not use.
            kernels = {name for name, s in module.unit.outline.symbols.items() if s.is_kernel and s.defined}
            if needed & names_in(module) and kernels <= needed:
                found.append(self._hosts.of.get(module, module))
        return {file for file in found if self._fits(file, program)}

    def is_output(self, program: HostCode, hosts: Sequence[HostCode]) -> bool:
        """Whether the file at a link command's -o could have been made from the command's objects as they now are."""
        needed, objects = self._needed.get(program.scope), [host for host in hosts if host in self._modules]
        for host in (host for host in objects if needed and not host.place.member and not program.problems):
            if self._needed[host.scope] - (needed or set()):
                self._doubt(host, "has names that are not in", program)
                return False
        return all(self._fits(host, program) for host in objects if host.needs)

    def _fits(self, file: LinkFile, program: HostCode) -> bool:
        modules, images = self._modules.get(file, []), self._images.get(program.scope, [])
        if _is_another_compilation(modules, images):
            self._doubt(file, "is from another compilation than", program)
        elif images and _has_other_targets(file, modules, images):
            self._doubt(file, "is built for other GPUs than", program)
        else:
            return True
        return False

    def _doubt(self, file: LinkFile, difference: str, program: HostCode) -> None:
        self.doubts[file] = f"{file.place.input} {difference} {program.place.input}, so both are checked"


def _is_another_compilation(modules: Sequence[DeviceIR], images: Sequence[Exports]) -> bool:
    """HIP gives each compilation a variable with an id in its name."""
    linked = {name for image in images for name in image.variables if name.startswith(_UNIT_ID)}
    tables = (module.unit.outline.symbols for module in modules if linked)
    ids = ({name for name in symbols if name.startswith(_UNIT_ID) and symbols[name].defined} for symbols in tables)
    return any(unit and unit.isdisjoint(linked) for unit in ids)


def _has_other_targets(file: LinkFile, modules: Sequence[DeviceIR], images: Sequence[Exports]) -> bool:
    """It has code for a GPU that the program lacks, or the program has its names on a GPU that it has no code for."""

    def becomes(module: DeviceIR, image: Exports) -> bool:
        is_open = not module.arch or not image.arch or family(image.triple) == "spir"
        return is_open or module.code.runs_on(CodeTarget.of(image.arch).gpu)

    if not all(any(becomes(module, image) for image in images) for module in modules):
        return True
    needs = file.needs if isinstance(file, HostCode) and file.table else ()
    uncovered = (image for image in images if not any(becomes(module, image) for module in modules))
    return any(needs and all(map(image.resolves, needs)) for image in uncovered)
