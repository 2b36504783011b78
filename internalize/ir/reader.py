"""Reads bitcode or textual IR into the model, and no more of a large module than is asked for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from functools import partial

from ..errors import InputError
from ..model import Module
from ..options import Limits
from ..worker import Task, isolated, run_all
from . import llvm
from .bitstream import without_bodies
from .scanner import scan

LARGE_BITCODE = 1 << 20
"""From this size on, function bodies are read only when a verdict needs them."""

_UPGRADED_KERNEL = re.compile(r"^(define [\w ]*?)ptx_kernel ", re.M)
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


class Unit:
    """One input module. `outline` has every symbol, but the bodies only if it is small."""

    def __init__(self, outline: Module, ir: bytes | str, limits: Limits) -> None:
        self.outline = outline
        self.bitcode = ir if outline.partial and isinstance(ir, bytes) else b""
        self._limits = limits
        self._whole = None if outline.partial else outline
        self._pruned: tuple[Set[str], Module] | None = None

    def whole(self) -> Module:
        if self._whole is None:
            name = self.outline.name
            self._whole = scan(isolated(name, partial(_print_whole, self.bitcode, name), self._limits), name)
        return self._whole

    def reachable_from(self, roots: Set[str]) -> Module:
        """The module with only the bodies that `roots` lead to. Printing the rest is most of the cost."""
        outline = self.outline
        if self._whole or any(s.is_unnamed and s.kind != "variable" for s in outline.symbols.values()):
            return self.whole()
        if self._pruned is None or not roots <= self._pruned[0]:
            run = partial(_print_reachable, self.bitcode, outline.name, roots)
            live = scan(isolated(outline.name, run, self._limits), outline.name).symbols
            symbols = dict(outline.symbols)
            for name in live.keys() & symbols.keys():
                old = symbols[name]
                # The linkage there was changed to steer GlobalDCE, which also edits the constructor list.
                symbols[name] = old._replace(
                    refs=live[name].refs,
                    structors=live[name].structors,
                    instructions=live[name].instructions,
                    returns_at_once=live[name].returns_at_once,
                    code=live[name].code,
                )
            self._pruned = roots, replace(outline, symbols=symbols)
        return self._pruned[1]


def read_all(
    inputs: Sequence[tuple[str, bytes | str]], limits: Limits, jobs: int
) -> Iterator[Unit | InputError]:
    """Reads each (name, bitcode or text) in a worker of its own, so that one bad file spoils no other."""
    if inputs:
        llvm.load()
    tasks = [Task(name, partial(_print_outline, ir, name)) for name, ir in inputs]
    for (name, ir), result in zip(inputs, run_all(tasks, limits, jobs), strict=True):
        try:
            if isinstance(result, InputError):
                raise result
            text, is_partial = result
            yield Unit(replace(scan(text, name), partial=is_partial), ir, limits)
        except InputError as error:
            yield error


def _print_outline(ir: bytes | str, origin: str) -> tuple[str, bool]:
    if isinstance(ir, bytes) and len(ir) >= LARGE_BITCODE and (blanked := without_bodies(ir)):
        try:
            return _print_whole(blanked, origin), True
        except InputError:
            pass  # A blockaddress needs the real body, and real damage shows again below.
    return _print_whole(ir, origin), False


def _print_whole(ir: bytes | str, origin: str) -> str:
    if isinstance(ir, str):
        # llvmlite takes UTF-8 only. An escape means the same byte in a string, and nothing in a comment.
        ir = _STRAY_BYTE.sub(lambda match: f"\\{ord(match[0]) - 0xDC00:02X}", ir)
    return _print_verified(llvm.parse(ir, origin), origin)


def _print_verified(module: llvm.LLVMModule, origin: str) -> str:
    llvm.verify(module, origin)
    text = llvm.print_last(module)
    if module.triple.startswith("amdgcn") and "\n!nvvm.annotations = " in text:
        # Up to LLVM 19, OpenMP lists AMDGPU kernels there too, and LLVM 22 reads them as NVPTX's.
        return _UPGRADED_KERNEL.sub(r"\1amdgpu_kernel ", text)
    return text


def _print_reachable(ir: bytes | str, origin: str, roots: Set[str]) -> str:
    module = llvm.parse(ir, origin)
    try:
        llvm.name_unnamed(module)
        llvm.restrict_roots(module, roots)
    except UnicodeDecodeError:  # llvmlite cannot return a name that is not UTF-8.
        return _print_whole(ir, origin)
    llvm.run_passes(module, ["globaldce"])
    return _print_verified(module, origin)
