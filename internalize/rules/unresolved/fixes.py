"""The change that brings a symbol back. It depends on the cause, the language and the kind of symbol.

Clang puts a `used` symbol in llvm.compiler.used, which is a use and so satisfies the AMDGPU flag.
Only `retain` puts it in llvm.used, which every Internalize pass honours, except inside a comdat.
"""

from __future__ import annotations

from enum import StrEnum

from ...model import LINKONCE, Need, Symbol
from ...policy.policies import AMDGPU_FLAG
from .nearest import Near

_USED, _RETAIN = "mark it __attribute__((used))", "mark it __attribute__((used, retain))"
_KEEP_MODULE = "add the module that `internalize apply --emit-keep-module` writes to the device link"
_ORDINARY = "give it one ordinary definition (not inline, not a template)"


def _is_generated(need: Need) -> bool:
    """The compiler made the symbol, so there is no declaration to put an attribute on."""
    is_openmps = need.symbol.startswith("__omp_offloading_") or need.symbol.endswith("_decl_tgt_ref_ptr")
    return is_openmps or need.role in ("profile", "kernel-environment")


def _attribute(symbol: Symbol, need: Need, from_clang: bool, *, retain: bool) -> str | None:
    if _is_generated(need) or symbol.name.startswith("_Q"):  # Fortran has no such attribute.
        return None
    if from_clang and symbol.kind != "alias":
        return _RETAIN if retain else _USED
    return "add it to @llvm.used (used, retain in C)" if retain else "add it to @llvm.compiler.used (used in C)"


def _either(*options: str | None) -> str:
    return ", or ".join(filter(None, options))


def after_flag(symbol: Symbol, need: Need, *, from_clang: bool, at_link: bool, in_full_lto: bool) -> str:
    if need.language == "sycl":  # Intel's driver adds the flag itself, and ignores -Xoffload-linker.
        return f"link with -mllvm {AMDGPU_FLAG}=false"
    # llvm.used counts as a use of a variable. It saves a function only outside a comdat.
    can_keep = in_full_lto and not (symbol.kind == "function" and symbol.comdat)
    return _either(_change_to_the_build(symbol, need, from_clang, at_link), _KEEP_MODULE if can_keep else None)


def _change_to_the_build(symbol: Symbol, need: Need, from_clang: bool, at_link: bool) -> str:
    without = f"{'link' if at_link else 'compile'} without {AMDGPU_FLAG}"
    if at_link and (need.language == "hip" or need.role == "profile"):
        without += " (HIP's classic -fgpu-rdc driver adds it; --offload-new-driver does not)"
    if symbol.kind == "function":
        return _either(None if symbol.comdat else _attribute(symbol, need, from_clang, retain=True), without)
    if need.role == "link":
        return _either(
            "declare the variable with enter() or to() in place of link() and mark it __attribute__((used))", without
        )
    # An unused linkonce symbol would be dropped even without the flag.
    return _either(
        _attribute(symbol, need, from_clang, retain=False),
        None if symbol.linkage in LINKONCE and not at_link else without,
    )


def after_generic(symbol: Symbol, need: Need, *, from_clang: bool) -> str:
    listed = "add it to -internalize-public-api-list (apply --emit-keep-file writes the list)"
    if symbol.linkage in LINKONCE:
        return f"{listed} and {_USED}; retain alone does not help {'a comdat member' if symbol.comdat else 'here'}"
    if symbol.comdat:
        return f"{listed}; retain does not help a comdat member"
    return _either(_attribute(symbol, need, from_clang, retain=True), listed)


def after_builtin(symbol: Symbol) -> str:
    plain = "link the library with -mlink-bitcode-file or at the device link"
    if symbol.comdat:
        return f"{plain}; retain does not help a comdat member"
    return f"{_RETAIN} in the library, which also keeps it in programs that never use it, or {plain}"


def for_discarded(symbol: Symbol) -> str:
    if symbol.linkage == "available_externally":
        return "link the file that has its real definition"
    return f"{_ORDINARY}, or instantiate the template explicitly, so that it is not {symbol.linkage}"


class Fix(StrEnum):
    """The fixes that are the same for every symbol."""

    LOCAL = "give it external linkage: remove static or the anonymous namespace; used and retain do not help"
    VERSION_SCRIPT = "keep the version script and --exclude-libs out of the device link, or list the name under global:"
    HIDDEN = 'give its definition and every declaration __attribute__((visibility("protected")))'
    NOT_LINKED = "link the archive with --whole-archive, or pass that member's object to the device link"
    UNUSED_BUILTIN = f"{_RETAIN} in the library, or link the library with -mlink-bitcode-file"
    KERNEL_ALIAS = "look the kernel up by its own name, or replace the alias with a kernel that calls the shared code"
    NOT_A_KERNEL = "declare it as a kernel (__global__, or the amdgpu_kernel convention)"
    LOST_DESCRIPTOR = "export NAME.kd with the kernel: a version script or strip list must name both"
    SHARED_MEMORY = "move it to global memory; the host cannot address shared memory"
    GUARD = (
        "move the #if inside the body, so that every target defines the name and instantiates the same templates; "
        "if the host never uses it on these GPUs, accept it with --ignore"
    )
    UNKNOWN_LOSS = (
        "run `internalize check` or `internalize diagnose` on the objects that it was linked from: "
        "their bitcode shows which step lost it"
    )


_BY_DIFFERENCE = {
    "suffix": "compile the host and device sides in one command, or give both the same -cuid=",
    "one-suffix": (
        "give it the same linkage on both sides: compile both with the same -fgpu-rdc setting and, under -fopenmp, "
        "move any device lambda out of `omp parallel`, which makes it local on the host alone"
    ),
    "build": "rebuild the host and device sides from the same copy of the source file",
    "abi-tag": "compile both sides with the same ABI settings, such as _GLIBCXX_USE_CXX11_ABI",
    "parameters": 'make the declaration the same type for type on both sides, or declare it extern "C"',
    "linkage": 'declare it extern "C" on both sides, or look it up by its mangled name',
    "spelling": "look it up by the name that the device has, or define this one",
}


def for_nvcc(arch: str) -> str:
    return (
        f"look for an #if on __CUDA_ARCH__ that leaves it out for {arch}, and build with a -gencode that passes it; "
        "under -rdc, look for an nvlink option that drops it"
    )


def for_missing(near: Near | None) -> str:
    return _BY_DIFFERENCE[near.kind] if near else "define it in device code, and pass that file to the device link"
