"""The fixes that someone can carry out who runs a program and did not build it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ..inputs.shares import Share
from ..model import NestedPath, Package
from ..resolution.table import Resolution
from ..rules.faults import Fault, FaultKind, Reach
from ..rules.fixes import Advice, Fix, HideGpu, OtherBuild, SetVariable, UseCopy, UseRelease
from .analysis import Analysis
from .report_builder import ReportBuilder


class Adviser:
    def __init__(self, analysis: Analysis, resolutions: Sequence[Resolution]) -> None:
        self._analysis = analysis
        self._packages = {resolution.program.file: resolution.inspected.package for resolution in resolutions}
        failing = {each.program.file for each in resolutions if any(fault.is_error for fault in each.faults)}
        self._is_known_sound = {
            r.program.file: r.inspected.is_complete and r.program.file not in failing for r in resolutions
        }
        self._sound_copy = cache(self._find_sound_copy)

    def package_of(self, fault: Fault) -> Package | None:
        return self._packages.get(fault.program) if fault.program else None

    def __call__(self, fault: Fault) -> Fault:
        if not fault.program:
            return fault
        fixes = list(fault.fixes)
        if package := self.package_of(fault):
            at_run_time = [
                fix for fix in fixes if isinstance(fix, HideGpu | SetVariable | UseRelease) or fix is Advice.MOVE
            ]
            lacking = fault.gpu if fault.kind is FaultKind.NO_CODE_FOR_GPU else None
            images = (image for fat in fault.fat_binaries for image in fat.images)
            other = OtherBuild(package, lacking, max((image.compiler for image in images), default=""))
            needs_other = (
                not fault.kind.is_of_machine
                and fault.kind is not FaultKind.REFUSED_PATH
                and (fault.is_error or fault.kind.reach is Reach.GPU)
            )
            fixes = list(dict.fromkeys((*at_run_time, *([other] if needs_other else []), *fixes)))
        copy: list[Fix] = [found] if fault.is_error and (found := self._sound_copy(fault.program)) else []
        return fault._replace(fixes=(*copy, *fixes), package=package)

    def _find_sound_copy(self, file: NestedPath) -> UseCopy | None:
        """A library of the same name that comes later on the search path, and has no fault."""
        contents = self._analysis.build.contents
        copies = contents.linker.later_copies(file, contents.hosts)
        sound = next(filter(self._is_sound, copies), None)
        return UseCopy(str(sound), os.path.dirname(file.path)) if sound else None

    def _is_sound(self, file: NestedPath) -> bool:
        given = self._analysis
        if file.parts:  # It is in the same package, so it has been checked.
            return self._is_known_sound.get(file, False)
        options = replace(given.options, link_command=(), with_libraries=False, library_path=(), need=(), need_file=())
        report = ReportBuilder(given.report.command, options)
        analysis = Analysis(report, Share([file.file], options), given.deployment)
        resolutions = analysis.resolve(analysis.programs(analysis.inspect()))
        return not report.unchecked and not any(fault.is_error for each in resolutions for fault in each.faults)
