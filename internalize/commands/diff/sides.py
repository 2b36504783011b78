"""The two sides of a diff. Each is a build that is inspected now, or a report that was saved earlier."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...base.textio import PathLike, label
from ...containers.format import InputFile
from ...errors import UsageError
from ...host.lists import requested_needs
from ...inputs.machines import Deployment
from ...inputs.outcomes import Unchecked
from ...inputs.shares import Share
from ...model import Need, NestedPath
from ...options import BUILD, Options, declared
from ...programs import coverage
from ...programs.images import DeviceImage
from ...programs.requests import with_raw_names
from ...resolution.table import InspectedProgram
from ...rules.inspection import Inspection
from ..analysis import Analysis
from ..report_builder import ReportBuilder
from ..rows import image_rows
from . import saved


class Side(NamedTuple):
    name: str
    programs: Sequence[InspectedProgram]
    is_complete: bool
    is_one_file: bool


def read_sides(old: PathLike, new: PathLike, deployment: Deployment, report: ReportBuilder) -> tuple[Side, Side]:
    is_saved = [saved.is_saved_report(path) for path in (old, new)]
    before = _saved(old, deployment, report, ()) if is_saved[0] else _live(old, deployment, report)
    requested = requested_needs(report.options)  # Only the new side has to meet --need.
    after = _saved(new, deployment, report, requested) if is_saved[1] else _live(new, deployment, report)
    if all(is_saved):
        _refuse_what_cannot_apply([*before.programs, *after.programs], report.options)
    for inspected in after.programs:
        rows = image_rows([inspected.program], inspected.inspections)
        report.images += (replace(row, symbols=None) for row in rows)
    return _with_exports_as_needs(before), _with_exports_as_needs(after)


def _live(path: PathLike, deployment: Deployment, report: ReportBuilder) -> Side:
    problems = len(report.unchecked)
    analysis = Analysis(report, Share([path], report.options), deployment)
    inspections = analysis.with_contradicting_links(analysis.inspect(symbols=lambda image: not image.has_host))
    programs = analysis.programs(inspections, "optional" if any(map(_exports, inspections.values())) else "required")
    return Side(label(path), programs, len(report.unchecked) == problems, len(analysis.build.contents.inputs) == 1)


def _saved(path: PathLike, deployment: Deployment, report: ReportBuilder, requested: Sequence[Need]) -> Side:
    """Applies each option that a saved report has the facts for."""
    name, found = os.fspath(path), saved.read(path, deployment, report.options)
    targets = {image.code for inspected in found.programs for image in inspected.program.images}
    report.files.append(name)
    report.add([InputFile(NestedPath(name), "checked"), *deployment.notes])
    report.add(coverage.unmatched_archs(targets, deployment, report.options))
    report.add(Unchecked.of(name, f"the saved run was incomplete: {problem}") for problem in found.problems)
    inspections = {image: v for inspected in found.programs for image, v in inspected.inspections.items()}
    for image, need in list(_unlisted(requested, inspections, name)):
        inspections[image] = saved.with_need(inspections[image], image, need, name)
    programs = [replace(p, inspections={image: inspections[image] for image in p.inspections}) for p in found.programs]
    return Side(name, programs, not found.problems, found.inputs <= 1)


def _unlisted(
    needs: Sequence[Need], inspections: dict[DeviceImage, Inspection], name: str
) -> Iterator[tuple[DeviceImage, Need]]:
    """For each target whose images do not list a need, the one that should have it."""
    by_target: dict[str, list[DeviceImage]] = {}
    for image in inspections if needs else ():
        by_target.setdefault(image.target, []).append(image)
    for need in with_raw_names(needs, (symbol for image in inspections for symbol in image.all_names())):
        for images in by_target.values():
            if any(listed.symbol == need.symbol for image in images for listed in image.needs):
                continue
            if any(inspections[image].symbols is None for image in images):
                raise UsageError(f"{name} does not say whether {need.symbol} resolves; save it with that --need")
            yield next((image for image in images if need.symbol in image.definitions()), images[0]), need


def _refuse_what_cannot_apply(programs: Sequence[InspectedProgram], options: Options) -> None:
    """With two saved reports nothing is read or simulated, so such an option must agree with what they record."""
    links = [found.simulated for inspected in programs for found in inspected.inspections.values() if found.simulated]
    for option in declared(Options):
        value = getattr(options, option.name)
        differs = option.flag.group == BUILD and any(getattr(link, option.name, None) != value for link in links)
        if value not in (None, False, (), []) and (differs or option.name == "exclude"):
            flag = (*option.flag.spellings, f"--{option.key}")[0]
            raise UsageError(f"{flag} cannot change two saved reports; pass it when they are saved")


def _exports(inspection: Inspection) -> list[str]:
    return [row.name for row in inspection.symbols or () if row.exported]


def _with_exports_as_needs(side: Side) -> Side:
    """With no host code to go by, a library's exports are its interface."""

    def widened(image: DeviceImage, inspection: Inspection) -> Inspection:
        if image.has_host:
            return inspection
        listed = {need.symbol for need in inspection.needs}
        exports = (Need(name, "any", side.name, "export") for name in _exports(inspection) if name not in listed)
        return inspection._replace(needs=[*inspection.needs, *exports])

    programs = (replace(p, inspections={i: widened(i, v) for i, v in p.inspections.items()}) for p in side.programs)
    return side._replace(programs=list(programs))
