"""cpio archives in the "new ASCII" format, which RPM uses (cpio(5))."""

from __future__ import annotations

import os
import re
import stat

from ..budget import Budget
from ..endings import empty_program
from ..format import Container, Part
from ..reader import Bytes, part_of
from .links import followed

_HEADER = re.compile(rb"07070[12]" + rb"([0-9A-Fa-f]{8})" * 13)
_HEADER_SIZE = 110


def members(data: Bytes, budget: Budget) -> list[Part]:
    files: list[Part] = []
    links: dict[str, str] = {}
    names: dict[int, list[str]] = {}
    at = 0
    while header := _HEADER.match(data.read(at, _HEADER_SIZE, "a cpio header")):
        inode, mode, _, _, count, _, size, *_, length, _ = (int(field, 16) for field in header.groups())
        name = os.fsdecode(data.read(at + _HEADER_SIZE, length, "a member's name").rstrip(b"\0")).removeprefix("./")
        if name == "TRAILER!!!":
            return [*files, *followed(links, files, data)]
        budget.count(data)
        start = (at + _HEADER_SIZE + length + 3) & ~3
        at = (start + size + 3) & ~3
        if stat.S_ISLNK(mode):
            links[name] = os.fsdecode(data.read(start, size, "a link"))
        elif stat.S_ISREG(mode) and count > 1 and len(names.setdefault(inode, [])) + 1 < count and not size:
            names[inode].append(name)  # Of a file's hard links, the last has the contents.
        elif stat.S_ISREG(mode):
            cause = empty_program(name, size, mode)
            files.append(
                Part(name, data.error(cause) if cause else part_of(data, start, size, "the member"), kind="file")
            )
            links |= dict.fromkeys(names.pop(inode, ()), f"/{name}")
    raise data.error(f"damaged cpio archive: no header at offset {at:,}")


CONTAINER = Container(lambda data: bool(_HEADER.match(data.head(_HEADER_SIZE))), members, is_package=True)
