"""Takes what the unpacker finds in files, and reads each piece of code."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from ..base.textio import decode_text
from ..base.worker import Pool
from ..containers.budget import Budget
from ..containers.file_system import Members
from ..containers.format import ContainerContext, InputFile, Part
from ..containers.reader import Bytes
from ..containers.unpack import (
    Excluded,
    Found,
    IRFile,
    LargeProgram,
    Link,
    MachineCode,
    Postponed,
    Unpacker,
    Unreadable,
)
from ..device import DEVICE_FORMATS
from ..device.format import DeviceFormat
from ..errors import InputError, attempt
from ..host import HOST_FORMATS
from ..host.format import HostCode, HostFormat
from ..indexes.format import Index
from ..options import Options
from .contents import CompiledCode
from .indexes import IndexFile, IndexReader
from .workers import Workers

Format = DeviceFormat | HostFormat | Index
_LARGE_HOST_CODE = 128 << 20  # Below this, a worker's own start-up and pickling are a large part of the work.


@dataclass
class Pieces:
    compiled: list[CompiledCode] = field(default_factory=list)
    hosts: dict[ContainerContext, HostCode] = field(default_factory=dict)
    ir: list[tuple[IRFile, Bytes | str, Budget]] = field(default_factory=list)
    """It has not been parsed yet."""
    unreadable: list[Unreadable] = field(default_factory=list)
    inputs: list[InputFile] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    indexes: list[IndexFile] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    def add(self, other: Pieces) -> None:
        for name, mine in vars(self).items():
            (mine.update if name == "hosts" else mine.extend)(getattr(other, name))


@dataclass(frozen=True)
class Reading:
    """How the files of one run are read."""

    options: Options
    excluded: Excluded
    indexes: IndexReader
    keep_data: bool


class Collector:
    def __init__(self, reading: Reading, pool: Pool[Any], mount: Callable[[Members], None] = lambda _: None) -> None:
        self._reading, self._mount = reading, mount
        self.pieces = Pieces()
        self.postponed: list[Postponed] = []
        self.large: list[LargeProgram] = []
        self.workers = Workers(pool, self._take_compiled, keep_data=reading.keep_data)

    def unpacker(
        self,
        budget: Budget,
        wanted: Callable[[str], bool] = lambda _: True,
        choose: Callable[[list[Part], ContainerContext], list[Part]] | None = None,
    ) -> Unpacker[Format]:
        return Unpacker(budget, self.recognise, self._reading.excluded, self.pieces.files, wanted, choose)

    def recognise(self, data: Bytes, place: ContainerContext) -> Format | None:
        formats = chain[DeviceFormat | HostFormat](DEVICE_FORMATS, HOST_FORMATS)
        code = (format for format in formats if format.recognise(data, place))
        return next(code, None) or self._reading.indexes.recognise(data, place)

    def take(self, found: Found[Format], place: ContainerContext, unpacker: Unpacker[Format]) -> None:
        if error := attempt(place.origin, partial(self._add_all, found, unpacker)):
            self.pieces.unreadable.append(Unreadable(error, place))

    def _add_all(self, found: Found[Format], unpacker: Unpacker[Format]) -> None:
        pieces = self.pieces
        keepers: dict[type, Callable[[Any], None]] = {
            Unreadable: pieces.unreadable.append, InputFile: pieces.inputs.append, Link: pieces.links.append,
            Postponed: self.postponed.append, LargeProgram: self.large.append, Members: self._mount,
        }  # fmt: skip
        for item in found:
            if not isinstance(item, IRFile | MachineCode):
                keepers[type(item)](item)
                continue
            if error := attempt(item.place.origin, partial(self.add, item, unpacker)):
                pieces.unreadable.append(Unreadable(error, item.place))
            item.data.release()
            del item  # The next one can then be decompressed into the same memory.

    def add(self, item: IRFile | MachineCode[Format], unpacker: Unpacker[Format]) -> None:
        data = item.data
        if isinstance(item, IRFile):
            ir = data if item.format == "bitcode" else decode_text(data.all(), data.origin)
            self.pieces.ir.append((item, ir, unpacker.budget))
        elif isinstance(item.format, Index):
            self.pieces.indexes.append(self._reading.indexes.read(item.format, data, item.place, unpacker.budget))
        elif isinstance(item.format, HostFormat):
            self._add_host(item.format, data, item.place, unpacker)
        else:
            self._reading.options.progress(f"reading {data.origin}")
            self.workers.add_image(MachineCode(item.format, data, item.place))

    def _take_compiled(self, code: CompiledCode | Unreadable) -> None:
        if isinstance(code, Unreadable):
            self.pieces.unreadable.append(code)
        else:
            self.pieces.compiled.append(code)

    def _add_host(self, format: HostFormat, data: Bytes, place: ContainerContext, unpacker: Unpacker[Format]) -> None:
        def take(host: HostCode | InputError) -> None:
            if isinstance(host, InputError):
                self.pieces.unreadable.append(Unreadable(host, place.as_scope()))
                return
            self.take_host(host)
            self.take(images(host), place, unpacker)

        def images(host: HostCode) -> Found[Format]:
            yield from unpacker.parts(format.images(data, host, unpacker.budget), place.as_scope().as_linked(), data)

        self.pieces.hosts[place] = HostCode(place)  # Holds its turn in the link order while a worker reads it.
        read = partial(format.read, data, place)
        if data.size >= _LARGE_HOST_CODE:
            self.workers.finish()  # The last such file may be a package's member, which fills a temporary file.
            self.workers.submit(data.origin, read, take)
        else:
            take(attempt(data.origin, read))

    def take_host(self, host: HostCode) -> None:
        self.pieces.hosts[host.place] = host
        self.pieces.unreadable += (Unreadable(error, host.place) for error in host.problems)
