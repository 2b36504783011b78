"""Judges one image: each need against what the image exports."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from ..errors import InputError
from ..model import STRUCTOR_LISTS, Need
from ..names import listing
from ..native.image import NativeImage
from ..native.loader import resolves
from ..native.predicted import structor_kernels
from ..needs import conventions
from ..passes.llvm_link import BUILTIN
from ..policy.glob import GlobList
from ..results import Finding, Image, NeedResult
from . import fates, hazards, image_needs, locations
from .builds import Build
from .effects import effect_of
from .losses import Loss, ObservedLosses, SimulatedLosses
from .project import Project
from .simulator import Depth, Simulation, Simulator
from .subjects import Subject
from .uses import used_by_code


class Verdict(NamedTuple):
    image: Image
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()


def _results(needs: Sequence[Need], lost: set[str]) -> tuple[NeedResult, ...]:
    return tuple(NeedResult(n.symbol, n.symbol not in lost, n.kind, n.source, n.evidence) for n in needs)


def _finding(need: Need, loss: Loss) -> Finding:
    # A HIP host registers profile names without knowing whether the device has them.
    doubtful = not (need.certain and loss.certain) or (need.role == "profile" and loss.rule == "missing")
    return Finding(
        loss.rule,
        "warning" if doubtful else "error",
        need.symbol,
        "",
        need.evidence,
        loss.cause,
        effect_of(need),
        loss.fix,
        nearest=loss.nearest,
        users=loss.users,
    )


def _placed(findings: Sequence[Finding], subject: Subject) -> tuple[Finding, ...]:
    return tuple(f._replace(arch=subject.code.arch, origin=subject.origin, file=subject.file) for f in findings)


def judge_finished(project: Project, subject: Subject, image: NativeImage, *, symbols: bool = False) -> Verdict:
    needs = image_needs.of_finished(subject, image)
    lost = [need for need in needs if not resolves(image, need)]
    names = {need.symbol for need in lost}
    supplied = GlobList(project.options.supplied)
    losses = ObservedLosses(image, {need.symbol for need in needs} if lost else set())
    findings = [
        *(_finding(need, losses.explain(need)) for need in lost),
        *hazards.undefined_in_image(image, supplied),
        *hazards.shadowed_in_image(image, needs),
    ]
    described = Image(
        origin=subject.origin,
        triple=image.triple,
        arch=image.arch,
        basis="observed",
        format=image.format,
        needs=_results(needs, names),
        symbols=fates.observed(image) if symbols else None,
    )
    return Verdict(described, _placed(findings, subject))


def judge(project: Project, subject: Subject, *, symbols: bool = False) -> Verdict:
    if isinstance(subject.code, NativeImage):
        return judge_finished(project, subject, subject.code, symbols=symbols)
    link = LinkJudge(project, subject, depth="symbols" if symbols else "needs")
    [build] = link.builds
    return (None if symbols else link.surely_clean(build)) or link.judge(link.simulator.run(build), symbols=symbols)


class LinkJudge:
    """One link under one policy or several."""

    def __init__(
        self,
        project: Project,
        subject: Subject,
        policies: Sequence[str | None] = (None,),
        *,
        depth: Depth = "symbols",
    ) -> None:
        self._project = project
        self._subject = subject
        self.link = link = subject.link
        self._supplied = GlobList(project.options.supplied)
        self.builds = [project.builds.build(link, name) for name in policies]
        self.needs = image_needs.of_link(subject, link, project.options.llvm)
        self._names = {need.symbol for need in self.needs}
        # Whether these are needs, or findings, depends on code that a policy might delete.
        self._depends_on_code = bool(any(map(_is_probe, self.needs)) or hazards.twins(link.outlines, self.needs))
        depth = "bodies" if self._depends_on_code else depth
        self.simulator = Simulator(link, project.options, self.builds, self._names, depth)

    def surely_clean(self, build: Build) -> Verdict | None:
        """The verdict, if the symbol tables alone prove that there is nothing to report."""
        link = self.link
        if self._depends_on_code or any(array in link.defined for array in STRUCTOR_LISTS):
            return None
        undefined = hazards.may_be_undefined(link, self._supplied, stays_linked=build.stages[0] == "lto-link")
        if undefined or any(hazards.duplicates(link.outlines)):
            return None
        worst = self.simulator.worst_case(build)
        if worst is None or not all(resolves(worst.exports, need) for need in self.needs):
            return None
        return Verdict(self._image(build, _results(self.needs, set())), (), tuple(self._notes(build)))

    def judge(self, simulation: Simulation, *, symbols: bool = False) -> Verdict:
        link, exports = self.link, simulation.exports
        needs = image_needs.merge(
            (
                *(need for need in self.needs if not _is_probe(need) or self._is_in_use(need, simulation)),
                *conventions.structor_kernels(structor_kernels(simulation.result)),
            )
        )
        lost = [need for need in needs if not resolves(exports, need)]
        losses = SimulatedLosses(simulation, link, {need.symbol for need in needs if need.source != "inferred"})
        findings = [self._explain(need, losses) for need in lost]
        findings += hazards.undefined_references(simulation, self._supplied)
        findings += hazards.shadowed(simulation, needs)
        findings += hazards.duplicates(simulation.at_link)
        image = self._image(simulation.build, _results(needs, {need.symbol for need in lost}))
        notes = (*self._notes(simulation.build), *self._retain_cost(simulation))
        return Verdict(
            replace(image, symbols=fates.simulated(simulation) if symbols else None),
            _placed(findings, self._subject),
            notes,
        )

    def _explain(self, need: Need, losses: SimulatedLosses) -> Finding:
        loss = losses.explain(need)
        if loss.rule == "missing" and need.symbol in self.link.assembly:
            raise InputError(
                self.link.name,
                f"{need.symbol} may be defined by module asm, which is not read; check the code object",
            )
        location = locations.of_symbol(loss.definition, self.link.modules) if loss.definition else None
        return _finding(need, loss)._replace(location=location)

    @cached_property
    def _used(self) -> set[str]:
        return used_by_code(self.simulator.start.modules)

    def _is_in_use(self, need: Need, simulation: Simulation) -> bool:
        """Judged before the symbol is made local, since the optimizer then folds its loads to zero."""
        if need.symbol not in self._used:
            return False
        decision = simulation.last(need.symbol, "internalized")
        if decision is None or decision.step == BUILTIN or simulation.build.stages[:1] != ("lto-link",):
            return True
        return bool(decision.users)  # With none, full LTO had already optimized the last use away.

    def _image(self, build: Build, needs: tuple[NeedResult, ...]) -> Image:
        link = self.link
        return Image(
            origin=link.name,
            triple=link.triple,
            arch=link.arch,
            basis="simulated",
            format="ir",
            policy=build.policy.name,
            predicates=tuple(build.predicates),
            llvm=build.llvm,
            opt_level=build.opt_level,
            needs=needs,
        )

    def _notes(self, build: Build) -> Iterator[str]:
        yield from self._project.builds.notes_on(build, self.link)
        if self._subject.has_host and not self._subject.scopes:
            offered = {need.symbol for need in image_needs.offered(self.link)}
            if unnamed := sorted(name for name in offered - self._names if not name.endswith(".managed")):
                yield f"the host code given does not look up {listing(unnamed)}; pass any host file that does"

    def _retain_cost(self, simulation: Simulation) -> Iterator[str]:
        retained = simulation.result.members("llvm.used") if self.link.builtins else ()
        if unused := [name for name in retained if fates.is_retained_unused(simulation, name)]:
            yield f"retain keeps {listing(unused)} in this program, although no device code uses that"


def _is_probe(need: Need) -> bool:
    return need.source == "runtime" and need.role in conventions.PROBED_ROLES
