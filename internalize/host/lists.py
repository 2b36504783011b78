"""Files that hold one name or pattern a line: --need-file and --keep-file."""

from __future__ import annotations

import re

from ..base.textio import PathLike, decode_text, label, read_bytes, read_text
from ..errors import InputError
from ..model import Need
from ..options import Options

_COMMENT = re.compile(r"(?:^|\s)#.*")
_NM_LINE = re.compile(r"(?:\S+: *)?(?:(?:(?:[-0-9a-f]{16}|[-0-9a-f]{8}) ){1,2}[A-Za-z?]|[Uvw]) (\S.*?)(?:@@?[\w.]+)?")


def requested_needs(options: Options) -> list[Need]:
    named = [(name, "--need") for name in options.need]
    for path in options.need_file:
        names = list(filter(None, map(_name_on, read_text(path).split("\n"))))
        if not names:  # A step that failed to write the list must not turn the gate green.
            raise InputError(label(path), "this --need-file names no symbol")
        named += ((name, f"--need-file {label(path)}") for name in names)
    # HSA's messages and llvm-nm name a kernel by its descriptor.
    return [
        Need(name.removesuffix(".kd"), "kernel" if name.endswith(".kd") else "any", evidence, "option")
        for name, evidence in named
    ]


def _name_on(line: str) -> str:
    """The name on a line that is typed by hand or printed by llvm-nm."""
    line = _COMMENT.sub("", line).strip()
    if listed := _NM_LINE.fullmatch(line):
        return listed[1]
    return "" if line.endswith(":") else line  # llvm-nm puts each file's name above its symbols.


def keep_patterns(path: PathLike) -> tuple[list[str], list[str]]:
    """The patterns with stray spaces removed, and a warning for each way in which LLVM would misread the file."""
    data = read_bytes(path)
    lines = decode_text(data, label(path)).split("\n")
    patterns = [_trim(line) for line in lines]
    warnings = []
    if b"\0" in data or data.startswith(b"\xef\xbb\xbf"):
        warnings.append("LLVM reads neither UTF-16 nor a byte order mark; save it as plain UTF-8")
    elif b"\r" in data.replace(b"\r\n", b""):
        warnings.append("LLVM does not end a line at a bare carriage return; save it with line feeds")
    padded = [number for number, pattern in enumerate(patterns, 1) if pattern and pattern != lines[number - 1]]
    if padded:
        more = f" and {len(padded) - 1} more" if len(padded) > 1 else ""
        warnings.append(f"LLVM does not trim spaces, so to it line {padded[0]}{more} would match nothing")
    return list(filter(None, patterns)), [f"{label(path)}: {warning}" for warning in warnings]


def _trim(line: str) -> str:
    """Strips stray spaces, but not one that is escaped."""
    pattern = line.strip()
    backslashes = len(pattern) - len(pattern.rstrip("\\"))
    return line.lstrip()[: len(pattern) + backslashes % 2]
