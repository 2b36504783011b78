"""One side of a diff: a build that is checked now, or a report that was saved earlier."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...base.glob import GlobList
from ...base.textio import PathLike, label
from ...containers.format import ContainerContext, InputFile
from ...errors import UsageError
from ...host.lists import requested_needs
from ...inputs.machines import Deployment
from ...inputs.outcomes import Unchecked
from ...model import LookupScope, Need, NestedPath
from ...options import BUILD, Options, declared
from ...programs import coverage
from ...programs.fat_binaries import FatBinary, Program
from ...programs.images import DeviceImage
from ...programs.pairing import with_raw_names
from ...results import Finding, Image, NeedResult
from ...rules import missing_arch, runtime_refuses
from ...rules.rule import MachineCase
from ..command import Command
from ..record import Record
from ..run import Run
from . import saved


class Side(NamedTuple):
    name: str
    images: list[Image]
    findings: list[Finding]
    record: Record


@dataclass(frozen=True, eq=False, kw_only=True)
class ReportedImage(DeviceImage):
    """An image as a report describes it, so that both kinds of side are compared in one way."""

    result: Image

    @classmethod
    def of(cls, image: Image) -> ReportedImage:
        needs = tuple(Need(need.symbol, need.kind, need.needed_by, need.source) for need in image.needs or ())
        has_host = any(need.source == "host" for need in needs)
        place = ContainerContext.of(image.program or NestedPath(""))._replace(language=image.language)
        place = place.scoped(LookupScope(place.origin, "index")) if image.indexed else place
        return cls(
            origin=image.origin, triple=image.triple, arch=image.arch, format=image.format, places=(place,),
            needs=needs, has_host=has_host, version=image.version or "", bundle=image.bundle or 0, result=image,
        )  # fmt: skip

    def definitions(self) -> Collection[str]:
        return {row.name for row in self.result.symbols or () if row.exported}

    def other_names(self) -> Collection[str]:
        return ()


def programs_in(images: Iterable[Image]) -> list[Program]:
    found: dict[NestedPath, dict[int | None, list[DeviceImage]]] = {}
    for image in images:
        found.setdefault(image.program or NestedPath(""), {}).setdefault(image.fat_binary, []).append(
            ReportedImage.of(image)
        )
    return [Program(file, list(map(FatBinary, groups.values()))) for file, groups in found.items()]


def checked_side(command: Command, path: PathLike, deployment: Deployment) -> Side:
    run = Run(command, [path], deployment.options, deployment)
    # An image with no host code is described by its exports.
    results = run.judge_all(symbols=lambda image: not image.has_host)
    images, findings = [result.image for result in results], run.findings(results)
    has_exports = any(row.exported for image in images for row in image.symbols or ())
    run.account_for(images, "optional" if has_exports else "required")
    return Side(label(path), images, findings, run)


def saved_side(command: Command, path: PathLike, deployment: Deployment, *, is_new: bool) -> Side:
    """Applies each option that a saved report has the facts for. Only the new side has to meet --need."""
    name, options = os.fspath(path), deployment.options
    everything, findings, problems = saved.read(path)
    record = Record(command, deployment, [])
    record.files.append(name)
    record.add(
        [InputFile(NestedPath(name), "checked"), *coverage.unmatched_archs({i.code for i in everything}, options)]
    )
    record.add(Unchecked.of(name, f"the saved run was incomplete: {problem}") for problem in problems)
    images = [image for image in everything if deployment.selects(image.code)]
    supplied, archs = GlobList(options.supplied), {"", *(image.arch for image in images)}
    findings = [
        finding
        for finding in findings
        if finding.arch in archs and not (finding.rule == "undefined-reference" and supplied.match(finding.symbol))
    ]
    if is_new:
        images = _with_requested(images, options, name)
        case = MachineCase(deployment, programs_in(everything))
        findings += (*missing_arch.find(case), *runtime_refuses.find(case))
        record.add(case.diagnostics)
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
