"""Reads the input files, and sorts what is in them into device IR, finished code and host code."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from shlex import quote
from typing import TYPE_CHECKING, Any

from ..base import log
from ..base.textio import PathLike, decode_text
from ..base.worker import Pool
from ..containers.budget import Budget
from ..containers.format import ContainerContext, InputFile
from ..containers.reader import Bytes
from ..containers.unpack import Excluded, Found, IRFile, Link, MachineCode, Unpacker, Unreadable
from ..device import DEVICE_FORMATS
from ..device.format import DeviceFormat
from ..errors import InputError, attempt
from ..facts.exemptions import Exemption
from ..gpus.targets import CodeTarget
from ..gpus.triples import family
from ..host import HOST_FORMATS
from ..host.entries import SYCL_REGISTER
from ..host.format import HostCode, HostFormat
from ..indexes.format import Index
from ..model import LookupScope, NestedPath
from ..options import Options
from . import kpacks
from .contents import CompiledCode, Contents, DeviceIR
from .files import Duplicate, open_inputs
from .indexes import IndexFile, IndexReader
from .workers import Workers

if TYPE_CHECKING:  # What reads IR is imported only for IR.
    from ..ir.reader import Unit

Format = DeviceFormat | HostFormat | Index
More = Callable[[Sequence[InputFile]], Iterable[str]]
"""Given the files that were met, names others to read, such as the libraries in a build folder's link commands."""
_LARGE_HOST_CODE = 128 << 20  # Below this, a worker's own start-up and pickling are a large part of the work.


def load(
    paths: Sequence[PathLike],
    options: Options,
    excluded: Excluded,
    *,
    keep_data: bool = False,
    more: More = lambda _: (),
) -> Contents:
    """`keep_data` holds on to each image's bytes, which a check has no use for."""
    # The cap on address space is for LLVM. These workers inherit mapped files of any size.
    with closing(Pool[Any](replace(options.limits, max_memory=0), options.jobs)) as pool:
        return _Loader(options, excluded, keep_data, pool).load(paths, more)


class _Loader:
    def __init__(self, options: Options, excluded: Excluded, keep_data: bool, pool: Pool[Any]) -> None:
        self._excluded = excluded
        self._options = options
        self._index_reader = IndexReader(options.index)
        self._indexes: list[IndexFile] = []
        self._links: list[Link] = []
        self._keep_data = keep_data
        self._workers = Workers(pool, self._take_compiled, keep_data=keep_data)
        self._ir: list[DeviceIR] = []
        self._compiled: list[CompiledCode] = []
        self._hosts: dict[ContainerContext, HostCode] = {}
        self._unreadable: list[Unreadable] = []
        self._inputs: list[InputFile] = []
        self._duplicates: dict[str, str] = {}
        self._real_paths: dict[str, str] = {}
        self._files: list[str] = []
        self._unread: list[tuple[IRFile, Bytes | str, Unpacker[Format]]] = []
        self._undecided: list[DeviceIR] = []
        self._offloading_hosts: set[LookupScope] = set()

    def _recognise(self, data: Bytes, place: ContainerContext) -> Format | None:
        formats = chain[DeviceFormat | HostFormat](DEVICE_FORMATS, HOST_FORMATS)
        code = (format for format in formats if format.recognise(data, place))
        return next(code, None) or self._index_reader.recognise(data, place)

    def _open(self, paths: Iterable[PathLike], wanted: Callable[[str], bool] = lambda _: True) -> None:
        def unpacker_for(data: Bytes) -> Unpacker[Format]:
            return Unpacker(
                Budget(self._options.limits, data.size), self._recognise, self._excluded, self._files, wanted
            )

        for met in open_inputs(paths, self._excluded):
            if isinstance(met, InputError):
                self._unreadable.append(Unreadable.of(met))
            elif isinstance(met, InputFile):
                self._inputs.append(met)
            elif isinstance(met, Duplicate):
                self._duplicates[met.path] = met.first
                self._links.append(Link(NestedPath(met.path), NestedPath(met.first)))
                if met.data:
                    place, unpacker = ContainerContext.of(met.data.origin), unpacker_for(met.data)
                    self._take(unpacker.unpack_again(met.data, place), place, unpacker)
            else:
                data, place = met.data, ContainerContext.of(met.data.origin)
                self._options.progress(f"reading {data.origin}")
                log.info(f"opening {data.origin}")
                self._inputs.append(InputFile(place.input, "no-device-code"))
                self._real_paths[data.origin.file] = os.path.realpath(data.origin.file)
                unpacker = unpacker_for(data)
                self._take(
                    (unpacker.unpack if met.was_named else unpacker.unpack_anything)(data, place), place, unpacker
                )

    def load(self, paths: Sequence[PathLike], more: More) -> Contents:
        self._open(paths)
        read = {
            *self._real_paths.values(),
            *(os.path.realpath(i.file.file) for i in self._inputs if i.outcome == "excluded" and not i.file.parts),
        }
        self._open([path for path in more(self._inputs) if os.path.realpath(path) not in read])
        self._open_indexed()
        self._workers.finish()
        if self._options.with_libraries:
            self._open_libraries()
        self._open_kpacks()
        self._drop_unused()
        while self._unread:  # Host IR can embed more IR.
            self._read_ir()
            self._workers.finish()
        if self._undecided:
            self._decide()
        contents = Contents(
            tuple(self._ir), tuple(self._compiled), tuple(self._hosts.values()), tuple(self._unreadable),
            tuple(self._files), tuple(self._inputs), self._duplicates, self._real_paths,
            tuple(self._indexes), tuple(self._links), self._index_reader.kinds,
        )  # fmt: skip
        return kpacks.joined(contents) if any(host.kpack for host in contents.hosts) else contents

    def _decide(self) -> None:
        """Plain IR for a CPU could be either side. It counts as device code only if there is no other."""
        from ..host import ir as host_ir

        if self._ir or self._compiled or any(host.needs and host.is_linked for host in self._hosts.values()):
            self._hosts |= {ir.place: host_ir.read(ir.unit.outline, ir.place) for ir in self._undecided}
        else:
            self._ir = self._undecided

    def _open_indexed(self) -> None:
        """An index that is given alone brings the files that it names, and those may be indexes too."""
        done = 0
        while fresh := self._indexes[done:]:
            done = len(self._indexes)
            named = (
                *(i.file.file for i in self._inputs),
                *self._duplicates,
                *(u.place.input.file for u in self._unreadable),
            )
            met = set(map(os.path.abspath, named))
            paths = (path for index in fresh for path in index.on_disk())
            self._open(dict.fromkeys(path for path in paths if os.path.abspath(path) not in met))

    def _drop_unused(self) -> None:
        names = (index.beside(name) for index in self._indexes for lookup in index.lookups for name in lookup.unused)
        if unused := set(names):
            files = {i.file for i in self._inputs if i.file.with_path(os.path.normpath(i.file.path)) in unused}
            self._inputs += (InputFile(file, "excluded", Exemption.BY_PRODUCT.reason) for file in sorted(files))
            self._unread = [item for item in self._unread if item[0].place.input not in files]
            self._compiled = [code for code in self._compiled if code.place.input not in files]
            self._unreadable = [part for part in self._unreadable if part.place.input not in files]

    def _open_kpacks(self) -> None:
        """An archive serves many libraries. If it was not asked for itself, only these libraries' entries are read."""
        names = {host.kpack.name for host in self._hosts.values() if host.kpack}
        read = {*self._real_paths.values()}
        paths = [path for host in self._hosts.values() if host.kpack for path in kpacks.beside(host)]
        self._open([p for p in paths if os.path.realpath(p) not in read], lambda name: kpacks.key_of(name)[0] in names)
        self._workers.finish()

    def _open_libraries(self) -> None:
        from . import libraries

        given = [host for host in self._hosts.values() if host.dynamic]

        def find(name: str, chain: Sequence[HostCode]) -> HostCode | None:
            if named := next((host for host in given if name in libraries.names_of(host)), None):
                return named
            path, user = libraries.locate(name, chain, self._options.library_path), chain[0].place
            if libraries.is_runtime(name, path):
                self._inputs.append(InputFile(NestedPath(path or name), "excluded", Exemption.RUNTIME_LIBRARY.reason))
                return None
            if path is None:
                if reason := self._excluded(NestedPath(name)):
                    self._inputs.append(InputFile(NestedPath(name), "excluded", reason))
                    return None
                cause = (
                    f"it loads {name}, which cannot be found; name its folder with -L, or pass --exclude {quote(name)}"
                )
                self._unreadable.append(Unreadable(InputError(user.origin, cause), user))
                return None
            real = os.path.realpath(path)
            if real not in self._real_paths.values():
                self._open([path])
                self._workers.finish()
            on_disk = (host for host in self._hosts.values() if not host.place.is_packaged)
            return next((host for host in on_disk if self._real_paths[host.place.input.file] == real), None)

        loaded = {name for host in given for name in libraries.wanted(host)}
        for program in [host for host in given if not libraries.names_of(host) & loaded] or given:
            libraries.load_order(program, find)

    def _take(self, found: Found[Format], place: ContainerContext, unpacker: Unpacker[Format]) -> None:
        if error := attempt(place.origin, partial(self._add_all, found, unpacker)):
            self._unreadable.append(Unreadable(error, place))

    def _add_all(self, found: Found[Format], unpacker: Unpacker[Format]) -> None:
        for item in found:
            if isinstance(item, Unreadable):
                self._unreadable.append(item)
                continue
            if isinstance(item, InputFile):
                self._inputs.append(item)
                continue
            if isinstance(item, Link):
                self._links.append(item)
                continue
            if error := attempt(item.place.origin, partial(self._add, item, unpacker)):
                self._unreadable.append(Unreadable(error, item.place))
            item.data.release()
            del item  # The next one can then be decompressed into the same memory.

    def _add(self, item: IRFile | MachineCode[Format], unpacker: Unpacker[Format]) -> None:
        data = item.data
        if isinstance(item, IRFile):
            ir = data if item.format == "bitcode" else decode_text(data.all(), data.origin)
            self._unread.append((item, ir, unpacker))
        elif isinstance(item.format, Index):
            self._indexes.append(self._index_reader.read(item.format, data, item.place, unpacker.budget))
        elif isinstance(item.format, HostFormat):
            self._add_host(item.format, data, item.place, unpacker)
        else:
            self._options.progress(f"reading {data.origin}")
            self._workers.add_image(MachineCode(item.format, data, item.place))

    def _take_compiled(self, code: CompiledCode | Unreadable) -> None:
        if isinstance(code, Unreadable):
            self._unreadable.append(code)
        else:
            self._compiled.append(code)

    def _add_host(self, format: HostFormat, data: Bytes, place: ContainerContext, unpacker: Unpacker[Format]) -> None:
        def take(host: HostCode | InputError) -> None:
            if isinstance(host, InputError):
                self._unreadable.append(Unreadable(host, place.as_scope()))
                return
            self._take_host(host)
            if host.offloads:
                self._offloading_hosts.add(LookupScope(place.origin))
            self._take(images(host), place, unpacker)

        def images(host: HostCode) -> Found[Format]:
            yield from unpacker.parts(format.images(data, host, unpacker.budget), place.as_scope().as_linked(), data)

        self._hosts[place] = HostCode(place)  # Holds its turn in the link order while a worker reads it.
        read = partial(format.read, data, place)
        if data.size >= _LARGE_HOST_CODE:
            self._workers.finish()  # The last such file may be a package's member, which fills a temporary file.
            self._workers.submit(data.origin, read, take)
        else:
            take(attempt(data.origin, read))

    def _take_host(self, host: HostCode) -> None:
        self._hosts[host.place] = host
        self._unreadable += (Unreadable(error, host.place) for error in host.problems)

    def _read_ir(self) -> None:
        """Objects go first, since their targets say which parts of a library need to be read at all."""
        from ..ir.reader import read_all

        batch = [item for item in self._unread if not item[0].place.member]
        self._unread = [item for item in self._unread if item[0].place.member]
        if not batch:
            batch, self._unread = [item for item in self._unread if self._is_wanted(item[0].place)], []
        named = [(str(file.place.origin), ir if isinstance(ir, str) else ir.all()) for file, ir, _ in batch]
        units = read_all(named, self._options.limits, self._options.jobs)
        for (file, _, unpacker), unit in zip(batch, units, strict=True):
            self._options.progress(f"reading {file.place.origin}")
            if isinstance(unit, InputError):
                self._unreadable.append(Unreadable(unit, file.place))
            elif error := attempt(file.place.origin, partial(self._add_ir, unit, file, unpacker)):
                self._unreadable.append(Unreadable(error, file.place))

    def _is_wanted(self, place: ContainerContext) -> bool:
        """The OpenMP runtime's archive has a module for each of dozens of processors."""
        targets = {ir.code for ir in self._ir if ir.arch and not ir.place.member}
        if self._keep_data or not targets or not place.arch or self._offloading_hosts.intersection(place.scopes):
            return True
        return any(target.refines(CodeTarget.of(place.arch)) for target in targets)

    def _add_ir(self, unit: Unit, file: IRFile, unpacker: Unpacker[Format]) -> None:
        from ..host import ir as host_ir
        from ..ir.optimizer import compile_to_object

        module, place = unit.outline, file.place
        ir = DeviceIR(unit, place, file.format, file.data if self._keep_data else None)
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
            if format := self._recognise(wrapper, place):
                self._add(MachineCode(format, wrapper, place), unpacker)
        elif place.role == "host" or host_ir.offloads(module):
            self._take_host(host_ir.read(unit.whole(), place))
            for data, inner in host_ir.embedded(unit.whole(), place):
                self._take(unpacker.unpack(data, inner), inner, unpacker)
        elif module.triple:
            self._undecided.append(ir)
        else:
            self._ir.append(ir)
