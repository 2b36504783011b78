"""What every command does with its inputs: read them, judge each image, and collect the results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from ..errors import InputError
from ..names import plural
from ..options import Options, PathLike
from ..program import coverage
from ..program.assemble import assemble
from ..program.images import DeviceImage, FinishedImage, LinkedImage
from ..program.outcomes import Gap
from ..program.program import Program
from ..results import Finding, Image, Input, Report
from ..rules import RULES, locations
from ..rules.judge import ImageResult, judge_finished, judge_link
from ..simulation.pipeline import Pipelines
from ..worker import Task, run_all
from .record import Record, in_order

if TYPE_CHECKING:
    from ..rules.attribution import Attributor

T = TypeVar("T")
Needs = Literal["required", "optional", "unused"]
"""What a command makes of the host's needs. Unless they are unused, one that could not be read is a problem.
If they are required, so is an image in which nothing is looked up."""


class Run(Record):
    def __init__(self, command: str, paths: Sequence[PathLike], options: Options, *, keep_data: bool = False) -> None:
        super().__init__(command, options)
        self.pipelines = Pipelines(options)
        self.program = assemble(paths, options, keep_data=keep_data)
        self.inputs += self.program.inputs
        self.duplicates |= self.program.contents.duplicates
        self.gaps += self.program.gaps
        self.notes += (*self.pipelines.notes, *self.program.notes)
        self.files += self.program.files
        self._judged: Sequence[DeviceImage] = self.program.images

    def only_links(self) -> Sequence[LinkedImage]:
        """For the commands that apply a policy, which finished code cannot take."""
        self.program = self.program.with_sources_judged()
        links, finished = self.program.links, self.program.finished
        message = f"{self.command} works on device IR, and finished code has none"
        if finished and links:
            self.notes.append(f"{message}, so {plural(len(finished), 'image')} were left out")
            used = {file for image in links for file in image.inputs}
            self.inputs += (Input(f, "excluded", message) for image in finished for f in image.inputs if f not in used)
        elif finished:
            files = tuple(file for image in finished for file in image.inputs)
            self.gaps.append(Gap(finished[0].file, f"{message}; pass the objects or bitcode", files))
        self._judged = links
        return links

    def restrict(self, program: Program) -> None:
        """Goes on with a program that was derived from the one that was read."""
        self.program, self._judged = program, program.images

    def each_link(self, links: Sequence[LinkedImage], analyse: Callable[[LinkedImage], T]) -> list[T]:
        """Analyses the links in parallel. One that fails becomes a problem."""
        if self.options.jobs == 1 or len(links) < 2:
            return list(self._collect(links, (_attempt(analyse, image) for image in links)))
        tasks = [Task(image.origin, partial(analyse, image)) for image in links]
        # Each LLVM worker inside these has its own timeout.
        limits = replace(self.options.limits, timeout=0, max_memory=0)
        return list(self._collect(links, run_all(tasks, limits, self.options.jobs)))

    def each_finished(self, images: Sequence[FinishedImage], analyse: Callable[[FinishedImage], T]) -> list[T]:
        return list(self._collect(images, (_attempt(analyse, image) for image in images)))

    def _collect(self, images: Sequence[DeviceImage], results: Iterator[T | InputError]) -> Iterator[T]:
        for number, image in enumerate(images, 1):
            self.options.progress(f"image {number} of {len(images)}: {image.origin}")
            result = next(results)
            if isinstance(result, InputError):
                self.gaps.append(Gap(result.origin, result.cause, image.inputs))
            else:
                yield result

    def judge_all(self, *, symbols: Callable[[DeviceImage], bool] = lambda _: False) -> list[ImageResult]:
        """`symbols` says for which images every symbol's fate is wanted."""
        program = self.program

        def finished(image: FinishedImage) -> ImageResult:
            result = judge_finished(image, program, self.options, symbols=symbols(image))
            return self.attributor.explain(image, result) if program.sources else result

        links = self.each_link(program.links, lambda image: judge_link(image, self.pipelines, symbols=symbols(image)))
        results = [*links, *self.each_finished(program.finished, finished)]
        self.notes += self.attributor.notes if program.sources else ()
        return results

    @cached_property
    def attributor(self) -> Attributor:
        from ..rules.attribution import Attributor

        return Attributor(self.program, self.pipelines)

    def program_findings(self, *, gate: bool) -> list[Finding]:
        rules = (rule for rule in RULES if gate or rule.every_command)
        return [f for rule in rules if rule.in_program for f in rule.in_program(self.program, self.options)]

    def findings(self, results: Sequence[ImageResult]) -> list[Finding]:
        """All that the rules found, with source lines. The notes on the results go into the record."""
        found = [finding for result in results for finding in result.findings]
        found = locations.from_hosts(found, self.program.contents.hosts, self.options.limits)
        self.notes += (note for result in results for note in result.notes)
        self.gaps += (gap for result in results for gap in result.gaps)
        if self.options.policy and self._judged and not set(self.program.links).intersection(self._judged):
            self.notes.append("finished code is observed as it is, so --policy changes nothing here")
        return in_order((*found, *self.program_findings(gate=True)))

    def account_for(self, images: Sequence[Image], needs: Needs) -> None:
        """Records why the needs of these images may be incomplete."""
        if needs != "unused":
            self.gaps += self.program.lookup_gaps
        if needs == "required":
            unchecked = {file for gap in self.gaps for file in gap.files}
            unchecked |= {host.place.file for host in self.program.contents.hosts if host.unregistered}
            judged = [image for image in self._judged if unchecked.isdisjoint(image.inputs)]
            self.gaps += coverage.nothing_needed(judged, images, self.options)

    def conclude(
        self, images: Sequence[Image], findings: Sequence[Finding], *, needs: Needs = "required", **own: Any
    ) -> Report:
        self.account_for(images, needs)
        return self.report(images, findings, **own)


def _attempt(analyse: Callable[[Any], T], image: DeviceImage) -> T | InputError:
    try:
        return analyse(image)
    except InputError as error:
        return error
    except MemoryError:
        return InputError(image.origin, "out of memory while checking it")
