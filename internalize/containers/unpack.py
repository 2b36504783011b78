"""Opens containers, at any depth, down to the code in them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, Literal, NamedTuple, TypeVar

from ..errors import InputError, LimitError, attempt
from ..facts.exemptions import Exemption
from ..model import LookupScope, NestedPath
from . import CONTAINERS
from .budget import Budget
from .endings import LFS_POINTER, says_more, should_be_read, shows_offloading
from .file_system import FileSystem, Members
from .format import Blob, Container, ContainerContext, InputFile, Part
from .objects import elf, ir_text
from .packages import image
from .reader import SNIFFED, Bytes

F = TypeVar("F")
IRFormat = Literal["bitcode", "ir"]
Recogniser = Callable[[Bytes, ContainerContext], F | None]
"""Returns the format of finished code, host code or an index, or None for anything else."""


Excluded = Callable[[NestedPath], str | None]
"""Returns the reason why a file or member is left out, if it is."""


class IRFile(NamedTuple):
    format: IRFormat
    data: Bytes
    place: ContainerContext


class MachineCode(NamedTuple, Generic[F]):
    format: F
    data: Bytes
    place: ContainerContext


class Unreadable(NamedTuple):
    error: InputError
    place: ContainerContext

    @classmethod
    def of(cls, error: InputError) -> Unreadable:
        return cls(error, ContainerContext.of(NestedPath(error.origin)))


class Link(NamedTuple):
    name: NestedPath
    first: NestedPath
    """The name that the same file was read under."""


class Postponed(NamedTuple):
    """A part that has a label, and has not been opened."""

    part: Part
    place: ContainerContext


class LargeProgram(NamedTuple):
    """A linked ELF file that has not been opened, so that a worker can take it."""

    data: Bytes
    place: ContainerContext


Found = Iterator[IRFile | MachineCode[F] | Unreadable | InputFile | Link | Members | Postponed | LargeProgram]
LARGE_PROGRAM = 4 << 20


class Unpacker(Generic[F]):
    """Opens one input file. An unreadable part is reported, and the other parts are still read."""

    def __init__(
        self,
        budget: Budget,
        recognise: Recogniser[F],
        excluded: Excluded,
        opened: list[str],
        wanted: Callable[[str], bool] = lambda _: True,
        choose: Callable[[list[Part], ContainerContext], list[Part]] | None = None,
    ) -> None:
        """`opened` collects the path of each file that is read, including those that a thin archive names.

        `wanted` chooses among the file's outermost parts by name. `choose` is given when the file is a `LargeProgram`,
        and may drop or postpone the entries of each fat binary.
        """
        self.budget = budget
        self._recognise = recognise
        self._excluded = excluded
        self._opened = opened
        self._wanted = wanted
        self._choose = choose

    def unpack_anything(self, data: Bytes, place: ContainerContext) -> Found[F]:
        """For what a search, an archive or a package turns up, most of which has nothing to do with GPUs."""
        if self._is_recognised(data, place) or should_be_read(str(place.origin), data):
            yield from self.unpack(data, place)
        elif b"\0" in data.head(SNIFFED):
            from . import embedded

            yield from self.parts(
                embedded.search(data, self.budget), place.as_scope().as_linked(), data.named(place.origin)
            )

    def unpack_again(self, data: Bytes, place: ContainerContext) -> Found[F]:
        """For a file that was read under a name that let it be anything, and has another that does not."""
        if not self._is_recognised(data, place) and should_be_read(str(place.origin), data):
            yield from self.unpack(data, place)

    def _is_recognised(self, data: Bytes, place: ContainerContext) -> bool:
        if data.starts_with(elf.MAGIC) and not elf.is_readable(data):
            # It cannot be opened, so only a CPU's file with no sign of offloading is known to be harmless.
            is_cpu = elf.header(data).e_machine in elf.CPU_MACHINES
            return not is_cpu or shows_offloading(data)
        if any(container.recognise(data) for container in CONTAINERS):
            return True
        return self._recognise(data, place._replace(role="")) is not None or ir_text.starts_as_ir(data)

    def unpack(self, data: Bytes, place: ContainerContext, host: Bytes | None = None) -> Found[F]:
        """`host` is the file of which `data` is a section."""
        self.budget.open(data)
        if data.path:
            self._opened.append(data.path)
        data = data.named(place.origin)
        try:
            self.budget.check_depth(data, place.depth)
            yield from self._open(data, place, host)
        except LimitError:
            raise
        except InputError as error:
            yield Unreadable(error, place)

    def parts(self, parts: Iterable[Part], place: ContainerContext, parent: Bytes | None = None) -> Found[F]:
        seen: Counter[str] = Counter()
        read: dict[str, str] = {}
        for part in parts:
            if part.kind == "link" or (not place.depth and not self._wanted(part.name)):
                continue
            seen[part.name] += 1
            name = part.name if seen[part.name] == 1 else f"{part.name} #{seen[part.name]}"
            inner = _labelled(place.enter(name), part)
            is_whole = part.kind in ("file", "member") or part.region == "data"
            if is_whole and (reason := self._excluded(inner.origin)):
                yield InputFile(inner.origin, "excluded", reason)
                continue
            if is_again := part.same_as in read:
                yield Link(inner.origin, place.origin / read[part.same_as])
                if not says_more(name, read[part.same_as]):
                    continue
            if part.kind == "file":
                read[part.same_as or name] = name
                yield InputFile(inner.input, "no-device-code")
                if name.startswith("/") or ".." in name.split("/"):
                    yield Unreadable(InputError(inner.origin, "this member's name leads out of the package"), inner)
            if part.is_postponed:
                yield Postponed(part, inner)
            else:
                yield from self.part(part, inner, parent, is_again=is_again)

    def part(
        self, part: Part, place: ContainerContext, parent: Bytes | None = None, *, is_again: bool = False
    ) -> Found[F]:
        """Its bytes are freed on return, so that the next part can be decompressed into the same memory."""
        data = attempt(place.origin, part.data) if callable(part.data) else part.data
        if isinstance(data, LimitError):
            raise data
        if isinstance(data, InputError):
            yield Unreadable(InputError(place.origin, data.cause), place)
        elif is_again:
            yield from self.unpack_again(data, place)
        elif part.kind == "module":
            yield IRFile("bitcode", data, place)
        elif part.kind in ("member", "file") or (part.kind == "stream" and place.role != "device"):
            yield from self.unpack_anything(data, place)
        else:
            yield from self.unpack(data, place, parent if part.kind == "section" else None)

    def _open(self, data: Bytes, place: ContainerContext, host: Bytes | None) -> Found[F]:
        if not data.size:
            raise data.error("it is empty")
        if data.starts_with(LFS_POINTER):
            raise data.error("it is only a Git LFS pointer to the real file; run `git lfs pull`")
        if not host and data.starts_with(ir_text.AS_PRINTED):  # Asking every format would mean importing them all.
            yield IRFile("ir", data, place)
            return
        container = next((container for container in CONTAINERS if container.recognise(data)), None)
        if isinstance(container, Blob) or (container is None and host):
            yield from self._blobs(data, place, host)
        elif not self._choose and place.origin == place.input and _is_large_program(data, self.budget):
            yield LargeProgram(data, place)
        else:
            yield from self._whole(data, place, container)

    def _whole(self, data: Bytes, place: ContainerContext, container: Container | None) -> Found[F]:
        code = self._recognise(data, place) if container is None or container.is_code else None
        if code is not None:
            yield MachineCode(code, data, place)
        if container:
            parts = container.parts(data, self.budget)
            if (container.is_package or container.is_library) and not Exemption.EMPTY_LIBC.covers(place.origin.path):
                parts = _at_least_one(parts, data)
            if container.is_package:
                yield from self._package(parts, place)
            else:
                yield from self.parts(parts, container.inside(data, place), data)
            if data.starts_with((elf.MAGIC, b"MZ")) and place.origin == place.input:
                yield from self.parts(_appended(data, self.budget), place)
        elif code is None:
            ir_text.require_ir(data)
            yield IRFile("ir", data, place)

    def _package(self, parts: Iterable[Part], place: ContainerContext) -> Found[F]:
        """The members before a damaged place are still read."""
        listed: list[Part] = []
        damage = attempt(place.origin, lambda: listed.extend(parts))
        if isinstance(damage, LimitError):
            raise damage
        members = Members(place.origin, listed)
        if image.is_store(members):
            yield from self.container_images(members, place)
        else:
            yield members
            yield from self.parts(listed, place)
        if damage:
            raise damage

    def container_images(self, store: FileSystem, place: ContainerContext) -> Found[F]:
        images = image.images_in(store)
        for number, each in enumerate(images, 1):
            inner = place.enter(f"image {number} ({each.name})" if len(images) > 1 else "")
            parts = image.files_of(each, store, self.budget)
            members = Members(inner.origin, parts)
            members.is_system, members.library_path = True, each.library_path
            yield members
            yield from self.parts(parts, inner)

    def _blobs(self, data: Bytes, place: ContainerContext, host: Bytes | None) -> Found[F]:
        """A linker leaves one blob for each translation unit, with zeros between them."""
        at = data.skip_padding(0)
        number = 0
        while at < data.size:
            self.budget.count(data)
            number += 1
            blob = data.rest(at)
            format = next((c for c in CONTAINERS if isinstance(c, Blob) and c.recognise(blob)), None)
            if format is None:
                raise data.error(f"damaged or of an unknown format at offset {at:,}")
            parts, size = format.read(blob, self.budget)
            at = data.skip_padding(at + size)
            inner = place if number == 1 and at == data.size else place._replace(origin=place.origin / f"#{number}")
            if host:
                inner = inner.scoped(LookupScope(host.origin, "blob", blob.start - host.start))
            elif any(part.is_host for part in parts):
                inner = inner.as_scope()
            # The driver never uses the LTO IR that a device link has left behind.
            parts = [part for part in parts if part.format != "lto" or place.region != "prelink"]
            yield from self.parts(self._choose(parts, inner) if self._choose else parts, inner)
            blob.slice(0, size, "").release()
            del parts


def _is_large_program(data: Bytes, budget: Budget) -> bool:
    if data.size < LARGE_PROGRAM or not data.starts_with(elf.MAGIC):
        return False
    header = elf.header(data)
    return header.e_machine in elf.CPU_MACHINES and header.e_type != elf.ET_REL and not _appended(data, budget)


def _at_least_one(parts: Iterable[Part], archive: Bytes) -> Iterator[Part]:
    """An archive with nothing in it is what a failed build step leaves."""
    left = iter(parts)
    if (first := next(left, None)) is None:
        raise archive.error("it is an archive with no files in it")
    yield first
    del first
    yield from left


def _appended(data: Bytes, budget: Budget) -> Iterable[Part]:
    """The archive at the end of a program that unpacks itself, such as an AppImage."""
    from .packages import pyinstaller, zip

    if pyinstaller.has_archive(data):
        return pyinstaller.members(data, budget)
    if zip.ends_as_zip(data):
        return zip.members(data, budget)
    if not data.starts_with(elf.MAGIC) or not elf.is_readable(data):
        return ()
    table, count = data.unpack("Q12xH", 40, "the header")
    rest = data.rest(min(table + 64 * count, data.size))
    is_archive = rest.size and any(c.recognise(rest) for c in CONTAINERS if not isinstance(c, Blob) and c.is_package)
    return [Part("its appended data", rest, kind="file")] if is_archive else ()


def _labelled(place: ContainerContext, part: Part) -> ContainerContext:
    """The place of a part, with what its container says about it."""
    if part.kind == "file":
        return ContainerContext(place.origin, place.origin, place.depth)
    place = place._replace(driver=place.driver or part.driver, region=place.region or part.region)
    if part.bundle or part.is_tied or part.is_zstd:
        place = place._replace(bundle=part.bundle, is_tied=part.is_tied, is_zstd=part.is_zstd)
    if part.region == "relocatable":
        place = place.scoped(
            LookupScope(NestedPath(place.origin.file, place.origin.parts[:-1]), "relocatable")
        ).as_linked()
    if part.kind == "member":
        return place._replace(member=True)
    if part.is_host:
        return place._replace(role="host")
    if not (part.triple or part.language):
        return place
    return (place.as_linked() if place.linked_in else place)._replace(
        role="device",
        triple=part.triple or place.triple,
        arch=part.arch or place.arch,
        language=place.language or part.language,
        kernels=part.kernels or place.kernels,
        variables=part.variables or place.variables,
    )
