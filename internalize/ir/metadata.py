"""The metadata that matters here: module flags, the producer, offload info and source lines."""

from __future__ import annotations

import posixpath
import re
from functools import cached_property, lru_cache

from ..facts.releases import INTEL_RELEASES
from ..model import Location, OffloadInfo, Source, Symbol
from .syntax import STRING, globals_in, operands, parse_name

_NODE = re.compile(r"^(![-\w$.]+) = (?:distinct )?(.*)", re.M)
_INTEGER = re.compile(r"i\d+ (-?\d+)")
# Vendors number their releases differently, so only upstream's and the distributions' banners count.
_BANNER = re.compile(r"(?:(?:Debian|Ubuntu|AMD|Homebrew) )?[cf]lang(?:-new)? version (\d+)")
_INTEL_BANNER = re.compile(r"Intel\(R\) oneAPI \S+ Compiler (\d+\.\d+)")
_ATTACHMENT = re.compile(r" !dbg (!\d+)")

Operand = int | str | None


class Nodes:
    """The metadata nodes of one printed module, by number or name."""

    def __init__(self, preamble: str) -> None:
        self._preamble = preamble

    @cached_property
    def _text(self) -> dict[str, str]:
        return dict(_NODE.findall(self._preamble))

    def operands(self, node: str) -> list[str]:
        text = self._text.get(node, "")
        return operands(text, 1) if text.startswith("!{") else []

    def named(self, name: str) -> list[list[Operand]]:
        """The integers, strings and global names in each tuple that `!name` lists."""
        return [[_operand(item) for item in self.operands(node)] for node in self.operands("!" + name)]

    def field(self, node: str, name: str) -> str:
        match = re.search(rf"[( ]{name}: ({STRING}|[^,)]+)", self._text.get(node, ""))
        return match[1] if match else ""


def _operand(text: str) -> Operand:
    if text.startswith('!"'):
        return parse_name(text[1:])
    if integer := _INTEGER.fullmatch(text):
        return int(integer[1])
    return next(iter(globals_in(text)), None)


def module_flags(nodes: Nodes) -> dict[str, int]:
    flags = {}
    for flag in nodes.named("llvm.module.flags"):
        match flag:
            case [_, str(name), int(value)]:
                flags[name] = value
    return flags


def producer(nodes: Nodes) -> int | None:
    """The first ident is the compiler's. Any others come from libraries that it linked in."""
    idents = [str(ident[0]) for ident in nodes.named("llvm.ident") if ident]
    return release_in(idents[0]) if idents else None


def release_in(ident: str) -> int | None:
    if intel := _INTEL_BANNER.match(ident):
        return INTEL_RELEASES.get(intel[1])
    banner = _BANNER.match(ident)
    return int(banner[1]) if banner else None


def offload_info(nodes: Nodes) -> tuple[OffloadInfo, ...]:
    found = []
    for node in nodes.named("omp_offload.info"):
        match node:
            case [0, int(device), int(file), str(parent), int(line), *rest]:
                count = rest[0] if len(rest) > 1 else 0  # Before LLVM 16 there is only the order.
                name = f"__omp_offloading_{device & 0xFFFFFFFF:x}_{file & 0xFFFFFFFF:x}_{parent}_l{line}"
                found.append(OffloadInfo(f"{name}_{count}" if count else name, "kernel", 0))
            case [1, str(name), int(flags), *_]:
                found.append(OffloadInfo(name, "variable", flags))
    return tuple(found)


@lru_cache(maxsize=8)
def _nodes_of(source: Source) -> Nodes:
    return Nodes(source.preamble)


def location(symbol: Symbol) -> Location | None:
    """Where debug info says that the symbol is defined."""
    for code in symbol.code[:1]:
        if attachment := _ATTACHMENT.search(code.text.partition("\n")[0]):
            nodes = _nodes_of(code.source)
            node = nodes.field(attachment[1], "var") or attachment[1]
            file, line = nodes.field(node, "file"), nodes.field(node, "line")
            folder, name = (parse_name(nodes.field(file, key) or '""') for key in ("directory", "filename"))
            if name:
                path = posixpath.normpath(posixpath.join(folder, name))
                return Location(path, int(line) if line.isdigit() and int(line) else None)
    return None
