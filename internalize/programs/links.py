"""Groups device IR into one link for each target, and picks the archive members that it takes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from ..base.names import listing
from ..containers.format import ContainerContext
from ..gpus.targets import CodeTarget
from ..gpus.triples import same_platform
from ..inputs.contents import DeviceIR
from ..link_commands.command import LinkCommand
from ..model import Module, NestedPath
from ..options import Limits
from ..passes.archives import link_input, select

if TYPE_CHECKING:
    from ..ir.reader import Unit


@dataclass(frozen=True, eq=False)
class DeviceLink:
    """The device IR that one run of the linker turns into one image."""

    triple: str
    arch: str
    taken: Sequence[DeviceIR] = ()
    left_out: Sequence[DeviceIR] = ()
    """Archive members that nothing in the link refers to."""
    builtins: Sequence[Unit] = ()
    hosted: Collection[DeviceIR] = ()
    """The files whose host side was given. The needs of the others have to be inferred."""
    absent: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The objects of the same program that have no code for this target, each with the targets that it has."""
    targets: Sequence[DeviceLink] = ()
    """The links of the same program for each of its targets."""
    command: LinkCommand | None = None
    flag_is_unused: bool = False

    @classmethod
    def of(cls, modules: Sequence[Module], builtins: Sequence[Module], limits: Limits, arch: str = "") -> DeviceLink:
        """For modules that are in memory."""
        from ..ir.reader import Unit

        places = (ContainerContext.of(NestedPath(module.name)) for module in modules)
        taken = [DeviceIR(Unit(m, m.name, limits), place, "ir", None) for m, place in zip(modules, places, strict=True)]
        triple, arch = max(ir.triple for ir in taken), arch or max(ir.arch for ir in taken)
        return cls(triple, arch, taken, builtins=[Unit(module, module.name, limits) for module in builtins])

    @cached_property
    def lacks_openmp_runtime(self) -> bool:
        """Its code calls the OpenMP device runtime, and none of its files is that runtime."""
        called = (
            name for m in self.outlines if "openmp" in m.flags for name in m.symbols if name.startswith("__kmpc_")
        )
        return any(called) and not any(map(is_openmp_runtime, self.modules.values()))

    @cached_property
    def name(self) -> str:
        return listing([str(ir.place.origin) for ir in self.taken], most=4)

    @property
    def outlines(self) -> list[Module]:
        return [ir.unit.outline for ir in self.taken]

    @cached_property
    def modules(self) -> dict[str, Module]:
        """Its files and builtin libraries, by name."""
        return {module.name: module for module in (*self.outlines, *(lib.outline for lib in self.builtins))}

    @cached_property
    def assembly(self) -> str:
        return "\n".join(module.assembly for module in self.outlines if module.assembly)

    @cached_property
    def defined(self) -> set[str]:
        return {name for module in self.modules.values() for name, symbol in module.symbols.items() if symbol.defined}

    @cached_property
    def available(self) -> set[str]:
        """The names that it defines, and those in the archive members that it leaves out."""
        return self.defined | {n for ir in self.left_out for n, s in ir.unit.outline.symbols.items() if s.defined}

    def around(self, names: Set[str]) -> DeviceLink:
        """The link of the files that have these names, and of all that share a symbol with those.

        Calls into the OpenMP runtime connect nothing, since every file makes them.
        """
        runtime = [ir for ir in self.taken if is_openmp_runtime(ir.unit.outline)]
        in_runtime = {name for ir in runtime for name in ir.unit.outline.symbols}
        files: dict[str, list[DeviceIR]] = {}
        for ir in self.taken:
            for name in _shared_names(ir.unit.outline, self.defined) - in_runtime:
                files.setdefault(name, []).append(ir)
        kept, waiting = set(runtime), list(names)
        while waiting:
            for ir in set(files.pop(waiting.pop(), ())) - kept:
                kept.add(ir)
                waiting += _shared_names(ir.unit.outline, self.defined)
        is_whole = len(kept) in (len(runtime), len(self.taken))
        return self if is_whole else replace(self, taken=[ir for ir in self.taken if ir in kept])

    def accepts(self, ir: DeviceIR) -> bool:
        return same_platform(self.triple, ir.triple) and CodeTarget.of(self.arch).refines(ir.code)


def _shared_names(module: Module, defined: Set[str]) -> set[str]:
    """Each OpenMP file has its own copy of some constants, such as __omp_rtl_debug_kind."""
    return {
        name
        for name, symbol in module.symbols.items()
        if name in defined and not (symbol.is_local or name.startswith(("llvm.", "__omp_rtl_", "__oclc_")))
    }


def is_openmp_runtime(module: Module) -> bool:
    return any(symbol.defined and name.startswith("__kmpc_") for name, symbol in module.symbols.items())


def form_links(
    units: Sequence[DeviceIR], builtins: Sequence[DeviceIR], is_lazy: Callable[[ContainerContext], bool]
) -> list[DeviceLink]:
    """`is_lazy` says whether a file is taken only if the link refers to it."""
    groups: dict[NestedPath | None, list[DeviceIR]] = {}
    for ir in units:
        groups.setdefault(ir.place.linked_in, []).append(ir)
    links = []
    for group in groups.values():
        objects = [ir for ir in group if not ir.place.member]
        # A runtime's archive has code for dozens of processors, but the objects decide which of them are linked.
        for link in _targets(objects if any(ir.arch for ir in objects) else group):
            taken, left_out = _select_members([ir for ir in group if link.accepts(ir)], is_lazy)
            libraries = [library.unit for library in builtins if _serves(library, link)]
            links.append(replace(link, taken=taken, left_out=left_out, builtins=libraries))
    return links


def _serves(library: DeviceIR, link: DeviceLink) -> bool:
    """Clang retargets a builtin library's functions, so a bare file serves any processor."""
    return link.accepts(library) or (not library.place.arch and same_platform(link.triple, library.triple))


def _targets(units: Sequence[DeviceIR]) -> list[DeviceLink]:
    """The most specific targets. A library that names no processor joins each link that it fits."""
    links: list[DeviceLink] = []
    for ir in sorted(units, key=lambda ir: (not ir.arch, -len(ir.code.features), -len(ir.triple))):
        if not any(link.accepts(ir) for link in links):
            links.append(DeviceLink(ir.triple, str(ir.code)))
    return sorted(links, key=lambda link: (link.triple, link.arch))


def _select_members(
    units: list[DeviceIR], is_lazy: Callable[[ContainerContext], bool]
) -> tuple[list[DeviceIR], list[DeviceIR]]:
    """The files that the link takes, in its order, and the archive members that it leaves out."""
    members = sum(is_lazy(ir.place) for ir in units)
    if members in (0, len(units)):  # An archive given alone is a library under test.
        return units, []
    # From an archive of fat objects, HIP's classic driver takes every member, and the linker
    # wrapper any that defines a new visible symbol.
    tables = [
        link_input(
            ir.unit.outline,
            lazy=is_lazy(ir.place) and ir.place.driver != "bundler",
            volunteers=ir.place.driver == "linker-wrapper",
        )
        for ir in units
    ]
    order = select(tables)
    return [units[index] for index in order], [units[index] for index in sorted(set(range(len(units))) - set(order))]
