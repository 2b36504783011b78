"""The module model: global values, who refers to whom, and what the host needs of them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    import networkx

Kind = Literal["function", "variable", "alias", "ifunc"]
Action = Literal["preserved", "internalized", "hidden", "discarded", "removed"]
NeedKind = Literal["kernel", "variable", "any"]
NeedSource = Literal["host", "option", "runtime", "inferred", "export"]
"""`diff` takes an export for a need if there is no host code to go by."""
Language = Literal["", "openmp", "hip", "cuda", "sycl", "openacc"]
Role = Literal[
    "", "indirect", "vtable", "link", "managed", "profile", "structors", "rpc-client", "device-environment",
    "kernel-environment", "indexed",
]  # fmt: skip

LOCAL = frozenset({"internal", "private"})
LINKONCE = frozenset({"linkonce", "linkonce_odr"})
WEAK = frozenset({"weak", "weak_odr"})
WEAK_FOR_LINKER = LINKONCE | WEAK | {"common", "extern_weak"}
INTERPOSABLE = frozenset({"weak", "linkonce", "common", "extern_weak"})
DISCARDABLE = LOCAL | LINKONCE | {"available_externally"}

USED_LISTS = ("llvm.used", "llvm.compiler.used")
STRUCTOR_LISTS = ("llvm.global_ctors", "llvm.global_dtors")
KERNEL_CONVENTIONS = frozenset({"amdgpu_kernel", "ptx_kernel", "spir_kernel"})


@dataclass(eq=False)
class Source:
    """What the symbols of one printed module share: types, attributes and metadata."""

    preamble: str = ""
    symbols: dict[str, Symbol] = field(default_factory=dict, repr=False)


class Code(NamedTuple):
    """A symbol's IR apart from its name and linkage. Only `ir/` looks inside."""

    source: Source
    lead: str
    text: str
    renames: Mapping[str, str] | None = None


class Structor(NamedTuple):
    """One element of llvm.global_ctors or llvm.global_dtors."""

    function: str
    key: str | None


class Symbol(NamedTuple):
    """One global value, in LLVM's terms. A tuple, because a library has tens of thousands."""

    name: str
    kind: Kind
    linkage: str = "external"
    defined: bool = True
    visibility: str = "default"
    dll_storage: str = ""
    unnamed_addr: str = ""
    dso_local: bool = False
    calling_convention: str = ""
    comdat: str | None = None
    section: str = ""
    externally_initialized: bool = False
    constant: bool = False
    address_space: int = 0
    refs: tuple[str, ...] = ()
    """The symbols that its body, initializer, aliasee or resolver names."""
    instructions: int = 0
    returns_at_once: bool = False
    structors: tuple[Structor, ...] = ()
    unit: str = ""
    """The input that it came from."""
    source_name: str = ""
    """Its name in that input. A link renames local symbols that clash."""
    code: tuple[Code, ...] = ()

    def __repr__(self) -> str:
        kind = "kernel" if self.is_kernel else self.kind
        return f"<Symbol {self.name}: {self.linkage} {self.visibility} {kind}{'' if self.defined else ' declaration'}>"

    @property
    def is_local(self) -> bool:
        return self.linkage in LOCAL

    @property
    def is_kernel(self) -> bool:
        return self.calling_convention in KERNEL_CONVENTIONS

    @property
    def is_unnamed(self) -> bool:
        """Unnamed globals go by their slot number here: `@0`."""
        return self.source_name[:1] == "@" and self.source_name[1:].isdigit()

    @property
    def is_shared_memory(self) -> bool:
        """LDS on AMDGPU, `.shared` on NVPTX. It has no address that the host could use."""
        return self.address_space == 3

    @property
    def linker_name(self) -> str:
        """A leading \\01 only tells LLVM not to mangle the name."""
        return self.name.removeprefix("\x01")

    @property
    def defined_for_linker(self) -> bool:
        return self.defined and self.linkage != "available_externally"

    @property
    def in_symbol_table(self) -> bool:
        """Whether a linker sees it (ModuleSymbolTable: global and not format-specific)."""
        return not (self.linkage in LOCAL or self.name.startswith("llvm.") or self.section == "llvm.metadata")

    def internalized(self) -> Symbol:
        return self._replace(linkage="internal", visibility="default", dll_storage="", dso_local=True)

    def with_visibility(self, visibility: str) -> Symbol:
        if visibility == self.visibility:
            return self
        dll_storage = "" if visibility == "hidden" or self.dll_storage == "dllimport" else self.dll_storage
        return self._replace(visibility=visibility, dll_storage=dll_storage, dso_local=True)

    def with_structors(self, structors: Iterable[Structor]) -> Symbol:
        kept = tuple(structors)
        return self._replace(structors=kept, refs=tuple({name: 0 for entry in kept for name in entry if name}))

    def declaration(self) -> Symbol:
        if not self.defined:
            return self
        return self._replace(
            linkage="external", defined=False, comdat=None, refs=(), instructions=0, returns_at_once=False
        )


class Summary(NamedTuple):
    """How a symbol uses the symbols that it refers to, as far as ThinLTO's importer cares."""

    noinline: bool = False
    alwaysinline: bool = False
    inline_asm: bool = False
    calls: frozenset[str] = frozenset()
    loads: frozenset[str] = frozenset()
    stores: frozenset[str] = frozenset()
    other: frozenset[str] = frozenset()


class OffloadInfo(NamedTuple):
    """A kernel or variable that `!omp_offload.info` lists."""

    name: str
    kind: NeedKind
    flags: int


@dataclass(frozen=True, repr=False)
class Module:
    """One translation unit, or the result of linking several."""

    name: str
    symbols: Mapping[str, Symbol]
    triple: str = ""
    arch: str = ""
    comdats: Mapping[str, str] = field(default_factory=dict)
    """Each comdat's selection kind."""
    flags: Mapping[str, int] = field(default_factory=dict)
    """The module flags that hold an integer."""
    source_filename: str = ""
    producer: int | None = None
    """The LLVM release of the compiler that wrote it."""
    offload_info: tuple[OffloadInfo, ...] = ()
    device_globals: Mapping[str, str] = field(default_factory=dict)
    """The variables that are a SYCL device_global, each with the unique id that the host registers."""
    assembly: str = ""
    partial: bool = False
    """Some function bodies were not read, so their references are absent."""

    def __repr__(self) -> str:
        target = " ".join(filter(None, (self.triple, self.arch))) or "no target"
        return f"<Module {self.name} for {target}: {len(self.symbols):,} symbols>"

    def graph(self) -> networkx.DiGraph[str]:
        """An edge leads from each symbol to those that it refers to. A node's attribute `symbol` is its `Symbol`."""
        import networkx

        graph: networkx.DiGraph[str] = networkx.DiGraph()
        graph.add_nodes_from((name, {"symbol": symbol}) for name, symbol in self.symbols.items())
        graph.add_edges_from((name, ref) for name, symbol in self.symbols.items() for ref in symbol.refs)
        return graph

    def with_symbols(self, symbols: Iterable[Symbol]) -> Module:
        return replace(self, symbols={symbol.name: symbol for symbol in symbols})

    def members(self, array: str) -> tuple[str, ...]:
        """The symbols in one of the used or structor lists."""
        symbol = self.symbols.get(array)
        return symbol.refs if symbol else ()

    def base_object(self, symbol: Symbol) -> Symbol:
        """The function or variable behind any aliases. The verifier has ruled out cycles."""
        while symbol.kind == "alias" and len(symbol.refs) == 1:
            symbol = self.symbols[symbol.refs[0]]
        return symbol

    def comdat_of(self, symbol: Symbol) -> str | None:
        return self.base_object(symbol).comdat if symbol.kind == "alias" else symbol.comdat

    @cached_property
    def users(self) -> Mapping[str, list[str]]:
        """For each symbol that has a use, the symbols that refer to it."""
        users: dict[str, list[str]] = {}
        for symbol in self.symbols.values():
            for name in symbol.refs:
                users.setdefault(name, []).append(symbol.name)
        return users

    @cached_property
    def comdat_members(self) -> Mapping[str, list[str]]:
        members: dict[str, list[str]] = {}
        if not self.comdats:
            return members
        for symbol in self.symbols.values():
            if (comdat := self.comdat_of(symbol)) is not None:
                members.setdefault(comdat, []).append(symbol.name)
        return members


class Decision(NamedTuple):
    """What one step of the build did to one symbol, and why."""

    symbol: str
    step: str
    action: Action
    reason: str
    users: tuple[str, ...] = ()
    """The symbol's users when it was made local."""


class NestedPath(NamedTuple):
    """The path to some bytes through the containers around them."""

    file: str
    parts: tuple[str, ...] = ()

    def __truediv__(self, part: str) -> NestedPath:
        return NestedPath(self.file, (*self.parts, part))

    def __str__(self) -> str:
        return " > ".join((self.file, *self.parts))

    @property
    def member(self) -> str:
        """Its name in the innermost container. Empty for a file on disk."""
        return "".join(self.parts[-1:])

    @property
    def path(self) -> str:
        """Its name on disk, or in the innermost container."""
        return self.parts[-1] if self.parts else self.file

    def is_in(self, folder: NestedPath) -> bool:
        """The folder may be on disk or in a package."""
        depth = len(folder.parts)
        container = NestedPath(self.file, self.parts[:depth])
        below = os.path.relpath(container.path or ".", folder.path or ".")
        return container.with_path("") == folder.with_path("") and below.split("/")[0] != ".."

    def with_path(self, path: str) -> NestedPath:
        return NestedPath(self.file, (*self.parts[:-1], path)) if self.parts else NestedPath(path)


class Package(NamedTuple):
    """What pip, conda or dpkg has installed."""

    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class LookupScope(NamedTuple):
    """A file that holds host and device code, or one fat binary of it."""

    host: NestedPath
    kind: Literal["file", "blob", "relocatable", "kpack", "index"] = "file"
    """A blob is at an offset in the file. `clang -r` leaves relocatable images. kpack moves them out, by number.
    An index's scope is the folder of files that a library loads by name."""
    number: int = 0


class Need(NamedTuple):
    """A name that the host looks up in a device image."""

    symbol: str
    kind: NeedKind
    evidence: str
    source: NeedSource = "host"
    language: Language = ""
    role: Role = ""
    """What the name is for, where that changes the effect or the fix."""
    scope: LookupScope | None = None
    """The file or fat binary whose images the runtime searches."""
    certain: bool = True
    """False where it is not established that the runtime reads the name."""
    origin: str = ""
    size: int | None = None
    """The size that its offload entry or registration gives, if that has one."""


class Location(NamedTuple):
    """A place in the source code."""

    file: str
    line: int | None = None
