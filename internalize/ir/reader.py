"""Reads bitcode or textual IR into the model, and no more of a large module than is asked for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, TypeVar

from ..base.worker import Task, isolated, run_all
from ..errors import InputError, TooNewError
from ..model import DISCARDABLE, Module, Symbol
from ..options import Limits
from . import llvm
from .bitstream import find_bodies, likely_exported, without, writer_release
from .metadata import release_in
from .scanner import scan

T = TypeVar("T")
LARGE_BITCODE = 1 << 20
"""From this size on, function bodies are read only when a verdict needs them."""

Input = tuple[str, bytes | str]
"""A name, and bitcode or text."""
_Changes = dict[Literal["function", "variable"], list[bool | None]]
"""What `llvm.set_roots` is told for each kind."""

_MOST_ROUNDS, _MOST_PARSED = 4, 0.5  # Each round parses the symbol table and the live bodies again.
_MOST_IN_OUTLINE = 0.01
_BATCH_FILES, _BATCH_BYTES = 16, 1 << 18
_IDENT = re.compile(r'^!\d+ = !\{!"([^"]* version \d[^"]*)"\}', re.M)
_UPGRADED_KERNEL = re.compile(r"^(define [\w ]*?)ptx_kernel ", re.M)


class Excerpt(NamedTuple):
    module: Module
    used_variables: Set[str] = frozenset()
    """The variables that any function leads to, whether or not its body was read. Filled only when probing."""


class Unit:
    """One input module. `outline` has every symbol, but is sure to have the bodies only if it is small."""

    def __init__(self, outline: Module, ir: bytes | str, limits: Limits) -> None:
        self.outline = outline
        self.digest = hash(ir)
        self._bitcode = ir if outline.partial and isinstance(ir, bytes) else b""
        self._limits = limits
        self._whole = None if outline.partial else outline

    def whole(self) -> Module:
        if self._whole is None:
            name = self.outline.name
            self._whole = scan(self._read(partial(_print_whole, self._bitcode, name)), name)
        return self._whole

    def reachable_from(self, roots: Set[str], *, probe: bool = False) -> Excerpt:
        """Reads only the bodies that `roots` lead to, since printing the rest is most of the cost."""
        outline = self.outline
        if self._whole or any(s.kind != "variable" and s.is_unnamed for s in outline.symbols.values()):
            return Excerpt(self.whole())
        text, used_variables = self._read(partial(self._prune, roots, probe))
        symbols = dict(outline.symbols)
        for name, live in scan(text, outline.name).symbols.items():
            # The linkage there was changed to steer GlobalDCE, which also edits the constructor list.
            symbols[name] = symbols[name]._replace(
                refs=live.refs,
                structors=live.structors,
                instructions=live.instructions,
                returns_at_once=live.returns_at_once,
                code=live.code,
            )
        return Excerpt(replace(outline, symbols=symbols), used_variables)

    def _read(self, read: Callable[[], T]) -> T:
        try:
            return isolated(self.outline.name, read, self._limits)
        except InputError as error:
            raise _too_new(self._bitcode, error) or error from None

    def _prune(self, roots: Set[str], probe: bool) -> tuple[str, Set[str]]:
        name, changes = self.outline.name, self._linkage_changes(lambda symbol: symbol.name in roots)
        with suppress(InputError):  # A blockaddress needs the real body, and real damage shows again below.
            if not probe and (module := self._parse_live(roots, changes)):
                return _print_verified(module, name), set()
        module = llvm.parse(self._bitcode, name)
        llvm.name_unnamed(module)

        def find_used_variables() -> set[str]:
            _keep_only(module, self._linkage_changes(lambda symbol: symbol.kind == "function"))
            return set(map(llvm.name_of, module.global_variables))

        used = isolated(name, find_used_variables, self._limits) if probe else set()
        _keep_only(module, changes)
        return _print_verified(module, name), used

    def _parse_live(self, roots: Set[str], changes: _Changes) -> llvm.LLVMModule | None:
        """Parses the roots' bodies, then those that they call, and so on. None if parsing them all is quicker."""
        functions = [name for name, s in self.outline.symbols.items() if s.kind == "function" and s.defined]
        bodies = find_bodies(self._bitcode)
        if len(bodies) != len(functions):
            return None
        unread = dict(zip(functions, bodies, strict=True))
        wanted, size, allowance = unread.keys() & roots, 0, _MOST_PARSED * sum(body.size for body in bodies)
        for _ in range(_MOST_ROUNDS):
            size += sum(unread.pop(name).size for name in wanted)
            if (allowance := allowance - size) < 0:
                break
            module = llvm.parse(without(unread.values(), self._bitcode), self.outline.name)
            llvm.keep_until_exit(module)
            llvm.name_unnamed(module)
            _keep_only(module, changes)
            if not (wanted := unread.keys() & map(llvm.name_of, module.functions)):
                return module
        return None

    def _linkage_changes(self, is_root: Callable[[Symbol], bool]) -> _Changes:
        def change(symbol: Symbol) -> bool | None:
            wanted = is_root(symbol)
            fixed = not symbol.defined or symbol.linkage == "appending"
            return None if fixed or wanted != (symbol.linkage in DISCARDABLE) else wanted

        # The outline lists each kind in the module's order, which saves asking LLVM for every name.
        symbols = self.outline.symbols.values()
        return {kind: [change(s) for s in symbols if s.kind == kind] for kind in ("function", "variable")}


def _keep_only(module: llvm.LLVMModule, changes: _Changes) -> None:
    for kind, is_root in changes.items():
        llvm.set_roots(module, kind, is_root)
    llvm.run_passes(module, ["globaldce"])


def read_whole(ir: bytes | str, name: str, limits: Limits) -> Module:
    [unit] = read_all([(name, ir)], limits, jobs=1)
    if isinstance(unit, InputError):
        raise unit
    return unit.whole()


def read_all(inputs: Sequence[Input], limits: Limits, jobs: int) -> Iterator[Unit | InputError]:
    """Small files share a worker. If it dies, each gets its own, so that one bad file spoils no other."""
    if inputs:
        llvm.load()
    batches = list(_batches(inputs))
    tasks = [Task(batch[0][0], partial(_print_outlines, batch)) for batch in batches]
    for batch, results in zip(batches, run_all(tasks, limits, jobs), strict=True):
        if isinstance(results, InputError) and len(batch) > 1:
            yield from (unit for alone in batch for unit in read_all([alone], limits, 1))
            continue
        for (name, ir), result in zip(batch, [results] if isinstance(results, InputError) else results, strict=True):
            try:
                if isinstance(result, InputError):
                    raise result
                text, is_partial = result
                yield Unit(replace(scan(text, name), partial=is_partial), ir, limits)
            except InputError as error:
                yield _too_new(ir, error) or error


def _too_new(ir: bytes | str, error: InputError) -> InputError | None:
    """What a newer LLVM writes can look like any kind of damage to an older one."""
    if isinstance(ir, bytes):
        release = writer_release(ir)
    else:
        release = max((release_in(ident) or 0 for ident in _IDENT.findall(ir)), default=0)
    ours = llvm.load().llvm_version_info[0]
    if not release or release <= ours or llvm.is_users():
        return None
    from .library import likely_path

    return TooNewError(
        error.origin,
        f"LLVM {release} wrote this IR, and it is too new for llvmlite, which holds LLVM {ours}. Check the linked "
        f"program in its place, or add --llvm-library with that LLVM's library, probably {likely_path(release)}",
    )


def _batches(inputs: Sequence[Input]) -> Iterator[list[Input]]:
    batch: list[Input] = []
    for item in inputs:
        if batch and (len(batch) == _BATCH_FILES or sum(len(ir) for _, ir in (*batch, item)) > _BATCH_BYTES):
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch


def _print_outlines(batch: Sequence[Input]) -> list[tuple[str, bool] | InputError]:
    results: list[tuple[str, bool] | InputError] = []
    for name, ir in batch:
        try:
            results.append(_print_outline(ir, name))
        except InputError as error:
            results.append(error)
    return results


def _print_outline(ir: bytes | str, origin: str) -> tuple[str, bool]:
    if isinstance(ir, bytes) and len(ir) >= LARGE_BITCODE and not llvm.is_users() and (bodies := find_bodies(ir)):
        llvm.verify(llvm.parse(ir, origin), origin)  # The real link refuses a module with one invalid body.
        # In a few kernels linked with a large library, their bodies cost little here and save a round of parsing later.
        exported = likely_exported(bodies, ir)
        is_cheap = sum(body.size for body in exported) <= _MOST_IN_OUTLINE * len(ir)
        kept = {body.start for body in exported if is_cheap}
        try:
            return _print_whole(without([body for body in bodies if body.start not in kept], ir), origin), True
        except InputError:
            pass  # A blockaddress needs the real body, and real damage shows again below.
    return _print_whole(ir, origin), False


def _print_whole(ir: bytes | str, origin: str) -> str:
    return _print_verified(llvm.parse(ir, origin), origin)


def _print_verified(module: llvm.LLVMModule, origin: str) -> str:
    llvm.verify(module, origin)
    text = llvm.print_last(module)
    if module.triple.startswith("amdgcn") and "\n!nvvm.annotations = " in text:
        # Up to LLVM 19, OpenMP lists AMDGPU kernels there too, and LLVM 22 reads them as NVPTX's.
        return _UPGRADED_KERNEL.sub(r"\1amdgpu_kernel ", text)
    return text
