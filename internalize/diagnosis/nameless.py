"""Answers a message that names no symbol, from the findings and from the images' versions and targets."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..base.names import listing, plural
from ..gpus.targets import CodeTarget, Gpu
from ..inputs.outcomes import Gap
from ..program.build import Build
from ..program.images import FinishedImage
from ..results import Diagnosis, Finding
from ..rules import unloadable
from .messages import Failure, Sign

UNEXPLAINED = "the inputs do not explain this"
ANOTHER_BUILD = "the log is from another build, or the code is in a library that was not given (--with-libraries)"
_AS_STRING = "a name was passed as a string where the runtime wants the variable itself"

# The rules whose findings give each kind of message. Any rule can give the other kinds.
_RULES: dict[Sign, tuple[str, ...]] = {
    "no-image": ("missing-arch", "no-image", "interposed", "unloadable", "undefined-reference"),
    "bad-image": ("unloadable", "undefined-reference", "missing-arch", "no-image"),
    "not-loaded": ("unloadable", "undefined-reference", "missing-arch", "no-image"),
    "new-ptx": ("unloadable", "missing-arch"),
}
_NEWEST_CODE_OBJECT = "6"
_PTX_TO_CUDA = 4  # PTX ISA 9 came with CUDA 13, 8 with 12, and so on.


class Answer(NamedTuple):
    diagnosis: Diagnosis
    findings: Sequence[Finding]
    """Those that can give the message."""
    gaps: Sequence[Gap]


def answer(failure: Failure, findings: Sequence[Finding], build: Build, log: str) -> Answer:
    """`failure.gpu` is that of the whole log."""
    file = os.path.basename(failure.file)
    images = [i for i in build.finished if not failure.gpu or i.code.runs_on(Gpu.of(failure.gpu))]
    has_file = any(os.path.basename(str(item.file)) == file for item in build.contents.inputs)
    if has_file:
        findings = [finding for finding in findings if os.path.basename(finding.file) == file]
        images = [image for image in images if os.path.basename(image.file) == file]
    causes = [finding for finding in findings if _can_give(finding, failure)] or list(_too_new(failure, images))
    gaps = []
    if causes:
        text = f"this message names no symbol, so everything was checked: {plural(len(causes), 'error')} could cause it"
    elif file and not has_file:
        text = f"{UNEXPLAINED}: it is about {failure.file}, which is not among them"
        gaps.append(Gap(log, f"line {failure.line} is about {failure.file}; pass that file"))
    else:
        text = f"{UNEXPLAINED}: {_what_is_left(failure, build)}"
    if failure.sign == "null-fault":
        text += ". A kernel that has lost its _kernel_environment runs in the wrong mode, and can fault this way"
    return Answer(Diagnosis(None, failure.line, failure.text, failure.repeats, bool(causes), text), causes, gaps)


def _can_give(finding: Finding, failure: Failure) -> bool:
    if failure.gpu and finding.arch and not CodeTarget.of(finding.arch).runs_on(Gpu.of(failure.gpu)):
        return False
    return finding.rule in _RULES[failure.sign] if failure.sign in _RULES else finding.severity == "error"


def _too_new(failure: Failure, images: Sequence[FinishedImage]) -> Iterator[Finding]:
    """No fault in itself, since the runtime's release is unknown. The log is what makes it one."""
    for image in images:
        version, format = image.exports.version, image.format
        if (failure.sign, format, version) == ("bad-image", "code-object", _NEWEST_CODE_OBJECT):
            cause = f"it is code object version {version}, which ROCm before 6.3 refuses; nothing else is wrong with it"
            fix = "run it on ROCm 6.3 or later, or build with -mcode-object-version=5"
        elif (failure.sign, format) == ("new-ptx", "ptx") and version:
            cuda = int(version.partition(".")[0]) + _PTX_TO_CUDA
            cause = f"it is PTX ISA {version}, from CUDA {cuda}, and the driver is older than that toolkit"
            fix = "update the driver, or add a cubin for that GPU (-gencode arch=compute_N,code=sm_N)"
        else:
            continue
        finding = unloadable.finding(image.target, cause, "the loader refuses it", fix)
        yield finding._replace(arch=image.arch, origin=image.origin, file=image.file)


def _what_is_left(failure: Failure, build: Build) -> str:
    targets = listing(sorted({image.target for image in build.images}), most=12)
    if failure.sign == "no-image" and failure.gpu:
        return f"they have code that runs on {failure.gpu}. Most likely {ANOTHER_BUILD}"
    if failure.sign == "no-image":
        return f"there is code for {targets}; pass --require-arch with the GPU that ran it"
    if failure.sign in ("bad-image", "not-loaded", "new-ptx"):
        kinds = sorted({f"{i.format} {i.exports.version}".strip() for i in build.finished})
        return (
            f"they have {listing(kinds) or 'IR'} for {targets}, with no fault that would make a loader refuse it. "
            f"The driver may be older than the compiler, or {ANOTHER_BUILD}. `internalize images` lists the versions"
        )
    causes = f"{_AS_STRING}, or {ANOTHER_BUILD}" if failure.sign == "bad-symbol" else ANOTHER_BUILD
    return (
        f"the full check finds no error. Most likely {causes}. "
        "If the program looks a name up by a string of its own, check that with --need NAME"
    )
