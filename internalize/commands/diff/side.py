"""One side of a diff: a build that is checked now, or a report that was saved earlier."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import NamedTuple

from ...base.glob import GlobList
from ...base.textio import PathLike, label
from ...containers.format import InputFile
from ...errors import UsageError
from ...gpus.targets import Gpu, select
from ...host.lists import requested_needs
from ...inputs.outcomes import Gap
from ...model import Origin
from ...options import BUILD, Options, declared
from ...program import coverage
from ...program.pairing import with_raw_names
from ...results import Finding, Image, NeedResult
from ...rules import missing_arch
from ..command import Command
from ..record import Record
from ..run import Run
from . import saved


class Side(NamedTuple):
    name: str
    images: list[Image]
    findings: list[Finding]
    record: Record


def checked_side(command: Command, path: PathLike, options: Options) -> Side:
    run = Run(command, [path], options)
    # An image with no host code is described by its exports.
    results = run.judge_all(symbols=lambda image: not image.has_host)
    images, findings = [result.image for result in results], run.findings(results)
    has_exports = any(row.exported for image in images for row in image.symbols or ())
    run.account_for(images, "optional" if has_exports else "required")
    return Side(label(path), images, findings, run)


def saved_side(command: Command, path: PathLike, options: Options, *, is_new: bool) -> Side:
    """Applies each option that a saved report has the facts for. Only the new side has to meet --need."""
    name = os.fspath(path)
    everything, findings, problems = saved.read(path)
    record = Record(command, options)
    record.files.append(name)
    record.add([InputFile(Origin(name), "checked"), *coverage.unmatched_archs({i.code for i in everything}, options)])
    record.add(Gap.of(name, f"the saved run was incomplete: {problem}") for problem in problems)
    images = [image for image in everything if options.selects(image.code)]
    supplied, archs = GlobList(options.supplied), {"", *(image.arch for image in images)}
    findings = [
        finding
        for finding in findings
        if finding.arch in archs and not (finding.rule == "undefined-reference" and supplied.match(finding.symbol))
    ]
    if is_new:
        images = _with_requested(images, options, name)
        findings += _missing_archs(everything, options, name)
    return Side(name, images, findings, record)


def refuse_what_cannot_apply(sides: list[Side], options: Options) -> None:
    """With two saved reports nothing is read or simulated, so such an option must agree with what they record."""
    simulated = [image for side in sides for image in side.images if image.basis == "simulated"]
    defaults = Options()
    for option in declared(Options):
        value = getattr(options, option.name)
        if not value or value == getattr(defaults, option.name):
            continue
        differs = option.flag.group == BUILD and any(getattr(i, option.name, None) != value for i in simulated)
        if differs or option.name == "exclude":
            flag = (*option.flag.spellings, f"--{option.key}")[0]
            raise UsageError(f"{flag} cannot change two saved reports; pass it when they are saved")


def _with_requested(images: list[Image], options: Options, name: str) -> list[Image]:
    known = {need.symbol for image in images for need in image.needs or ()}
    known |= {row.name for image in images for row in image.symbols or ()}
    extra: dict[int, list[NeedResult]] = {}
    for need in with_raw_names(requested_needs(options), known):
        for target in dict.fromkeys(image.target for image in images):
            same = [(at, image) for at, image in enumerate(images) if image.target == target]
            if any(listed.symbol == need.symbol for _, image in same for listed in image.needs or ()):
                continue
            if any(image.symbols is None for _, image in same):
                raise UsageError(f"{name} does not say whether {need.symbol} resolves; save it with that --need")
            found = any(row.name == need.symbol and row.exported for _, image in same for row in image.symbols or ())
            extra.setdefault(same[0][0], []).append(NeedResult(need.symbol, found, need.kind, "option", need.evidence))
    return [replace(image, needs=(*(image.needs or ()), *extra.get(at, ()))) for at, image in enumerate(images)]


def _missing_archs(images: list[Image], options: Options, name: str) -> list[Finding]:
    groups: dict[object, list[Image]] = {}
    for image in images:
        groups.setdefault(saved.fat_binary_of(image), []).append(image)
    used = [group for group in groups.values() if any(image.needs or image.symbols for image in group)]
    findings = []
    for arch in dict.fromkeys(options.require_arch):
        lacking = [g for g in used if not select(g, Gpu.of(arch))]
        if lacking:
            have = {image.target for group in lacking for image in group}
            count = len(lacking) if len(used) > 1 else None
            findings.append(missing_arch.finding(arch, name, have, count, "nvcc"))
    return findings
