"""What every command does with its inputs: read them, judge each image, and collect the results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ..base import log
from ..base.names import plural
from ..base.textio import PathLike
from ..base.worker import Task, run_all
from ..containers.format import InputFile
from ..errors import InputError, attempt
from ..gpus.runtimes import Release
from ..inputs.machines import Deployment, deployment_of
from ..inputs.outcomes import Unchecked
from ..options import Options
from ..programs import coverage
from ..programs.assemble import assemble
from ..programs.build import Build
from ..programs.fat_binaries import FatBinary, Program
from ..programs.images import CompiledImage, DeviceImage, SimulatedImage
from ..programs.pairing import ImageT
from ..results import Finding, Image, Report, Support
from ..rules import RULES, locations
from ..rules.cells import Health, supports
from ..rules.judge import ImageResult, judge_finished
from ..rules.rule import BuildCase
from ..rules.undefined_reference import with_finished_definition
from ..simulation.pipeline import Pipelines
from .command import Command
from .record import Record, in_order

if TYPE_CHECKING:
    from ..rules.attribution import Attributor

T = TypeVar("T")
Needs = Literal["required", "optional", "unused"]
"""What a command makes of the host's needs. Unless they are unused, one that could not be read is a problem.
If they are required, so is an image in which nothing is looked up."""


class Run(Record):
    def __init__(
        self,
        command: Command,
        paths: Sequence[PathLike],
        options: Options,
        deployment: Deployment | None = None,
        *,
        keep_data: bool = False,
        elsewhere: Set[str] = frozenset(),
    ) -> None:
        super().__init__(command, deployment or deployment_of(options), paths)
        self.pipelines = Pipelines(options)
        self.build = assemble(paths, self.deployment, keep_data=keep_data, elsewhere=elsewhere)
        self.duplicates |= self.build.contents.duplicates
        self._in_needs = [
            remark for remark in self.build.diagnostics if isinstance(remark, Unchecked) and remark.in_needs
        ]
        self.add(
            (
                *self.pipelines.notes,
                *(r for r in self.build.diagnostics if not (isinstance(r, Unchecked) and r.in_needs)),
            )
        )
        self.files += self.build.files
        self._judged: Sequence[DeviceImage] = self.build.images

    def only_links(self) -> Sequence[SimulatedImage]:
        """For the commands that apply a policy, which finished code cannot take."""
        self.build = self.build.with_sources_judged()
        links, finished = self.build.links, self.build.finished
        message = f"{self.command.name} works on device IR, and finished code has none"
        if finished and links:
            self.notes.append(f"{message}, so {plural(len(finished), 'image')} were left out")
            used = {file for image in links for file in image.inputs}
            self.add(InputFile(f, "excluded", message) for image in finished for f in image.inputs if f not in used)
        elif finished:
            files = tuple(file for image in finished for file in image.inputs)
            self.gaps.append(Unchecked(finished[0].file, f"{message}; pass the objects or bitcode", files))
        self._judged = links
        return links

    def restrict(self, build: Build) -> None:
        """Goes on with a build that was derived from the one that was read."""
        self.build, self._judged = build, build.images

    def each_link(self, links: Sequence[SimulatedImage], analyse: Callable[[SimulatedImage], T]) -> list[T]:
        """Analyses the links in parallel. One that fails becomes a problem."""
        if self.options.jobs == 1 or len(links) < 2:
            return self.each(links, analyse)
        tasks = [Task(image.origin, partial(analyse, image)) for image in links]
        # Each LLVM worker inside these has its own timeout.
        limits = replace(self.options.limits, timeout=0, max_memory=0)
        return list(self._collect(links, run_all(tasks, limits, self.options.jobs)))

    def each(self, images: Sequence[ImageT], analyse: Callable[[ImageT], T]) -> list[T]:
        return list(self._collect(images, (attempt(image.origin, partial(analyse, image)) for image in images)))

    def _collect(self, images: Sequence[DeviceImage], results: Iterator[T | InputError]) -> Iterator[T]:
        for number, image in enumerate(images, 1):
            self.options.progress(f"image {number} of {len(images)}: {image.origin}")
            result = next(results)
            if isinstance(result, InputError):
                self.gaps.append(Unchecked(result.origin, result.cause, image.inputs))
            else:
                yield result

    @log.step("judging the images")
    def judge_all(self, *, symbols: Callable[[DeviceImage], bool] = lambda _: False) -> list[ImageResult]:
        """`symbols` says for which images every symbol's fate is wanted."""
        build = self.build

        def finished(image: CompiledImage) -> ImageResult:
            result = judge_finished(image, build, self.options, symbols=symbols(image))
            return self.attributor.explain(image, result) if build.sources else result

        links = []
        if build.links:  # A check of finished code loads no simulator.
            from ..rules.link_judge import judge_link

            links = self.each_link(build.links, lambda image: judge_link(image, self.pipelines, symbols=symbols(image)))
        judged = {(result.image.origin, result.image.arch): result for result in links}
        linked = [(image, judged[key]) for image in build.links if (key := (image.origin, image.arch)) in judged]
        found = (*linked, *self.each(build.finished, lambda image: (image, finished(image))))
        numbers = {fat: number for program in build.programs for number, fat in enumerate(program.fat_binaries)}
        results = [_in_program(result, image, build, numbers) for image, result in found]
        self.notes += self.attributor.notes if build.sources else ()
        return results

    @cached_property
    def attributor(self) -> Attributor:
        from ..rules.attribution import Attributor

        return Attributor(self.build, self.pipelines)

    def build_findings(self, *, gate: bool) -> list[Finding]:
        rules = (rule for rule in RULES if gate or rule.every_command)
        case = BuildCase(self.build)
        findings = list(dict.fromkeys(finding for rule in rules if rule.in_build for finding in rule.in_build(case)))
        self.add(case.diagnostics)
        return findings

    @log.step("the rules for whole programs")
    def findings(self, results: Sequence[ImageResult]) -> list[Finding]:
        """All that the rules found, with source lines. The notes on the results go into the record."""
        found = [
            with_finished_definition(finding, self.build.finished) if result.image.policy else finding
            for result in results
            for finding in result.findings
        ]
        found = locations.from_hosts(found, self.build.contents.hosts, self.options.limits)
        for result in results:
            self.add((*result.notes, *result.gaps, *result.diagnostics))
        if self.options.policy and self._judged and not set(self.build.links).intersection(self._judged):
            self.notes.append("finished code is observed as it is, so --policy changes nothing here")
        return in_order(map(locations.from_here, (*found, *self.build_findings(gate=True))))

    def check(self, *, with_symbols: bool = False) -> Report:
        results = self.judge_all(symbols=lambda _: with_symbols)
        images, findings = [result.image for result in results], self.findings(results)
        self.account_for(images, "required")
        gpus = self._supports(images, findings)
        if left_out := sum(
            self.deployment.is_real and self.options.selects(image.code) for image in self.build.unselected
        ):
            self.notes.append(
                f"no GPU of the machine loads {plural(left_out, 'image')}, which only a run without --machine checks"
            )
        if open_ended := [
            row.oldest_runtime for row in gpus if row.oldest_runtime and row.machine and not self._has_release(row)
        ]:
            newest = max(map(Release.of, open_ended))
            self.notes.append(
                f"the code is known to load from {newest.title} on; --runtime {newest.runtime}-X.Y checks the "
                f"machine's release"
            )
        return self.report(images, findings, gpus=gpus)

    def _has_release(self, row: Support) -> bool:
        runtime = Release.of(row.oldest_runtime or "").runtime
        return any(machine.evidence == row.machine and machine.release(runtime) for machine in self.deployment.machines)

    def _supports(self, images: Sequence[Image], findings: Sequence[Finding]) -> tuple[Support, ...]:
        files = dict.fromkeys(host.place.input for host, _ in self.build.without_image)
        known = {program.file for program in self.build.programs}
        programs = [*self.build.programs, *(Program(file, []) for file in files if file not in known)]
        unchecked = {file for gap in self.gaps for file in gap.files}
        folders = (p.file for p in programs if any(fat.images[0].is_indexed for fat in p.fat_binaries))
        unchecked |= {f for f in folders if any(file.is_in(f) for file in unchecked)}
        return tuple(supports(programs, self.deployment, Health(images, findings), unchecked))

    def account_for(self, images: Sequence[Image], needs: Needs) -> None:
        """Records why the needs of these images may be incomplete."""
        if needs != "unused":
            self.gaps += self._in_needs
        if needs == "required":
            unchecked = {file for gap in self.gaps for file in gap.files}
            unchecked |= {host.place.input for host in self.build.contents.hosts if host.unregistered}
            judged = [image for image in self._judged if unchecked.isdisjoint(image.inputs)]
            self.add(coverage.nothing_needed(judged, images, {host.scope for host in self.build.contents.hosts}))

    def conclude(
        self, images: Sequence[Image], findings: Sequence[Finding], *, needs: Needs = "required", **own: Any
    ) -> Report:
        self.account_for(images, needs)
        return self.report(images, findings, **own)


def _in_program(result: ImageResult, image: DeviceImage, build: Build, numbers: dict[FatBinary, int]) -> ImageResult:
    program = build.program_of.get(image) or image.inputs[0]
    fat = build.fat_binary_of.get(image) or FatBinary([image])
    facts: dict[str, Any] = {key: getattr(image, key) or None for key in ("version", "compiler", "bundle")}
    facts["indexed"] = image.is_indexed or None
    described = replace(result.image, program=program, fat_binary=numbers.get(fat), language=fat.language, **facts)
    return result._replace(image=described, findings=tuple(f._replace(program=program) for f in result.findings))
