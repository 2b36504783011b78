"""The changes that save a symbol from an Internalize pass. They depend on the pass and on the kind of symbol.

Clang puts a `used` symbol in llvm.compiler.used, which is a use and so satisfies the AMDGPU flag.
Only `retain` puts it in llvm.used, which every Internalize pass honours, except inside a comdat.
"""

from __future__ import annotations

from collections.abc import Iterator

from ...model import LINKONCE, Need, Symbol
from ...producers import HIP, producer_of
from ...simulation.pipeline import Pipeline
from ..fixes import Advice, DropFlag, Fix


def _attribute(symbol: Symbol, need: Need, from_clang: bool, *, retain: bool) -> Iterator[Fix]:
    """Nothing for a symbol that the compiler made, which has no declaration, and for Fortran, which has no `used`."""
    is_openmps = need.symbol.startswith("__omp_offloading_") or need.symbol.endswith("_decl_tgt_ref_ptr")
    if is_openmps or need.role in ("profile", "kernel-environment") or _is_fortran(symbol):
        return
    if from_clang and symbol.kind != "alias":
        yield Advice.RETAIN if retain else Advice.USED
    else:
        yield "add it to @llvm.used (used, retain in C)" if retain else "add it to @llvm.compiler.used (used in C)"


def _is_fortran(symbol: Symbol) -> bool:
    """A common block or a bind(c) variable has a plain name, so the compiler is asked too."""
    return symbol.name.startswith("_Q") or any("flang version" in code.source.preamble for code in symbol.code)


def after_flag(symbol: Symbol, need: Need, pipeline: Pipeline, *, from_clang: bool) -> Iterator[Fix]:
    # A profile name has no language, and only HIP's driver adds the flag to such a build unasked.
    producer = HIP if need.role == "profile" else producer_of(need.language)
    if not producer.can_keep_against_flag:
        yield DropFlag(producer=producer)
        return
    # llvm.used counts as a use of a variable. It saves a function only outside a comdat.
    can_keep = not (symbol.kind == "function" and symbol.comdat)
    if need.role == "link":
        yield "declare the variable with enter() or to() in place of link() and mark it __attribute__((used))"
    elif can_keep:
        yield from _attribute(symbol, need, from_clang, retain=symbol.kind == "function")
    # An unused linkonce variable would be dropped from its own file even without the flag.
    if pipeline.flag_acts_at_link or symbol.kind == "function" or need.role == "link" or symbol.linkage not in LINKONCE:
        yield DropFlag(pipeline.flag_acts_at_link, producer)
    if can_keep and pipeline.starts_with_lto:
        yield Advice.KEEP_MODULE


def after_generic(symbol: Symbol, need: Need, *, from_clang: bool) -> Iterator[Fix]:
    listed = "add it to -internalize-public-api-list (apply --emit-keep-file writes the list)"
    if symbol.linkage in LINKONCE:
        yield f"{listed} and {Advice.USED}; retain alone does not help {'a comdat member' if symbol.comdat else 'here'}"
    elif symbol.comdat:
        yield f"{listed}; retain does not help a comdat member"
    else:
        yield from (*_attribute(symbol, need, from_clang, retain=True), listed)


def after_builtin(symbol: Symbol) -> Iterator[Fix]:
    plain = "link the library with -mlink-bitcode-file or at the device link"
    if symbol.comdat:
        yield f"{plain}; retain does not help a comdat member"
    else:
        yield from (f"{Advice.RETAIN} in the library, which also keeps it in programs that never use it", plain)
