"""Runs part of default<On>, the only pipeline that llvmlite builds, by switching its other passes off."""

from __future__ import annotations

from . import llvm


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


EARLY = names("lower-expect simplifycfg sroa early-cse callsite-splitting")
INTERPROCEDURAL = names(
    "ipsccp called-value-propagation globalopt inline deadargelim argpromotion constmerge rpo-function-attrs"
)
FUNCTION = names(
    """mem2reg instcombine aggressive-instcombine jump-threading tailcallelim constraint-elimination licm gvn
    sccp bdce memcpyopt dse mldst-motion indvars loop-deletion loop-unroll-full loop-unroll function-attrs
    infer-address-spaces amdgpu-usenative amdgpu-simplifylib amdgpu-uniform-intrinsic-combine
    openmp-opt-cgscc drop-unnecessary-assumes elim-avail-extern"""
)
NOT_IN_LTO = names(
    """lower-expect early-cse speculative-execution correlated-propagation reassociate adce loop-idiom
    loop-instsimplify loop-simplifycfg loop-rotate simple-loop-unswitch libcalls-shrinkwrap float2int
    lower-constant-intrinsics loop-load-elim instsimplify amdgpu-promote-kernel-arguments
    amdgpu-lower-kernel-attributes amdgpu-promote-alloca-to-vector amdgpu-printf-runtime-binding"""
)
# These cost time and remove no use of a global.
IRRELEVANT = names(
    """amdgpu-attributor loop-vectorize slp-vectorizer vector-combine loop-distribute infer-alignment
    alignment-from-assumptions loop-sink div-rem-pairs move-auto-init inject-tli-mappings cg-profile"""
)
# They are quadratic, even with nothing to do.
LDS_LOWERING = names("amdgpu-lower-module-lds amdgpu-lower-exec-sync")
LATE = INTERPROCEDURAL | FUNCTION | (NOT_IN_LTO - EARLY) | IRRELEVANT


def optimize(module: llvm.LLVMModule, arch: str, level: int, first: tuple[str, ...], off: frozenset[str]) -> None:
    """Runs the passes in `first` singly, and then default<On> without those in `off`."""
    if first:
        # A context keeps the pass gate that it first meets, so the gate has to be on already.
        llvm.set_options("-opt-disable=none")
        llvm.run_passes(module, first, arch)
    llvm.set_options("-opt-disable=" + ",".join(sorted(off)))
    llvm.run_default_pipeline(module, arch, level)
