"""LLVM's own optimizer, run on the model up to the points where real pipelines count uses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..errors import InputError
from ..model import Module
from ..names import decode
from ..options import Limits
from ..worker import isolated
from . import llvm
from .scanner import scan
from .syntax import escape_stray_bytes
from .writer import print_parts, rejoined


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# llvmlite builds default<On> only. The other pipelines are that one with passes switched off
# by -opt-disable, after the few that llvmlite can add singly.
_EARLY = _names("lower-expect simplifycfg sroa early-cse callsite-splitting")
_INTERPROCEDURAL = _names(
    "ipsccp called-value-propagation globalopt inline deadargelim argpromotion constmerge rpo-function-attrs"
)
_FUNCTION = _names(
    """mem2reg instcombine aggressive-instcombine jump-threading tailcallelim constraint-elimination licm gvn
    sccp bdce memcpyopt dse mldst-motion indvars loop-deletion loop-unroll-full loop-unroll function-attrs
    infer-address-spaces amdgpu-usenative amdgpu-simplifylib amdgpu-uniform-intrinsic-combine
    openmp-opt-cgscc drop-unnecessary-assumes elim-avail-extern"""
)
_NOT_IN_LTO = _names(
    """lower-expect early-cse speculative-execution correlated-propagation reassociate adce loop-idiom
    loop-instsimplify loop-simplifycfg loop-rotate simple-loop-unswitch libcalls-shrinkwrap float2int
    lower-constant-intrinsics loop-load-elim instsimplify amdgpu-promote-kernel-arguments
    amdgpu-lower-kernel-attributes amdgpu-promote-alloca-to-vector amdgpu-printf-runtime-binding"""
)
# These cost time and remove no use of a global.
_IRRELEVANT = _names(
    """amdgpu-attributor loop-vectorize slp-vectorizer vector-combine loop-distribute infer-alignment
    alignment-from-assumptions loop-sink div-rem-pairs move-auto-init inject-tli-mappings cg-profile"""
)
_LATE = _INTERPROCEDURAL | _FUNCTION | (_NOT_IN_LTO - _EARLY) | _IRRELEVANT
_LTO_BEFORE_INLINING = (
    "globaldce", "function-attrs", "argpromotion", "sroa", "ipsccp", "rpo-function-attrs", "globalopt",
    "sroa", "constmerge", "deadargelim", "instcombine", "aggressive-instcombine",
)  # fmt: skip
_CRASHED = (
    "the optimizer in llvmlite stopped on this IR. It is built with assertions that a release of LLVM does not have, "
    "so the real build may be fine; check the linked program instead"
)
_LTO_AFTER_INLINING = ("globalopt", "globaldce", "argpromotion")


class Optimizer(NamedTuple):
    """Each method returns the module after one stretch of a real pipeline at -O`level`."""

    level: int
    arch: str
    limits: Limits

    def early(self, module: Module) -> Module:
        """default<On> up to the AMDGPU flag's Internalize."""
        return self._run(module, partial(self._dump_before_internalize, module.name))

    def default(self, module: Module) -> Module:
        return self._run(module, partial(self._pipeline, (), _IRRELEVANT))

    def openmp_only(self, module: Module) -> Module:
        """All that changes code before Internalize in lto<O1> and thinlto<On>."""
        if "openmp" not in module.flags:
            return module
        return self._run(module, partial(self._pipeline, (), _EARLY | _LATE | {"globaldce"}))

    def lto(self, module: Module) -> Module:
        """lto<O2> and lto<O3>. They inline before simplifying, and run GlobalOpt only in between."""

        def inline() -> bytes:
            ir = _materialize(module)
            self._optimize(_LTO_BEFORE_INLINING, _EARLY | (_LATE - {"inline"}), ir)
            return bytes(ir.as_bitcode())

        inlined = isolated(module.name, inline, self.limits, _CRASHED)
        off = _INTERPROCEDURAL | _NOT_IN_LTO | _IRRELEVANT
        return self._rescan(module, lambda: self._pipeline(_LTO_AFTER_INLINING, off, llvm.parse(inlined, module.name)))

    def global_dce(self, module: Module) -> Module:
        def run(ir: llvm.LLVMModule) -> str:
            llvm.run_passes(ir, ["globaldce"])
            return llvm.print_last(ir)

        return self._run(module, run)

    def _run(self, module: Module, step: Callable[[llvm.LLVMModule], str]) -> Module:
        return self._rescan(module, lambda: step(_materialize(module)))

    def _rescan(self, module: Module, work: Callable[[], str]) -> Module:
        result = scan(isolated(module.name, work, self.limits, _CRASHED), module.name)
        old = module.symbols
        symbols = {
            name: new._replace(unit=old[name].unit, source_name=old[name].source_name) if name in old else new
            for name, new in result.symbols.items()
        }
        return replace(module, symbols=symbols, comdats=result.comdats, partial=False)

    def _optimize(self, first: tuple[str, ...], off: frozenset[str], ir: llvm.LLVMModule) -> None:
        if first:
            # A context keeps the pass gate that it first meets, so the gate has to be on already.
            llvm.set_options("-opt-disable=none")
            llvm.run_passes(ir, first, self.arch)
        llvm.set_options("-opt-disable=" + ",".join(sorted(off)))
        llvm.run_default_pipeline(ir, self.arch, self.level)

    def _pipeline(self, first: tuple[str, ...], off: frozenset[str], ir: llvm.LLVMModule) -> str:
        self._optimize(first, off, ir)
        return llvm.print_last(ir)

    def _dump_before_internalize(self, origin: str, ir: llvm.LLVMModule) -> str:
        """LLVM dumps the module at the first pass that it skips: the printf binding, just before ours."""
        import tempfile

        ir.triple = ir.triple or "amdgcn-amd-amdhsa"
        with tempfile.TemporaryFile() as dump:
            llvm.set_options("-amdgpu-internalize-symbols", f"-opt-bisect-print-ir-path=/dev/fd/{dump.fileno()}")
            self._optimize((), _LATE, ir)
            llvm.keep_until_exit(ir)
            dump.seek(0)
            if text := dump.read():
                return escape_stray_bytes(decode(text))
        raise InputError(origin, "this llvmlite's pipeline did not stop before the Internalize pass")


def _materialize(module: Module) -> llvm.LLVMModule:
    parts = print_parts(module)
    if len(parts) > 1:
        parts = print_parts(rejoined(module, scan(llvm.to_text(llvm.link(parts, module.name)), module.name)))
    return llvm.parse(parts[0], module.name)


def serialize(module: Module, limits: Limits, *, bitcode: bool) -> bytes:
    """The module as a file that has passed LLVM's verifier."""

    def run() -> bytes:
        ir = _materialize(module)
        llvm.run_passes(ir, ["strip-dead-prototypes"])  # Those that stand in for deleted symbols in metadata.
        llvm.verify(ir, module.name)
        return bytes(ir.as_bitcode()) if bitcode else llvm.to_text(ir).encode()

    return isolated(module.name, run, limits)


def compile_to_object(module: Module, limits: Limits) -> bytes:
    """For host IR whose data is easier to follow once it is laid out. The object is only ever read."""
    return isolated(module.name, lambda: llvm.emit_object(_materialize(module)), limits)
