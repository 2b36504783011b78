"""Recognises containers by their content and opens them, down to IR, finished code and host code."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from ..errors import InputError, LimitError
from ..model import Origin
from ..textio import decode_text
from . import archive, bitcode, bundle, compressed, elf, fatbin, offload_binary
from .budget import Budget
from .reader import Bytes, Part, part_of

Format = Literal["bitcode", "ir", "elf", "ptx", "host-elf"]

_READERS: dict[bytes, Callable[[Bytes, Budget], tuple[list[Part], int]]] = {
    bundle.MAGIC: bundle.read_binary,
    compressed.MAGIC: compressed.read,
    offload_binary.MAGIC: offload_binary.read,
    fatbin.MAGIC: fatbin.read,
    bitcode.WRAPPER_MAGIC: bitcode.unwrap,
}
_ZSTD_MAGIC, _SPIRV_MAGIC = b"\x28\xb5\x2f\xfd", b"\x03\x02\x23\x07"
_ARCHIVES = (archive.MAGIC, archive.THIN_MAGIC)
_MAGICS = (*_READERS, *_ARCHIVES, bitcode.MAGIC, elf.MAGIC)
DEVICE_SECTIONS = (".hip_fatbin", ".nv_fatbin", "__nv_relfatbin", ".llvm.offloading")
_IR_SECTIONS = (".llvmbc", ".llvm.lto")
_BUNDLE_SECTION = bundle.MAGIC.decode()
_IR_LINE = r"""[ \t]*(?:target\s+(?:triple|datalayout)\s*=|source_filename\s*=|de(?:fine|clare)\s[^\n@]*@
    |[@$%!](?:"[^"\n]*"|[-\w$.]+)\s*=|attributes\s+\#|module\s+asm|;\ ModuleID)"""
_IR = re.compile("^" + _IR_LINE, re.M | re.X)
_IR_AT_ONCE = re.compile(r"(?:[ \t]*(?:;[^\n]*)?\n)*+" + _IR_LINE, re.X)
_PTX = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*+\.version\s", re.S)
_FILE_TABLE = re.compile(r"\s*\[((?:\w+\|)*Code(?:\|\w+)*)\][ \t]*(?:\n|\Z)")
_SNIFFED = 1 << 16


class Place(NamedTuple):
    """Where some bytes are, and what the containers around them say."""

    origin: Origin
    depth: int = 0
    triple: str = ""
    arch: str = ""
    language: str = ""
    role: Literal["", "device", "host"] = ""
    scopes: tuple[str, ...] = ()
    """The host file and the fat binary that it is in. Needs find their images by these."""
    member: str = ""
    """The archive member that it is in."""
    link: str = ""
    """Set for IR that is past the device link, and so joins no other file's."""
    driver: Literal["", "bundler", "linker-wrapper"] = ""
    """The tool that would take it out of a fat object."""
    kernels: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()

    def enter(self, name: str) -> Place:
        return self._replace(origin=self.origin / name if name else self.origin, depth=self.depth + 1)

    def scoped(self, scope: str) -> Place:
        return self._replace(scopes=(*self.scopes, scope))


class Payload(NamedTuple):
    format: Format
    data: Bytes
    place: Place


class Damage(NamedTuple):
    error: InputError
    place: Place

    @classmethod
    def of(cls, error: InputError) -> Damage:
        return cls(error, Place(Origin(error.origin)))


Found = Iterator[Payload | Damage]


def blob_scope(host: Origin, offset: int) -> str:
    """Names the fat binary at an offset in a host file."""
    return f"{host}@{offset:#x}"


def is_sycl_image_section(section: elf.Section) -> bool:
    """Named like a bundle entry, but linked in and described by a SYCL descriptor."""
    return section.name.startswith(_BUNDLE_SECTION + "sycl-") and bool(section.sh_flags & elf.SHF_ALLOC)


def _sniff(data: Bytes) -> str:
    head = data.head(_SNIFFED)
    return head.decode(json.detect_encoding(head), "replace").replace("\r\n", "\n").replace("\r", "\n")


def is_recognised(data: Bytes) -> bool:
    """Whether a file found in a directory or archive is one of ours. Strict, since most are not."""
    if data.head(4) == elf.MAGIC and not elf.is_supported(data):
        return data.find(b"fatbin") >= 0 or data.find(b"offload") >= 0
    if data.head(32).startswith(_MAGICS):
        return True
    text = _sniff(data)
    starts = (_IR_AT_ONCE, _PTX, _FILE_TABLE)
    return any(start.match(text) for start in starts) or bool(bundle.TEXT_START.match(text.lstrip("\n")))


class Unpacker:
    """Opens one input file. Damage to one part is reported, and the other parts are still read."""

    def __init__(self, budget: Budget, opened: list[str]) -> None:
        """`opened` collects the path of each file that is read, including those that others name."""
        self.budget = budget
        self._opened = opened

    def unpack(self, data: Bytes, place: Place, host: Bytes | None = None) -> Found:
        """`host` is the ELF file of which `data` is a section."""
        if data.path:
            self._opened.append(data.path)
        data = data.named(place.origin)
        try:
            self.budget.check_depth(data, place.depth)
            yield from self._dispatch(data, place, host)
        except LimitError:
            raise
        except InputError as error:
            yield Damage(error, place)

    def parts(self, parts: Iterable[Part], place: Place, *, linked: bool = False) -> Found:
        """`linked` says that each part is a whole image, with no device link ahead of it."""
        seen: Counter[str] = Counter()
        for part in parts:
            seen[part.name] += 1
            inner = place.enter(part.name if seen[part.name] == 1 else f"{part.name} #{seen[part.name]}")
            if part.is_host:
                inner = inner._replace(role="host")
            elif part.triple or part.language:
                inner = inner._replace(
                    role="device",
                    triple=part.triple or place.triple,
                    arch=part.arch or place.arch,
                    language=place.language or part.language,
                    kernels=part.kernels or place.kernels,
                    variables=part.variables or place.variables,
                    link=str(inner.origin) if linked or place.link else "",
                )
            if isinstance(part.data, InputError):
                yield Damage(InputError(inner.origin, part.data.cause), inner)
            else:
                yield from self.unpack(part.data, inner)

    def _dispatch(self, data: Bytes, place: Place, host: Bytes | None) -> Found:
        head = data.head(32)
        if not head:
            raise data.error("it is empty")
        if head.startswith(elf.MAGIC):
            yield from self._elf(elf.Elf(data), place)
        elif head.startswith(_ARCHIVES):
            yield from self._archive(data, place)
        elif head.startswith(_MAGICS) or host:
            yield from self._sequence(data, place, host)
        elif head.startswith(_ZSTD_MAGIC):
            yield from self.unpack(self.budget.decompress(data, "zstd", None)[0], place.enter("zstd"))
        elif head.startswith(_SPIRV_MAGIC):
            raise data.error("SPIR-V cannot be checked; pass the bitcode that it was made from")
        else:
            yield from self._text(data, place)

    def _sequence(self, data: Bytes, place: Place, host: Bytes | None) -> Found:
        """A linker leaves one blob for each translation unit, with zeros between them."""
        at = data.skip_padding(0)
        number = 0
        while at < data.size:
            self.budget.count(data)
            number += 1
            blob = data.rest(at)
            magic = next((magic for magic in (*_READERS, bitcode.MAGIC) if blob.head(32).startswith(magic)), None)
            if magic is None:
                raise data.error(f"damaged or of an unknown format at offset {at:,}")
            modules, size = bitcode.modules(blob, self.budget) if magic == bitcode.MAGIC else ([], 0)
            parts, size = ([], size) if modules else _READERS[magic](blob, self.budget)
            at = data.skip_padding(at + size)
            inner = place if number == 1 and at == data.size else place._replace(origin=place.origin / f"#{number}")
            if host:
                inner = inner.scoped(blob_scope(host.origin, blob.start - host.start))
            elif any(part.is_host for part in parts):
                inner = inner.scoped(str(inner.origin))
            if magic == offload_binary.MAGIC:
                inner = inner._replace(driver=place.driver or "linker-wrapper")
            for index, module in enumerate(modules, 1):
                yield Payload("bitcode", module, inner.enter(f"module {index}" if len(modules) > 1 else ""))
            yield from self.parts(parts, inner)
            blob.slice(0, size, "").release()

    def _archive(self, data: Bytes, place: Place) -> Found:
        for name, body, *_ in archive.members(data, self.budget):
            inner = place.enter(name)
            inner = inner._replace(member=str(inner.origin))
            if isinstance(body, InputError):
                yield Damage(body, inner)
            elif is_recognised(body) or name.endswith((".o", ".bc")):
                yield from self.unpack(body, inner)

    def _elf(self, file: elf.Elf, place: Place) -> Found:
        data = file.data
        is_device = place.role == "device" or file.e_machine in (elf.EM_AMDGPU, elf.EM_CUDA)
        yield Payload("elf" if is_device else "host-elf", data, place)
        place = place.scoped(str(place.origin))
        if file.e_type != elf.ET_REL:
            place = place._replace(link=str(place.origin))
        entries = []
        for section in file.sections:
            if section.name.startswith(_BUNDLE_SECTION) and not is_sycl_image_section(section):
                contents = part_of(data, section.sh_offset, section.sh_size, "the image")
                entries.append(bundle.labelled(section.name.removeprefix(_BUNDLE_SECTION), contents))
            elif section.sh_size and section.name in DEVICE_SECTIONS + _IR_SECTIONS:
                if section.sh_type == elf.SHT_NOBITS:
                    raise data.error(f"{section.name} has no contents here, as in a file of debug symbols")
                yield from self.unpack(file.contents(section), place.enter(section.name), data)
        # The host's entry is a placeholder: the host code is this object itself.
        yield from self.parts((part for part in entries if not part.is_host), place._replace(driver="bundler"))

    def _text(self, data: Bytes, place: Place) -> Found:
        head = _sniff(data)
        if _PTX.match(head):
            yield Payload("ptx", data, place)
        elif bundle.TEXT_START.match(head.lstrip()):
            parts = bundle.read_text(decode_text(data.all(), data.origin), data)
            yield from self.parts(parts, place.scoped(str(place.origin)))
        elif _FILE_TABLE.match(head):
            from . import sycl

            yield from self.parts(sycl.file_table(decode_text(data.all(), data.origin), data), place, linked=True)
        elif _IR.search(head) or (data.size > _SNIFFED and head.lstrip().startswith(";")):
            yield Payload("ir", data, place)
        elif all(line.lstrip()[:1] in ("", ";") for line in head.split("\n")):
            raise data.error("it is empty but for blank lines and comments")
        else:
            raise data.error("not LLVM IR, bitcode, ELF, PTX, an archive or an offload container")
