"""Why a need does not resolve: the causes that finished code and links of IR have in common."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ...base.names import listing
from ...device.exports import Exports
from ...gpus.targets import CodeTarget
from ...gpus.triples import family
from ...model import Need, Symbol
from ...results import User
from . import fixes
from .fixes import Fix
from .nearest import NameIndex


class Cause(NamedTuple):
    rule: str
    cause: str
    fix: str
    nearest: str | None = None
    users: tuple[User, ...] = ()
    definition: Symbol | None = None
    certain: bool = True
    step: str = ""
    """The step that made the symbol local."""


def wrong_kind(image: Exports, need: Need) -> Cause | None:
    """For a name that is exported, but not as what the host asks for."""
    name = need.symbol
    if name in image.functions and need.kind != "variable" and family(image.triple) == "amdgpu":
        if name not in image.undescribed:
            return Cause("no-descriptor", f"it is a plain function, so there is no {name}.kd", Fix.NOT_A_KERNEL)
        if image.format == "ir":
            return Cause(
                "no-descriptor", f"it is an alias of a kernel, and an alias gets no {name}.kd", Fix.KERNEL_ALIAS
            )
        cause = f"its code is exported, but the runtime looks up {name}.kd, which is not"
        return Cause("no-descriptor", cause, f"{Fix.LOST_DESCRIPTOR}; if it is an alias, {Fix.KERNEL_ALIAS}")
    for kind, names in (("kernel", image.kernels), ("variable", image.variables), ("function", image.functions)):
        if name in names:
            return Cause(
                "missing",
                f"the host looks up a {need.kind}, but the device has a {kind} of this name",
                "declare it the same way on both sides",
            )
    return None


def missing(index: NameIndex, need: Need, cause: str, fallback: str | None = None) -> Cause:
    near = index.nearest(need.symbol)
    if near is None:
        return Cause("missing", cause, fallback or fixes.for_missing(None))
    cause = f"{cause}; the nearest is {near.name}: {near.difference}"
    return Cause(
        "missing", cause, fallback if fallback and near.kind == "spelling" else fixes.for_missing(near), near.name
    )


def on_some_targets(having: Iterable[str], triple: str) -> Cause:
    ordered = sorted(set(having), key=lambda target: (len(target), target))
    targets, example = listing(ordered, most=12), CodeTarget.of(ordered[0]).processor.replace("-", "_")
    macro = "a target macro" + (f" such as __{example}__" if family(triple) == "amdgpu" else "")
    macro = "__CUDA_ARCH__" if family(triple) == "nvptx" else macro
    return Cause(
        "missing", f"only the code for {targets} has it; most likely an #if on {macro} leaves it out", Fix.GUARD
    )


def lacks_target(origin: str, targets: Iterable[str], wanted: str) -> Cause:
    cause = f"{origin} has device code only for {listing(list(targets), most=8)}, and the rest of its link has {wanted}"
    return Cause("missing", cause, f"compile {origin} with the same --offload-arch as the other files")
