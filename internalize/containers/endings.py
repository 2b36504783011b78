"""What a file's name says that it should be."""

from __future__ import annotations

import re

from ..facts.exemptions import Exemption
from .objects import elf
from .reader import Bytes

_CODE = r"bc|ll|co|hsaco|cubin|ptx|hipfb|fatbin|spv|o|a|so(?:\.\d+)*|dll|pyd|kpack|aks2|kdb|ltoir|optixir"
_ARCHIVE = (
    r"whl|conda|deb|rpm|zip|tar|t[gx]z|tbz2?|tzst|gz|xz|bz2|zst|lz4|lzma|br|7z|rar|squashfs|sqsh|sif|msi|nupkg|pyz"
)
_ENDING = re.compile(rf"\.(?:{_CODE}|{_ARCHIVE})\Z")
_PROGRAM = re.compile(r"(?:(?:\A|[/ ])[^./ ]+|\.(?:exe|out|x))\Z")
LFS_POINTER = b"version https://git-lfs."
# A linker script with a library's name, and a flex scanner, which ends in .ll if it is C++.
_OTHER_TEXT = re.compile(r"^\s*(?:INPUT|GROUP)\s*\(|^%(?:\{|%|option\b|top\{)", re.M)
_OTHER_OBJECTS = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm")


def is_archive_name(name: str) -> bool:
    return bool(re.search(rf"\.(?:{_ARCHIVE})\Z", name))


def says_more(name: str, other: str) -> bool:
    """For two names of one file: only the first says that it should be code or an archive."""
    return bool(_ENDING.search(name)) and not _ENDING.search(other)


def should_be_read(name: str, data: Bytes) -> bool:
    """For a file in no known format. With such a name it is damaged, or was never filled in."""
    if _PROGRAM.search(name) and data.starts_with(LFS_POINTER):
        return True
    if not _ENDING.search(name) or _OTHER_TEXT.search(data.text_head()):
        return False
    is_foreign = data.starts_with(_OTHER_OBJECTS) or (data.starts_with(elf.MAGIC) and not elf.is_supported(data))
    return not is_foreign or shows_offloading(data)


def empty_program(name: str, size: int, mode: int) -> str | None:
    """Why a file is unchecked, if it is what an interrupted link leaves."""
    is_program = (mode & 0o111 and _PROGRAM.search(name)) or name.endswith(".exe")
    return "it is an empty file in place of a program" if is_program and not size and "-info/" not in name else None


def shows_offloading(data: Bytes) -> bool:
    """For host code that cannot be opened, such as 32-bit ELF or Mach-O."""
    return any(data.find(sign) >= 0 for sign in (b"fatbin", b"FatBin", b"offload", b"__CLANG_OFFLOAD"))


def dangling(name: str, target: str) -> str | None:
    """Why a link that leads nowhere leaves something unchecked, if it does."""
    is_drivers = Exemption.RUNTIME_LIBRARY.covers(name.rpartition("/")[2])  # A container gets these when it starts.
    if (_ENDING.search(name) or _ENDING.search(target)) and not is_drivers:
        return f"it is a link to {target}, which cannot be found"
    return None
