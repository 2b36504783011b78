"""Why a need does not resolve: the causes that compiled code and links of IR have in common."""

from __future__ import annotations

from collections.abc import Iterable

from ...base.names import listing
from ...device.exports import Exports
from ...gpus.targets import CodeTarget
from ...gpus.triples import family
from ...model import Need
from ..faults import Fault, FaultKind
from ..fixes import Advice, Fix
from .nearest import NameIndex

_FIX_BY_DIFFERENCE = {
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


def missing(cause: str, *fixes: Fix) -> Fault:
    return Fault(FaultKind.MISSING, cause, fixes)


def not_exported(cause: str, *fixes: Fix) -> Fault:
    return Fault(FaultKind.NOT_EXPORTED, cause, fixes)


def wrong_kind(image: Exports, need: Need) -> Fault | None:
    """For a name that is exported, but not as what the host asks for."""
    name = need.symbol
    if name in image.functions and need.kind != "variable" and family(image.triple) == "amdgpu":
        fix: Fix = "declare it as a kernel (__global__, OpenCL's __kernel, or the amdgpu_kernel convention)"
        if name not in image.undescribed:
            cause = f"it is a plain function, so there is no {name}.kd"
        elif image.format == "ir":
            cause, fix = f"it is an alias of a kernel, and an alias gets no {name}.kd", Advice.KERNEL_ALIAS
        else:
            cause = f"its code is exported, but the runtime looks up {name}.kd, which is not"
            fix = "export NAME.kd with the kernel: a version script or strip list must name both"
            fix += f"; if it is an alias, {Advice.KERNEL_ALIAS}"
        return Fault(FaultKind.NO_DESCRIPTOR, cause, (fix,))
    for kind, names in (("kernel", image.kernels), ("variable", image.variables), ("function", image.functions)):
        if name in names:
            cause = f"the host looks up a {need.kind}, but the device has a {kind} of this name"
            return missing(cause, "declare it the same way on both sides")
    return None


def absent(index: NameIndex, need: Need, cause: str, likelier_fix: Fix | None = None) -> Fault:
    """For a name that is not there at all. `likelier_fix` wins over a mere likeness of spelling."""
    near = index.nearest(need.symbol)
    if near is None or (near.kind == "spelling" and need.source == "runtime"):  # No compiler misspells its own names.
        return missing(cause, likelier_fix or "define it in device code, and pass that file to the device link")
    fix = likelier_fix if likelier_fix and near.kind == "spelling" else _FIX_BY_DIFFERENCE[near.kind]
    return missing(f"{cause}; the nearest is {near.name}: {near.difference}", fix)._replace(nearest=near.name)


def on_some_targets(having: Iterable[str], triple: str) -> Fault:
    ordered = sorted(set(having), key=lambda target: (len(target), target))
    example = CodeTarget.of(ordered[0]).processor.replace("-", "_")
    macros = {"amdgpu": f"a target macro such as __{example}__", "nvptx": "__CUDA_ARCH__"}
    macro = macros.get(family(triple), "a target macro")
    cause = f"only the code for {listing(ordered, most=12)} has it; most likely an #if on {macro} leaves it out"
    return missing(cause, Advice.GUARD)


def lacks_target(origin: str, targets: Iterable[str], wanted: str) -> Fault:
    cause = f"{origin} has device code only for {listing(list(targets), most=8)}, and the rest of its link has {wanted}"
    return missing(cause, f"compile {origin} with the same --offload-arch as the other files")
