"""Reads the input files, and sorts what is in them into device IR, finished code and host code."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from shlex import quote
from typing import TYPE_CHECKING, Any, NamedTuple

from ..base import log
from ..base.textio import PathLike
from ..base.worker import Pool
from ..containers.budget import Budget
from ..containers.file_system import Folder, Members
from ..containers.format import ContainerContext, InputFile
from ..containers.reader import Bytes
from ..containers.unpack import Excluded, IRFile, Link, MachineCode, Unreadable
from ..errors import InputError, attempt
from ..facts.exemptions import Exemption
from ..gpus.targets import CodeTarget, Gpu
from ..gpus.triples import family
from ..host.entries import SYCL_REGISTER
from ..model import LookupScope, NestedPath
from ..options import Options
from . import kpacks, large_programs
from .collector import Collector, Reading
from .contents import Contents, DeviceIR
from .file_systems import FileSystems
from .files import Duplicate, File, ImageLayout, open_inputs
from .indexes import IndexReader
from .libraries import DynamicLinker, Search, programs_among

if TYPE_CHECKING:  # What reads IR is imported only for IR.
    from ..ir.reader import Unit

More = Callable[[Sequence[InputFile]], Iterable[str]]
"""Given the files that were met, names others to read, such as the libraries in a build folder's link commands."""
_MOST_WAITING = 200  # Each large program holds a file open.


class Job(NamedTuple):
    """What is known of the job that will run the code."""

    gpus: Sequence[Gpu] = ()
    """If there are any, the images for other GPUs need not be read."""
    library_paths: Sequence[str] = ()


def load(
    paths: Sequence[PathLike],
    options: Options,
    excluded: Excluded,
    job: Job = Job(),  # noqa: B008
    *,
    keep_data: bool = False,
    more: More = lambda _: (),
) -> Contents:
    """`keep_data` holds on to each image's bytes, which a check has no use for."""
    systems = FileSystems(options.root, paths)
    reading = Reading(
        options, lambda file: excluded(file) or systems.why_not_run(file), IndexReader(options.index), keep_data
    )
    # The cap on address space is for LLVM. These workers inherit mapped files of any size.
    with closing(Pool[Any](replace(options.limits, max_memory=0), options.jobs)) as pool:
        return _Loader(reading, systems, job, pool).load(paths, more)


class _Loader:
    def __init__(self, reading: Reading, systems: FileSystems, job: Job, pool: Pool[Any]) -> None:
        self._reading, self._options, self._systems, self._job = reading, reading.options, systems, job
        self._collector = Collector(reading, pool, self._mount)
        self._pieces = self._collector.pieces
        self._mounted: list[Members] = []
        self._duplicates: dict[str, str] = {}
        self._real_paths: dict[str, str] = {}
        self._ir: list[DeviceIR] = []
        self._undecided: list[DeviceIR] = []
        self._offloading_hosts: set[LookupScope] = set()

    def load(self, paths: Sequence[PathLike], more: More) -> Contents:
        pieces = self._pieces
        self._open(paths)
        excluded = (i.file for i in pieces.inputs if i.outcome == "excluded" and not i.file.parts)
        if named := list(more(pieces.inputs)):
            read = {*self._real_paths.values(), *(os.path.realpath(file.file) for file in excluded)}
            self._open([path for path in named if os.path.realpath(path) not in read])
        self._open_indexed()
        if self._options.with_libraries:
            self._open_libraries()
        self._open_kpacks()
        self._drop_unused()
        self._offloading_hosts = {LookupScope(place.origin) for place, host in pieces.hosts.items() if host.offloads}
        while pieces.ir:  # Host IR can embed more IR.
            self._read_ir()
            self._finish()
        if self._undecided:
            self._decide()
        contents = Contents(
            tuple(self._ir), tuple(pieces.compiled), tuple(pieces.hosts.values()), tuple(pieces.unreadable),
            tuple(pieces.files), tuple(pieces.inputs), self._duplicates, self._real_paths, self._systems,
            self._linker(), tuple(pieces.indexes), tuple(pieces.links), self._reading.indexes.kinds,
        )  # fmt: skip
        return kpacks.joined(contents) if any(host.kpack for host in contents.hosts) else contents

    def _open(self, paths: Iterable[PathLike], wanted: Callable[[str], bool] = lambda _: True) -> None:
        for met in open_inputs(paths, self._reading.excluded, self._systems):
            if isinstance(met, InputError):
                self._pieces.unreadable.append(Unreadable.of(met))
            elif isinstance(met, InputFile):
                self._pieces.inputs.append(met)
            else:
                self._open_one(met, wanted)
            while self._mounted:
                self._systems.forget_contents(self._mounted.pop())
            if len(self._collector.large) > _MOST_WAITING:
                self._finish()
        self._finish()

    def _open_one(self, met: File | Duplicate | ImageLayout, wanted: Callable[[str], bool]) -> None:
        data = None if isinstance(met, ImageLayout) else met.data
        place = ContainerContext.of(met.data.origin if isinstance(met, File) else NestedPath(met.path))
        unpacker = self._collector.unpacker(Budget(self._options.limits, data.size if data else 0), wanted)
        if isinstance(met, Duplicate):
            self._duplicates[met.path] = met.first
            self._pieces.links.append(Link(place.origin, NestedPath(met.first)))
            found = unpacker.unpack_again(met.data, place) if met.data else iter(())
        else:
            self._options.progress(f"reading {place.origin}")
            log.info(f"opening {place.origin}")
            self._pieces.inputs.append(InputFile(place.input, "no-device-code"))
            self._real_paths[place.origin.file] = os.path.realpath(place.origin.file)
            if isinstance(met, ImageLayout):
                self._pieces.files.append(met.path)
                found = unpacker.container_images(Folder(met.path), place)
            else:
                found = (unpacker.unpack if met.was_named else unpacker.unpack_anything)(met.data, place)
        self._collector.take(found, place, unpacker)

    def _mount(self, members: Members) -> None:
        self._systems.add_package(members)
        self._mounted.append(members)

    def _finish(self) -> None:
        self._collector.workers.finish()
        for pieces in large_programs.read_all(self._collector.large, self._reading, self._job.gpus):
            self._pieces.add(pieces)
        self._collector.large.clear()

    def _linker(self) -> DynamicLinker:
        hosts = list(self._pieces.hosts.values())
        return DynamicLinker(self._systems, hosts, self._options.library_path, self._job.library_paths)

    def _decide(self) -> None:
        """Plain IR for a CPU could be either side. It counts as device code only if there is no other."""
        from ..host import ir as host_ir

        if self._ir or self._pieces.compiled or any(h.needs and h.is_linked for h in self._pieces.hosts.values()):
            self._pieces.hosts |= {ir.place: host_ir.read(ir.unit.outline, ir.place) for ir in self._undecided}
        else:
            self._ir = self._undecided

    def _open_indexed(self) -> None:
        """An index that is given alone brings the files that it names, and those may be indexes too."""
        done = 0
        while fresh := self._pieces.indexes[done:]:
            done = len(self._pieces.indexes)
            named = (
                *(i.file.file for i in self._pieces.inputs),
                *self._duplicates,
                *(u.place.input.file for u in self._pieces.unreadable),
            )
            met = set(map(os.path.abspath, named))
            paths = (path for index in fresh for path in index.on_disk())
            self._open(dict.fromkeys(path for path in paths if os.path.abspath(path) not in met))

    def _drop_unused(self) -> None:
        names = (
            index.beside(name) for index in self._pieces.indexes for lookup in index.lookups for name in lookup.unused
        )
        if unused := set(names):
            files = {i.file for i in self._pieces.inputs if i.file.with_path(os.path.normpath(i.file.path)) in unused}
            self._pieces.inputs += (InputFile(file, "excluded", Exemption.BY_PRODUCT.reason) for file in sorted(files))
            self._pieces.ir = [item for item in self._pieces.ir if item[0].place.input not in files]
            self._pieces.compiled = [code for code in self._pieces.compiled if code.place.input not in files]
            self._pieces.unreadable[:] = [part for part in self._pieces.unreadable if part.place.input not in files]

    def _open_kpacks(self) -> None:
        """An archive serves many libraries. If it was not asked for itself, only these libraries' entries are read."""
        names = {host.kpack.name for host in self._pieces.hosts.values() if host.kpack}
        read = {*self._real_paths.values()}
        paths = [path for host in self._pieces.hosts.values() if host.kpack for path in kpacks.beside(host)]
        self._open([p for p in paths if os.path.realpath(p) not in read], lambda name: kpacks.key_of(name)[0] in names)

    def _open_libraries(self) -> None:
        linker, paths = self._linker(), list[str]()
        for search in (s for host in programs_among(list(self._pieces.hosts.values())) for s in linker.searches(host)):
            files = [library.host.place.input for library in search.found]
            if search.is_for_runtime:
                file = files[0] if files else NestedPath(search.name)
                self._pieces.inputs.append(InputFile(file, "excluded", Exemption.RUNTIME_LIBRARY.reason))
            elif not files:
                self._not_found(search)
            else:
                paths += (file.file for file in files if not file.parts)
        read = set(self._real_paths.values())
        self._open([path for path in dict.fromkeys(paths) if os.path.realpath(path) not in read])

    def _not_found(self, search: Search) -> None:
        name, user = search.name, search.user.place
        if reason := self._reading.excluded(NestedPath(name)):
            self._pieces.inputs.append(InputFile(NestedPath(name), "excluded", reason))
        else:
            cause = f"it loads {name}, which cannot be found; name its folder with -L, or pass --exclude {quote(name)}"
            self._pieces.unreadable.append(Unreadable(InputError(user.origin, cause), user))

    def _read_ir(self) -> None:
        """Objects go first, since their targets say which parts of a library need to be read at all."""
        from ..ir.reader import read_all

        batch = [item for item in self._pieces.ir if not item[0].place.member]
        self._pieces.ir = [item for item in self._pieces.ir if item[0].place.member]
        if not batch:
            batch, self._pieces.ir = [item for item in self._pieces.ir if self._is_wanted(item[0].place)], []
        named = [(str(file.place.origin), ir if isinstance(ir, str) else ir.all()) for file, ir, _ in batch]
        units = read_all(named, self._options.limits, self._options.jobs)
        for (file, _, budget), unit in zip(batch, units, strict=True):
            self._options.progress(f"reading {file.place.origin}")
            if isinstance(unit, InputError):
                self._pieces.unreadable.append(Unreadable(unit, file.place))
            elif error := attempt(file.place.origin, partial(self._add_ir, unit, file, budget)):
                self._pieces.unreadable.append(Unreadable(error, file.place))

    def _is_wanted(self, place: ContainerContext) -> bool:
        """The OpenMP runtime's archive has a module for each of dozens of processors."""
        targets = {ir.code for ir in self._ir if ir.arch and not ir.place.member}
        if (
            self._reading.keep_data
            or not targets
            or not place.arch
            or self._offloading_hosts.intersection(place.scopes)
        ):
            return True
        return any(target.refines(CodeTarget.of(place.arch)) for target in targets)

    def _add_ir(self, unit: Unit, file: IRFile, budget: Budget) -> None:
        from ..host import ir as host_ir
        from ..ir.optimizer import compile_to_object

        module, place, unpacker = unit.outline, file.place, self._collector.unpacker(budget)
        ir = DeviceIR(unit, place, file.format, file.data if self._reading.keep_data else None)
        if family(module.triple) == "unknown":
            raise InputError(place.origin, f"its triple {module.triple} is neither a known CPU nor a known GPU")
        on_gpu = family(module.triple) not in ("cpu", "")
        # The device side of offloading to a CPU has entries too, so its module flag is asked first.
        if on_gpu or place.role == "device" or "openmp-device" in module.flags:
            self._ir.append(ir)
        elif self._offloading_hosts.intersection(place.scopes):
            return  # The .llvmbc of a host binary says nothing that its machine code did not.
        elif SYCL_REGISTER in module.symbols:
            wrapper = Bytes(compile_to_object(unit.whole(), self._options.limits), place.origin)
            if format := self._collector.recognise(wrapper, place):
                self._collector.add(MachineCode(format, wrapper, place), unpacker)
        elif place.role == "host" or host_ir.offloads(module):
            self._collector.take_host(host_ir.read(unit.whole(), place))
            for data, inner in host_ir.embedded(unit.whole(), place):
                self._collector.take(unpacker.unpack(data, inner), inner, unpacker)
        elif module.triple:
            self._undecided.append(ir)
        else:
            self._ir.append(ir)
