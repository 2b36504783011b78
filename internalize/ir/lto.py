"""lto<O2> and lto<O3>, approximated for an llvmlite whose own cannot be reached (see pass_parser.py).

The order matters. One InstCombine more or fewer, or in another place, changes which loads fold away.
Each step needs a worker of its own, since a pass that has been switched off cannot be switched on again.
"""

from __future__ import annotations

from . import llvm
from .bitstream import find_bodies
from .pipelines import EARLY, FUNCTION, INTERPROCEDURAL, IRRELEVANT, LATE, NOT_IN_LTO, names, optimize

_BEFORE_INLINING = (
    "globaldce", "function-attrs", "argpromotion", "sroa", "ipsccp", "rpo-function-attrs", "globalopt",
    "sroa", "constmerge", "deadargelim", "instcombine", "aggressive-instcombine",
)  # fmt: skip
_BEFORE_GVN = ("globalopt", "globaldce", "argpromotion", "instcombine", "jump-threading", "sroa", "tailcallelim")
_BEFORE_BDCE = ("instcombine", "simplifycfg", "sccp", "instcombine")
_LAST = ("jump-threading", "simplifycfg")
_OFF_FOR_GVN = (
    INTERPROCEDURAL | NOT_IN_LTO | IRRELEVANT | {*_BEFORE_BDCE, *_LAST, "aggressive-instcombine", "tailcallelim"}
)
_OFF_FOR_BDCE = (
    _OFF_FOR_GVN
    | names("sroa inferattrs globaldce")
    | (FUNCTION - names("bdce infer-address-spaces amdgpu-usenative amdgpu-simplifylib"))
)


def inline(module: llvm.LLVMModule, arch: str, level: int) -> bytes:
    optimize(module, arch, level, _BEFORE_INLINING, EARLY | (LATE - {"inline"}))
    return llvm.last_bitcode(module)


def simplify(inlined: bytes, origin: str, arch: str, level: int) -> str:
    """GVN and BDCE come only as part of default<On>, so the module moves between contexts with and without a gate."""
    module = llvm.parse(inlined, origin)
    middle, last = (llvm.ungated_context(module.triple) for _ in range(2))
    optimize(module, arch, level, _BEFORE_GVN, _OFF_FOR_GVN)

    module = llvm.parse(llvm.last_bitcode(module), origin, middle)
    llvm.run_passes(module, _BEFORE_BDCE, arch)

    gated = llvm.parse(llvm.last_bitcode(module), origin)
    before = bytes(gated.as_bitcode())
    optimize(gated, arch, level, (), _OFF_FOR_BDCE)
    if (after := llvm.last_bitcode(gated)) != before:
        module = llvm.parse(after, origin, last)
        # In one pipeline, InstCombine skips a function that has not changed since it last ran there.
        llvm.run_on_functions(module, _changed(module, before, after), "instcombine", arch)

    llvm.run_passes(module, (*_LAST, "globaldce"), arch)
    return llvm.print_last(module)


def _changed(module: llvm.LLVMModule, before: bytes, after: bytes) -> list[llvm.LLVMFunction]:
    functions = [function for function in module.functions if not function.is_declaration]
    old, new = ([code[at : at + size] for at, size, _ in find_bodies(code)] for code in (before, after))
    if not len(functions) == len(old) == len(new):
        return functions
    return [function for function, a, b in zip(functions, old, new, strict=True) if a != b]
