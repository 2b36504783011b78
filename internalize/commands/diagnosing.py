"""What `diagnose` and `run` share: a log, the programs that may have printed it, and the causes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..base.names import listing
from ..base.textio import PathLike
from ..diagnosis.answers import Circumstances, Conclusion, Diagnoser, with_right_vendor, without_inputs, worth_answering
from ..diagnosis.known_causes import Step
from ..diagnosis.logs import Log
from ..diagnosis.named import logged_needs, unwrapped
from ..inputs.machines import Deployment
from ..inputs.outcomes import Unchecked
from ..inputs.shares import Share
from ..model import Need, NestedPath
from ..programs.requests import with_requested
from ..resolution.table import Resolution
from ..results import Diagnosis
from ..rules.faults import Fault, FaultKind
from .advice import Adviser
from .analysis import Analysis
from .report_builder import ReportBuilder


def from_log_alone(report: ReportBuilder, log: Log, deployment: Deployment) -> tuple[Diagnosis, ...]:
    log = with_right_vendor(log, {gpu.facts.vendor for gpu in deployment.gpus})
    taken = set(_steps_taken(report, deployment, ()))
    diagnoses = tuple(without_inputs(failure, log, taken) for failure in worth_answering(log.failures))
    step = "the job was not seen to load GPU code" if Step.RUN in taken else f"{Step.INPUTS}, or {Step.RUN}"
    report.add([Unchecked(log.name, f"these causes are not tested; {step}") if diagnoses else _nothing_known(log, ())])
    return diagnoses


class Inquiry:
    """One log, held against some inputs."""

    def __init__(self, report: ReportBuilder, log: Log, inputs: Sequence[PathLike], deployment: Deployment) -> None:
        has_names = any(failure.name for failure in log.failures)
        self._analysis = analysis = Analysis(
            report, Share(inputs, report.options, has_more_needs=has_names), deployment
        )
        self.report, self._inputs = report, inputs
        # What ran is the judge, so its objects only serve to explain it, even under --policy.
        build = replace(analysis.build, judged_sources=frozenset())
        fats = (fat for program in build.programs for fat in program.fat_binaries)
        log = with_right_vendor(log, {fat.producer.vendor for fat in fats})
        self._log = log = log._replace(failures=list(unwrapped(log.failures, build)))
        needs = list(logged_needs(build, log.failures, log.name))
        images = with_requested(build.every_image, needs, build.images, (), build.contents.index_kinds)
        analysis.build = replace(build, every_image=images)
        inspections = analysis.inspect()
        has_failures = bool(worth_answering(log.failures))
        self.resolutions = analysis.resolve(analysis.programs(inspections, "optional" if has_failures else "required"))
        analysis.list_images(inspections)
        self.advise = Adviser(analysis, self.resolutions)

    def conclude(self) -> tuple[Diagnosis, ...]:
        """Adds the faults that explain the log to the report, or else all of them."""
        analysis, report = self._analysis, self.report
        taken = {Step.INPUTS, *_steps_taken(report, analysis.deployment, self.resolutions)}
        taken |= set() if self._unread_libraries() else {Step.LIBRARIES}
        known = Circumstances(
            self._loaded(), taken, self.advise, self._doubt_about_a_fix(), partial(_policies_losing, analysis)
        )
        conclusions = Diagnoser(self._log, analysis.build, self.resolutions, known).conclusions()
        report.add(conclusion.unchecked for conclusion in conclusions if conclusion.unchecked)
        if not conclusions and report.command.name != "run":
            report.add([_nothing_known(self._log, self.resolutions)])
        self._report_faults(conclusions)
        return tuple(conclusion.diagnosis for conclusion in conclusions)

    def _loaded(self) -> set[NestedPath]:
        """A file that is named has run, and so have its libraries. One that a search has met may be a bystander."""
        contents = self._analysis.build.contents
        searched = [NestedPath(os.fspath(path)) for path in self._inputs if os.path.isdir(path)]
        named = {os.path.realpath(path) for path in self._inputs}
        files = {resolution.program.file for resolution in self.resolutions} | {
            host.place.input for host in contents.hosts
        }
        on_disk = (file for file in files if not file.parts)
        loaded = {f for f in on_disk if os.path.realpath(f.file) in named or not any(map(f.is_in, searched))}
        programs = (host for host in contents.hosts if host.dynamic and host.place.input in loaded)
        searches = (search for host in programs for search in contents.linker.searches(host))
        return loaded | {library.host.place.input for search in searches for library in search.found}

    def _unread_libraries(self) -> list[str]:
        contents = self._analysis.build.contents
        hosts = () if self.report.options.with_libraries or self.report.command.name == "run" else contents.hosts
        return [*contents.linker.left_out(hosts), *contents.linker.not_found(hosts)]

    def _doubt_about_a_fix(self) -> str | None:
        if self.report.command.name == "run":
            return "is not explained by the libraries that the job loaded"
        if self.report.options.strict:
            return "is not explained, which --strict does not accept"
        if unread := self._unread_libraries():
            return f"may be about {listing(unread)}, which the program loads too; --with-libraries checks that"
        return None

    def _report_faults(self, conclusions: Sequence[Conclusion]) -> None:
        report, explaining = self.report, {fault: None for conclusion in conclusions for fault in conclusion.faults}
        # A warning that the log bears out has happened, and so is an error.
        faults = [fault._replace(severity="error", only_with_flag=False) for fault in explaining]
        others = [fault for resolution in self.resolutions for fault in resolution.faults if fault not in explaining]
        # Where the run fails anyway, other faults would only distract from the log.
        has_failed = any(conclusion.faults or conclusion.unchecked for conclusion in conclusions)
        is_asked = bool(report.options.require_arch)
        faults += (f for f in others if not has_failed or (is_asked and f.kind is FaultKind.NO_CODE_FOR_GPU))
        report.faults += map(self.advise, faults)
        shown = {(fault.program, fault.symbol) for fault in faults}
        left = [fault for fault in others if fault.is_error and (fault.program, fault.symbol) not in shown]
        if names := sorted({self._name_of(fault) for fault in left} - set(map(self._name_of, faults))):
            report.notes.append(
                f"not in the log, but failing too: {listing(names, most=8)}; `internalize check` explains them"
            )

    def _name_of(self, fault: Fault) -> str:
        return str(self.advise.package_of(fault) or fault.program) if fault.gpu else fault.symbol


def _steps_taken(report: ReportBuilder, deployment: Deployment, resolutions: Sequence[Resolution]) -> Iterator[Step]:
    machines = [*deployment.machines, *(resolution.machine for resolution in resolutions)]
    runtimes = {release.runtime for machine in machines for release in machine.releases}
    by_runtime = {"rocm": Step.ROCM, "cuda": Step.DRIVER, "libomptarget": Step.LIBOMPTARGET}
    yield from (by_runtime[runtime] for runtime in runtimes)
    yield from (Step.MACHINE, Step.DRIVER) if report.options.machine or deployment.is_here else ()
    yield from (Step.RUN,) if report.command.name == "run" else ()


def _nothing_known(log: Log, resolutions: Sequence[Resolution]) -> Unchecked:
    if log.is_empty:
        return Unchecked(log.name, "it is empty; the runtimes write to standard error, so capture that too")
    producers = (fat.producer for resolution in resolutions for fat in resolution.program.fat_binaries)
    hints = dict.fromkeys(producer.to_say_more for producer in producers if producer.to_say_more)
    return Unchecked(
        log.name,
        "; ".join(("it holds no known load or look-up failure", *hints, f"or {Step.RUN}" if hints else Step.RUN)),
    )


def _policies_losing(analysis: Analysis, name: str) -> list[str]:
    """For a name that resolves under the chosen policy, where no finished program says what really ran."""
    if not (source := next((image for image in analysis.build.links if name in image.link.defined), None)):
        return []
    from ..rules.attribution import Trials

    need = Need(name, "any", "")
    return [s.pipeline.policy.name for s in Trials(source, analysis.pipelines) if not s.exports.resolves(need)]
