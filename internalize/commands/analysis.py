"""What every command does with its inputs: assemble them, inspect each image, and resolve the programs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, TypeVar

from ..base import log
from ..base.names import listing, plural
from ..base.textio import PathLike
from ..base.worker import Task, run_all
from ..containers.format import InputFile
from ..errors import InputError, attempt
from ..inputs.machines import Deployment, deployment_of
from ..inputs.outcomes import Unchecked
from ..inputs.shares import Share
from ..model import NestedPath, Package
from ..options import Options
from ..programs import coverage
from ..programs.assemble import assemble
from ..programs.fat_binaries import Program
from ..programs.images import CompiledImage, DeviceImage, SimulatedImage
from ..programs.installed_runtimes import installed_runtimes
from ..programs.pairing import ImageT
from ..resolution.table import InspectedProgram, Resolution, resolve
from ..rules import RULES, locations
from ..rules.faults import Fault
from ..rules.inspection import Inspection, inspect_compiled
from ..rules.rule import BuildCase
from ..rules.undefined_reference import with_compiled_definition
from ..simulation.pipeline import Pipelines
from .command import Command
from .report_builder import ReportBuilder
from .rows import image_rows

T = TypeVar("T")
Inspections = dict[DeviceImage, Inspection]
Needs = Literal["required", "optional"]
"""If the host's needs are required, an image in which nothing is looked up is unchecked."""


class Analysis:
    """One share of the inputs. Each step tells the report what it could not check."""

    def __init__(
        self, report: ReportBuilder, share: Share, deployment: Deployment | None = None, *, keep_data: bool = False
    ) -> None:
        self.report, self.options = report, share.options
        self.deployment, self.pipelines = deployment or deployment_of(share.options), Pipelines(share.options)
        self.build = build = assemble(share, self.deployment, keep_data=keep_data)
        self._in_needs = [item for item in build.diagnostics if isinstance(item, Unchecked) and item.in_needs]
        others = (item for item in build.diagnostics if not (isinstance(item, Unchecked) and item.in_needs))
        report.add((*self.pipelines.notes, *others))
        report.duplicates |= build.contents.duplicates
        report.files += build.files
        self._inputs = [NestedPath(os.fspath(path)) for path in share.paths if os.path.isdir(path)]

    @classmethod
    def of(cls, command: Command, paths: Sequence[PathLike], options: Options, *, keep_data: bool = False) -> Analysis:
        return cls(ReportBuilder(command, options), Share(paths, options), keep_data=keep_data)

    def look_into_sources(self) -> None:
        """For the commands that show IR, and so have a use for a link even if its finished program is there."""
        self.build = self.build.judging(self.build.sources)

    def only_links(self) -> Sequence[SimulatedImage]:
        """For the commands that apply a policy, which compiled code cannot take."""
        self.look_into_sources()
        links, compiled = self.build.links, self.build.compiled
        message = f"{self.report.command.name} works on device IR, and compiled code has none"
        files = dict.fromkeys(file for image in compiled for file in image.inputs)
        if compiled and links:
            self.report.notes.append(f"{message}, so {plural(len(compiled), 'image')} were left out")
            used = {file for image in links for file in image.inputs}
            self.report.add(InputFile(file, "excluded", message) for file in files if file not in used)
        elif compiled:
            self.report.add([Unchecked(compiled[0].file, f"{message}; pass the objects or bitcode", tuple(files))])
        return links

    def each(self, images: Sequence[ImageT], analyse: Callable[[ImageT], T]) -> dict[DeviceImage, T]:
        """Links are analysed in parallel. An image whose analysis fails is unchecked."""
        results: Iterator[T | InputError] = (attempt(image.origin, partial(analyse, image)) for image in images)
        if self.options.jobs > 1 and len(images) > 1 and isinstance(images[0], SimulatedImage):
            limits = replace(self.options.limits, timeout=0, max_memory=0)  # Each LLVM worker inside has its own.
            results = run_all([Task(i.origin, partial(analyse, i)) for i in images], limits, self.options.jobs)
        found: dict[DeviceImage, T] = {}
        for number, image in enumerate(images, 1):
            self.options.progress(f"image {number} of {len(images)}: {image.origin}")
            if isinstance(result := next(results), InputError):
                self.report.add([Unchecked(result.origin, result.cause, image.inputs)])
            else:
                found[image] = result
        return found

    @log.step("inspecting the images")
    def inspect(self, *, symbols: Callable[[DeviceImage], bool] = lambda _: False) -> Inspections:
        """`symbols` says for which images every symbol's fate is wanted."""
        build, explain = self.build, None
        if build.sources:  # A check of compiled code loads no simulator.
            from ..rules.attribution import Attributor

            explain = Attributor(build, self.pipelines).explain

        def of_compiled(image: CompiledImage) -> Inspection:
            inspection = inspect_compiled(image, build, self.options, symbols=symbols(image))
            return explain(image, inspection) if explain else inspection

        if self.options.policy and build.compiled and not build.links:
            self.report.notes.append("compiled code is observed as it is, so --policy changes nothing here")
        return self._inspect_links(build.links, symbols) | self.each(build.compiled, of_compiled)

    def _inspect_links(self, links: Sequence[SimulatedImage], symbols: Callable[[DeviceImage], bool]) -> Inspections:
        if not links:
            return {}
        from ..rules.link_inspection import inspect_as_linked

        found = self.each(links, lambda image: inspect_as_linked(image, self.pipelines, symbols=symbols(image)))
        corrected = partial(with_compiled_definition, compiled=self.build.compiled)
        return {image: i._replace(faults=list(map(corrected, i.faults))) for image, i in found.items()}

    def with_contradicting_links(self, inspections: Inspections) -> Inspections:
        """A link gives way to its finished program only if it would lose no name that the program has."""
        made: dict[SimulatedImage, list[Inspection]] = {}
        for image in self.build.compiled if self.build.sources else ():
            for source in self.build.sources_of(image) if image in inspections else ():
                made.setdefault(source, []).append(inspections[image])
        if not (sources := [source for source in made if source not in self.build.judged_sources]):
            return inspections
        from ..rules.link_inspection import faults_beyond

        found = self.each(sources, lambda source: faults_beyond(source, made[source], self.pipelines))
        stale = {source.product: (source, faults) for source, faults in found.items() if faults}
        for product, (link, faults) in stale.items():
            names = listing([fault.symbol for fault in faults])
            difference = f"would lose {names}, which {product and product.host} has"
            self.report.notes.append(f"the link of {link.origin} {difference}, so both are checked")
        self.build = self.build.judging(source for source in self.build.sources if source.product in stale)
        links = [link for link in self.build.links if link not in inspections and link.product in stale]
        self.report.add(InputFile(file, "checked") for link in links for file in link.inputs)
        return {**self._inspect_links(links, lambda _: False), **inspections}

    def account_for(self, inspections: Mapping[DeviceImage, Inspection], needs: Needs) -> None:
        """Records why the needs of these images may be incomplete."""
        report, contents = self.report, self.build.contents
        report.add((*self._in_needs, *(item for inspection in inspections.values() for item in inspection.diagnostics)))
        if needs == "required":
            explained = {host.place.input for host in contents.hosts if host.unregistered} | self._unchecked_files()
            report.add(coverage.nothing_needed({i: inspections[i].needs for i in inspections}, explained, contents))

    def _unchecked_files(self) -> set[NestedPath]:
        return {file for item in self.report.unchecked for file in item.files}

    @log.step("the rules for whole programs")
    def programs(self, inspections: Inspections, needs: Needs = "required") -> list[InspectedProgram]:
        """Each program with all the faults that it has on any machine."""
        build, case = self.build, BuildCase(self.options, self.build)
        host_faults: list[Fault] = []
        for find in filter(None, (rule.in_build for rule in RULES)):
            try:
                host_faults += find(case)
            except InputError as error:  # A rule that cannot finish must not cost the rest of the report.
                case.diagnostics.append(
                    Unchecked(
                        error.origin, error.cause, tuple(p.file for p in build.programs if str(p.file) == error.origin)
                    )
                )
        self.report.add(case.diagnostics)
        self.account_for(inspections, needs)
        every = (*host_faults, *(fault for inspection in inspections.values() for fault in inspection.faults))
        lines = locations.in_hosts(every, build.contents.hosts, self.options.limits)
        by_file: dict[NestedPath, list[Fault]] = {}
        for fault in host_faults:
            by_file.setdefault(fault.file, []).append(locations.located(fault, lines))
        unchecked, known = self._unchecked_files(), {program.file for program in build.programs}

        is_local = self.deployment.is_here or self.options.with_libraries
        runtimes = installed_runtimes(build.contents, trusts_this_machine=is_local)

        def inspected(program: Program) -> InspectedProgram:
            def placed(faults: Iterable[Fault]) -> list[Fault]:
                return [locations.located(fault, lines)._replace(program=program.file) for fault in faults]

            found = {i: inspections[i] for i in program.images if i in inspections}
            found = {i: v._replace(faults=placed(v.faults)) if v.faults else v for i, v in found.items()}
            file, is_complete = program.file, not _touches(unchecked, program)
            source = next((top for top in self._inputs if NestedPath(file.file).is_in(top)), file.file)
            package = self.package_of(program)
            return InspectedProgram(
                program, found, by_file.get(file, ()), is_complete, package, source, runtimes.get(file, ())
            )

        return list(map(inspected, (*build.programs, *(Program(file) for file in by_file if file not in known))))

    def package_of(self, program: Program) -> Package | None:
        """A library's index is a folder, and has the package of its files."""
        files = (program.file, *(fat.images[0].inputs[0] for fat in program.fat_binaries[:1]))
        return next(filter(None, map(self.build.contents.systems.package_of, dict.fromkeys(files))), None)

    def resolve(self, programs: Sequence[InspectedProgram]) -> list[Resolution]:
        resolutions = list(resolve(programs, self.deployment))
        self.report.add(item for resolution in resolutions for item in resolution.diagnostics)
        return resolutions

    def list_images(self, inspections: Mapping[DeviceImage, Inspection], *, with_needs: bool = True) -> None:
        rows = image_rows(self.build.programs, inspections)
        self.report.images += rows if with_needs else (replace(row, needs=None) for row in rows)

    def list_omitted_images(self) -> None:
        """So that `diff` does not take a saved report for the whole build."""
        selected = set(self.build.images)
        omitted = (image for image in self.build.all_images if image not in selected and not image.is_empty)
        self.report.omitted_images += image_rows(self.build.programs, dict.fromkeys(omitted))

    def require_gpus(self) -> None:
        """--require-arch holds even for a command that is no gate."""
        programs = list(map(InspectedProgram, self.build.programs)) if self.deployment.gpus else []
        self.report.faults += (fault for resolution in self.resolve(programs) for fault in resolution.faults)


def _touches(unchecked: set[NestedPath], program: Program) -> bool:
    if any(fat.is_indexed for fat in program.fat_binaries):  # Its `file` is a folder.
        return any(file.is_in(program.file) for file in unchecked)
    return program.file in unchecked or any(not unchecked.isdisjoint(image.inputs) for image in program.images)
