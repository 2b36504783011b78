"""The inputs of one command, read, linked and paired: where every analysis starts."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

from ..errors import InputError, UsageError
from ..model import Need
from ..names import listing, plural
from ..native.image import NativeImage
from ..needs.lists import requested_needs
from ..options import Options, PathLike
from ..results import Finding, Image, Problem, Report
from ..worker import Task, run_all
from .archs import missing_archs
from .builds import Builds
from .inputs import DeviceIR, HostCode, load
from .links import Link, form_links
from .subjects import Pairing, Subject, linked_hosts

T = TypeVar("T")
_NO_DEVICE_CODE = (
    "no device code found. Pass device bitcode or IR, a code object, cubin or PTX, or an object, "
    "archive, library or executable that embeds them"
)
_UNRECOVERED = (
    "the check is incomplete: no registration could be recovered for {}. A stripped, statically linked "
    "CUDA runtime hides them; pass the unstripped file or its objects"
)


class Project:
    def __init__(self, paths: Sequence[PathLike], options: Options, *, keep_data: bool = False) -> None:
        if isinstance(paths, str | os.PathLike) or not paths:
            raise UsageError("the inputs must be a list of one path or more")
        self.options = options
        self.problems: list[Problem] = []
        self.builds = Builds(options)
        self.notes = list(self.builds.notes)
        requested = requested_needs(options)
        self.inputs = load(paths, options, keep_data=keep_data)
        self.problems += (
            Problem(damage.error.origin, damage.error.cause)
            for damage in self.inputs.damage
            if options.selects(damage.place.arch)
        )
        links = form_links(self.inputs.ir, self._builtins(), whole_archive=options.whole_archive)
        self.all_subjects = [*map(Subject.of, links), *map(Subject.of, self.inputs.finished)]
        self.subjects = [s for s in self.all_subjects if options.selects(s.code.arch, is_ptx=s.format == "ptx")]
        self.pairing = Pairing(self.all_subjects)
        self.lookup_problems: list[Problem] = []
        """Why the needs may be incomplete. These matter only to commands that judge needs."""
        self._pair(requested)
        self._check_coverage(links)
        for host in self.inputs.hosts:
            self._check_registrations(host)

    def _builtins(self) -> list[DeviceIR]:
        libraries = []
        for path in self.options.builtin:
            found = load([path], self.options)
            self.inputs.files += found.files
            self.problems += (Problem(damage.error.origin, damage.error.cause) for damage in found.damage)
            if not found.ir and not found.damage:
                self.problems.append(Problem(os.fspath(path), "--builtin takes a library of device bitcode"))
            libraries += found.ir
        return libraries

    def _pair(self, requested: list[Need]) -> None:
        hosts = self.inputs.hosts
        linked = set(linked_hosts(hosts, whole_archive=self.options.whole_archive))
        # A member with finished code stands alone, so it is worth checking whoever links it.
        finished = {scope for code in self.inputs.finished for scope in code.place.scopes}
        counted = linked.union(host for host in hosts if str(host.place.origin) in finished)
        if skipped := [str(host.place.origin) for host in hosts if host.needs and host not in counted]:
            self.notes.append(
                f"the host link does not take {listing(skipped)}, so the names registered there are not "
                "checked; --whole-archive takes every member"
            )
        damaged = {scope for damage in self.inputs.damage for scope in damage.place.scopes}
        loose = self.pairing.add_own((need for host in hosts if host in counted for need in host.needs), damaged)
        if (unmatched := self.pairing.add_loose(loose)) and self.all_subjects:
            need = unmatched[0]
            self.lookup_problems.append(
                Problem(need.origin, f"no device code for its {need.language.upper()} look-ups was given")
            )
        self.pairing.add_requested(requested)

    def _check_coverage(self, links: list[Link]) -> None:
        if not self.all_subjects and not self.problems:
            self.problems.append(Problem(listing(self.inputs.files), _NO_DEVICE_CODE))
        elif self.all_subjects and not self.subjects:
            found = ", ".join(sorted({subject.target for subject in self.all_subjects}))
            self.problems.append(
                Problem("", f"no image for --arch {', '.join(self.options.arch)}; the inputs have {found}")
            )
        if self.options.builtin and not any(link.builtins for link in links) and not self.problems:
            self.problems.append(Problem("", "no device IR among the inputs has the target of the --builtin libraries"))

    def _check_registrations(self, host: HostCode) -> None:
        """Kernels that nothing seems to register mean that the registrations were not found."""
        origin = str(host.place.origin)
        images = [(s, s.code) for s in self.pairing.by_scope.get(origin, ()) if isinstance(s.code, NativeImage)]
        if unknown := [subject for subject, image in images if image.kernels and not subject.has_host]:
            self.lookup_problems.append(Problem(origin, _UNRECOVERED.format(plural(len(unknown), "image"))))
        elif host.unpaired and len({subject.places[0].scopes for subject, _ in images}) > 1:
            self.notes.append(
                f"{origin}: {plural(host.unpaired, 'registration')} could not be tied to one fat binary, "
                "so any image of the same target may resolve them"
            )

    @property
    def files(self) -> list[str]:
        lists = (*self.options.keep_file, *self.options.need_file)
        return [*self.inputs.files, *(os.fspath(path) for path in lists)]

    def keep_only_links(self, command: str) -> None:
        """For the commands that apply a policy, which finished code cannot take."""
        links = [subject for subject in self.subjects if isinstance(subject.code, Link)]
        if len(links) < len(self.subjects):
            message = f"{command} works on device IR, and finished code has none"
            if links:
                self.notes.append(f"{message}, so {plural(len(self.subjects) - len(links), 'image')} were left out")
            else:
                self.problems.append(Problem(self.subjects[0].file, f"{message}; pass the objects or bitcode"))
        self.subjects = links

    @cached_property
    def missing_archs(self) -> list[Finding]:
        return missing_archs(self.options.require_arch, self.all_subjects, self.inputs.damage)

    def each(self, analyse: Callable[[Subject], T]) -> Iterator[T]:
        """Analyses every image, links in parallel. One that fails becomes a problem."""
        links = [subject for subject in self.subjects if isinstance(subject.code, Link)]
        parallel = self.options.jobs > 1 and len(links) > 1
        tasks = [Task(subject.origin, partial(analyse, subject)) for subject in links if parallel]
        # Each LLVM worker inside these has its own timeout.
        results = run_all(tasks, replace(self.options.limits, timeout=0, max_memory=0), self.options.jobs)
        for number, subject in enumerate(self.subjects, 1):
            self.options.progress(f"image {number} of {len(self.subjects)}: {subject.origin}")
            try:
                result = next(results) if parallel and isinstance(subject.code, Link) else analyse(subject)
                if isinstance(result, InputError):
                    raise result
            except InputError as error:
                self.problems.append(Problem(error.origin, error.cause))
            except MemoryError:
                self.problems.append(Problem(subject.origin, "out of memory while checking it"))
            else:
                yield result

    def report(
        self,
        command: str,
        images: Iterable[Image] = (),
        findings: Iterable[Finding] = (),
        notes: Iterable[str] = (),
    ) -> Report:
        return Report(
            command=command,
            images=tuple(images),
            findings=tuple(sorted(findings, key=lambda f: (f.severity, f.rule, f.symbol, f.arch, f.origin))),
            problems=tuple(dict.fromkeys(self.problems)),
            notes=tuple(dict.fromkeys((*self.notes, *notes))),
            files=tuple(self.files),
        )
