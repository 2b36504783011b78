"""The loader refuses an AMDGPU code object, or can find nothing in it. docs/rules.md gives the sources."""

from __future__ import annotations

from collections.abc import Iterator

from ..base.names import demangle, listing
from ..facts.exemptions import Exemption
from ..gpus.targets import CodeTarget
from ..producers import producer_of
from ..results import Severity
from .faults import Fault, FaultKind
from .rule import CompiledCase, Rule


def unloadable(target: str, cause: str, effect: str, fix: str, kind: FaultKind = FaultKind.UNLOADABLE) -> Fault:
    effect += "; every kernel and variable in the image goes with it"
    return Fault(kind, cause, (fix,), target, "the loader", effect)


def _find(case: CompiledCase) -> Iterator[Fault]:
    image, exports = case.image, case.image.exports
    if exports.format != "code-object":
        return
    if not (case.needs or exports.kernels):
        case.exempt(Exemption.NEVER_LOADED, image.origin)
        return
    if exports.relocatable:
        if image.places[0].linked_in and image.region != "data":
            cause = "it is a relocatable object, which never went through the device link"
            effect = "the loader refuses it (HSA_STATUS_ERROR_INVALID_CODE_OBJECT)"
            yield unloadable(image.target, cause, effect, "link it with `ld.lld -shared` before it is bundled")
        return
    if exports.is_stripped:
        cause = "it has been stripped, and ROCr takes names only from .symtab"
        fix = "keep -s, --strip-all and strip away from the device link; --strip-debug does no harm"
        yield unloadable(image.target, cause, "it loads, and then every look-up fails", fix, FaultKind.STRIPPED)
    if image.lacks_processor:
        cause = "its header names no processor, as llc leaves it without -mcpu"
        yield unloadable(image.target, cause, "the loader refuses it", "give llc or the device link -mcpu=GPU")
    if (actual := CodeTarget.of(exports.own_arch)).is_known and not actual.runs_on(image.code.gpu):
        cause = f"its container labels it {image.arch}, but the code is for {actual}"
        effect = f"the runtime picks it for {image.arch}, and the loader then refuses it"
        yield unloadable(image.target, cause, effect, f"compile it for {image.arch}, or label it {actual}")
    yield from _by_metadata(case)


def _by_metadata(case: CompiledCase) -> Iterator[Fault]:
    image, exports = case.image, case.image.exports
    if exports.has_metadata and not exports.unexported:
        return
    languages = ({need.language for need in case.needs} | {image.places[0].language}) - {""}
    if languages and not any(producer_of(language).needs_amdgpu_metadata for language in languages):
        return
    is_reported = exports.has_metadata and exports.unexported <= {need.symbol for need in case.lost}
    if is_reported and not (languages and exports.kernels):
        return  # Each has its own fault, and no other kernel is known to go with them.
    severity: Severity = "error" if languages else "warning"  # A program may load a bare file through HSA alone.
    if not exports.has_metadata:
        cause = "it has no AMDGPU metadata note, from which HIP builds its table of kernels"
        fix = "add an .amdgpu_metadata block to the assembly, and do not remove the .note section"
    else:
        names = listing(sorted(map(demangle, exports.unexported)))
        cause = f"HIP resolves every kernel in the metadata note, and no .kd descriptor is exported for {names}"
        fix = "keep the version script out of the device link, or list every kernel and its .kd under global:"
    effect = "HIP refuses the image (hipErrorSharedObjectInitFailed)"
    yield unloadable(image.target, cause, effect, fix)._replace(severity=severity)


RULE = Rule(in_compiled=_find)
