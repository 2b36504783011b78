"""Reads the input files and sorts what is in them into device IR, finished code and host code."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..containers import elf
from ..containers.budget import Budget
from ..containers.files import open_inputs
from ..containers.reader import Bytes
from ..containers.unpack import (
    DEVICE_SECTIONS,
    Damage,
    Found,
    Payload,
    Place,
    Unpacker,
    is_sycl_image_section,
)
from ..errors import InputError
from ..ir import constants
from ..ir.optimizer import compile_to_object
from ..ir.reader import Unit, read_all
from ..model import Module, Need
from ..native.image import NativeImage
from ..needs import host_ir
from ..needs.entries import SYCL_REGISTER
from ..options import Options, PathLike
from ..passes.archives import LinkInput, link_input
from ..targets import family
from ..textio import decode_text
from ..worker import Pool
from .background import Background, attempt

if TYPE_CHECKING:
    from ..needs.host_elf import HostLookups

_LARGE_HOST_CODE = 4 << 20


@dataclass(eq=False)
class DeviceIR:
    unit: Unit
    place: Place
    format: str
    data: Bytes | None

    @property
    def triple(self) -> str:
        return self.unit.outline.triple or self.place.triple

    @property
    def arch(self) -> str:
        return self.place.arch or ("" if family(self.triple) == "cpu" else self.unit.outline.arch)


@dataclass(eq=False)
class FinishedCode:
    image: NativeImage
    place: Place
    data: Bytes | None


@dataclass(eq=False)
class HostCode:
    place: Place
    needs: list[Need] = field(default_factory=list)
    table: LinkInput | None = None
    """Its symbols, if it has yet to go through the host link."""
    module: Module | None = None
    has_debug_info: bool = False
    unpaired: int = 0


@dataclass
class Inputs:
    ir: list[DeviceIR] = field(default_factory=list)
    finished: list[FinishedCode] = field(default_factory=list)
    hosts: list[HostCode] = field(default_factory=list)
    damage: list[Damage] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def load(paths: Sequence[PathLike], options: Options, *, keep_data: bool = False) -> Inputs:
    """`keep_data` holds on to each image's bytes, which a check has no use for."""
    # The cap on address space is for LLVM. These workers inherit mapped files of any size.
    with closing(Pool[Any](replace(options.limits, max_memory=0), options.jobs)) as pool:
        return _Loader(options, keep_data, pool).load(paths)


class _Loader:
    def __init__(self, options: Options, keep_data: bool, pool: Pool[Any]) -> None:
        self._options = options
        self._keep_data = keep_data
        self._background = Background(pool, self._take_image, keep_data=keep_data)
        self._inputs = Inputs()
        self._unread: list[tuple[Payload, bytes | str, Unpacker]] = []
        self._undecided: list[DeviceIR] = []
        self._offloading_hosts: set[str] = set()

    def load(self, paths: Sequence[PathLike]) -> Inputs:
        inputs = self._inputs
        for data in open_inputs(paths):
            if isinstance(data, InputError):
                inputs.damage.append(Damage.of(data))
                continue
            self._options.progress(f"reading {data.origin}")
            unpacker = Unpacker(Budget(self._options.limits), inputs.files)
            self._take(unpacker.unpack(data, Place(data.origin)), Place(data.origin), unpacker)
        self._background.finish()
        while self._unread:  # Host IR can embed more IR.
            self._read_ir()
            self._background.finish()
        # IR for a CPU that shows no sign of offloading is device code only if nothing else is.
        if inputs.ir or inputs.finished:
            inputs.hosts += (self._host_of(ir.unit.outline, ir.place) for ir in self._undecided)
        else:
            inputs.ir = self._undecided
        return inputs

    def _take(self, found: Found, place: Place, unpacker: Unpacker) -> None:
        if error := attempt(place.origin, partial(self._add_all, found, unpacker)):
            self._inputs.damage.append(Damage(error, place))

    def _add_all(self, found: Found, unpacker: Unpacker) -> None:
        for item in found:
            if isinstance(item, Damage):
                self._inputs.damage.append(item)
                continue
            try:
                self._add(item, unpacker)
            except InputError as error:
                self._inputs.damage.append(Damage(error, item.place))
            item.data.release()

    def _add(self, payload: Payload, unpacker: Unpacker) -> None:
        data = payload.data
        if payload.format == "host-elf":
            self._add_host_elf(elf.Elf(data), payload.place, unpacker)
        elif payload.format in ("bitcode", "ir"):
            ir = data.all() if payload.format == "bitcode" else decode_text(data.all(), data.origin)
            self._unread.append((payload, ir, unpacker))
        else:
            self._options.progress(f"reading {data.origin}")
            self._background.add_image(payload)

    def _take_image(self, image: NativeImage | InputError, place: Place, data: Bytes | None) -> None:
        if isinstance(image, InputError):
            self._inputs.damage.append(Damage(image, place))
        else:
            self._inputs.finished.append(FinishedCode(image, place, data))

    def _add_host_elf(self, file: elf.Elf, place: Place, unpacker: Unpacker) -> None:
        from ..needs.host_elf import host_lookups

        host = HostCode(place, has_debug_info=any(section.name == ".debug_info" for section in file.sections))
        self._inputs.hosts.append(host)
        if file.e_type == elf.ET_REL:
            host.table = _symbol_table(file, lazy=bool(place.member))
        read, take = partial(host_lookups, file), partial(self._take_lookups, host, file, unpacker)
        if sum(s.sh_size for s in file.sections if s.sh_flags & elf.SHF_EXECINSTR) >= _LARGE_HOST_CODE:
            self._background.submit(file.data.origin, read, take)
        else:
            take(attempt(file.data.origin, read))

    def _take_lookups(
        self, host: HostCode, file: elf.Elf, unpacker: Unpacker, lookups: HostLookups | InputError | None
    ) -> None:
        place = host.place
        if isinstance(lookups, InputError):
            self._inputs.damage.append(Damage(lookups, place))
            return
        if lookups:
            self._offloading_hosts.add(str(place.origin))
            host.needs, host.unpaired = lookups.needs, lookups.unpaired
            self._inputs.damage += (Damage(error, place) for error in lookups.problems)
        if lookups and lookups.sycl_descriptors:
            from ..containers import sycl

            parts = sycl.images(file, lookups.sycl_descriptors, unpacker.budget)
            self._take(unpacker.parts(parts, place.scoped(str(place.origin)), linked=True), place, unpacker)
        elif any(map(is_sycl_image_section, file.sections)):
            error = file.data.error("it holds SYCL images, but their descriptor cannot be found")
            self._inputs.damage.append(Damage(error, place))

    def _read_ir(self) -> None:
        batch, self._unread = self._unread, []
        named = [(str(payload.place.origin), ir) for payload, ir, _ in batch]
        units = read_all(named, self._options.limits, self._options.jobs)
        for (payload, _, unpacker), unit in zip(batch, units, strict=True):
            self._options.progress(f"reading {payload.place.origin}")
            try:
                if isinstance(unit, InputError):
                    raise unit
                self._add_ir(unit, payload, unpacker)
            except InputError as error:
                self._inputs.damage.append(Damage(error, payload.place))

    def _add_ir(self, unit: Unit, payload: Payload, unpacker: Unpacker) -> None:
        module, place = unit.outline, payload.place
        ir = DeviceIR(unit, place, payload.format, payload.data if self._keep_data else None)
        on_gpu = family(module.triple) not in ("cpu", "")
        # The device side of offloading to a CPU has entries too, so the flag is asked first.
        if on_gpu or place.role == "device" or "openmp-device" in module.flags:
            self._inputs.ir.append(ir)
        elif self._offloading_hosts.intersection(place.scopes):
            return  # The .llvmbc of a host binary says nothing that its machine code did not.
        elif SYCL_REGISTER in module.symbols:
            wrapper = Bytes(compile_to_object(unit.whole(), self._options.limits), place.origin)
            self._add_host_elf(elf.Elf(wrapper), place, unpacker)
        elif place.role == "host" or host_ir.has_lookups(module) or _embedded(module):
            self._add_host_ir(unit.whole(), place, unpacker)
        elif module.triple:
            self._undecided.append(ir)
        else:
            self._inputs.ir.append(ir)

    def _add_host_ir(self, module: Module, place: Place, unpacker: Unpacker) -> None:
        host = self._host_of(module, place)
        self._inputs.hosts.append(host)
        scope = place.scopes[-1] if place.role == "host" and place.scopes else module.name
        for need in host_ir.host_needs(module):
            if isinstance(need, InputError):
                self._inputs.damage.append(Damage(need, place))
            else:
                host.needs.append(need._replace(scope=scope))
        for name in _embedded(module):
            inner = place._replace(role="", triple="", arch="").scoped(scope).enter("@" + name)
            data = Bytes(constants.byte_array(module.symbols[name]) or b"", inner.origin)
            self._take(unpacker.unpack(data, inner), inner, unpacker)

    @staticmethod
    def _host_of(module: Module, place: Place) -> HostCode:
        return HostCode(place, table=link_input(module, lazy=bool(place.member)), module=module)


def _embedded(module: Module) -> list[str]:
    return [name for name, symbol in module.symbols.items() if symbol.section in DEVICE_SECTIONS and symbol.defined]


def _symbol_table(file: elf.Elf, *, lazy: bool) -> LinkInput:
    symbols = [s for table in file.of_type(elf.SHT_SYMTAB) for s in file.symbols(table) if s.binding != elf.STB_LOCAL]
    return LinkInput(
        [s.name for s in symbols if s.st_shndx != elf.SHN_UNDEF],
        [s.name for s in symbols if s.st_shndx == elf.SHN_UNDEF and s.binding != elf.STB_WEAK],
        lazy,
    )
