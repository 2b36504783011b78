"""The loader refuses an AMDGPU code object, or can find nothing in it. docs/rules.md gives the sources."""

from __future__ import annotations

from collections.abc import Iterator

from ..base.names import demangle, listing
from ..facts.exemptions import Exemption
from ..gpus.targets import CodeTarget
from ..results import Finding, Severity
from .rule import CompiledCase, Rule

_ALL_GO = "every kernel and variable in the image goes with it"


def finding(target: str, cause: str, effect: str, fix: str, severity: Severity = "error") -> Finding:
    return Finding("unloadable", severity, target, "", "the loader", cause, f"{effect}; {_ALL_GO}", fix)


def _find(case: CompiledCase) -> Iterator[Finding]:
    image, exports = case.image, case.image.exports
    if exports.format != "code-object":
        return
    if not (case.needs or exports.kernels):
        case.exempt(Exemption.NEVER_LOADED, image.origin)
        return
    if exports.relocatable:
        if image.places[0].linked_in and image.region != "data":
            yield finding(
                image.target,
                "it is a relocatable object, which never went through the device link",
                "the loader refuses it (HSA_STATUS_ERROR_INVALID_CODE_OBJECT)",
                "link it with `ld.lld -shared` before it is bundled",
            )
        return
    if exports.is_stripped:
        yield finding(
            image.target,
            "it has been stripped, and ROCr takes names only from .symtab",
            "it loads, and then every look-up fails",
            "keep -s, --strip-all and strip away from the device link; --strip-debug does no harm",
        )._replace(kind="stripped")
    if image.lacks_processor:
        cause = "its header names no processor, as llc leaves it without -mcpu"
        yield finding(image.target, cause, "the loader refuses it", "give llc or the device link -mcpu=GPU")
    if (own := CodeTarget.of(exports.own_arch)).is_known and not own.runs_on(image.code.gpu):
        yield finding(
            image.target,
            f"its container labels it {image.arch}, but the code is for {exports.own_arch}",
            f"the runtime picks it for {image.arch}, and the loader then refuses it",
            f"compile it for {image.arch}, or label it {exports.own_arch}",
        )
    yield from _under_hip(case)


def _under_hip(case: CompiledCase) -> Iterator[Finding]:
    image, exports = case.image, case.image.exports
    if exports.has_metadata and not exports.unexported:
        return
    languages = ({need.language for need in case.needs} | {image.places[0].language}) - {""}
    if languages == {"openmp"}:
        return  # libomptarget resolves only the kernels that have entries. SYCL loads its images through HIP.
    is_reported = exports.has_metadata and exports.unexported <= {need.symbol for need in case.lost}
    if is_reported and not (languages and exports.kernels):
        return  # Each has its own finding, and no other kernel is known to go with them.
    severity: Severity = "error" if languages else "warning"  # A program may load a bare file through HSA alone.
    effect = "HIP refuses the image (hipErrorSharedObjectInitFailed)"
    if not exports.has_metadata:
        cause = "it has no AMDGPU metadata note, from which HIP builds its table of kernels"
        fix = "add an .amdgpu_metadata block to the assembly, and do not remove the .note section"
    else:
        names = listing(sorted(map(demangle, exports.unexported)))
        cause = f"HIP resolves every kernel in the metadata note, and no .kd descriptor is exported for {names}"
        fix = "keep the version script out of the device link, or list every kernel and its .kd under global:"
    yield finding(image.target, cause, effect, fix, severity)


RULE = Rule(
    summaries={"unloadable": "The loader refuses the image, or can find nothing in it."},
    title="the image for {} cannot be used",
    in_finished=_find,
    breaks_image=True,
)
