"""Files that hold one name or pattern a line: --need-file and --keep-file."""

from __future__ import annotations

import json

from ..errors import InputError
from ..model import Need
from ..options import Options, PathLike
from ..textio import decode_text, label, read_bytes, read_text


def requested_needs(options: Options) -> list[Need]:
    named = [(name, "--need") for name in options.need]
    for path in options.need_file:
        lines = (line.strip() for line in read_text(path).split("\n"))
        names = [line for line in lines if line and not line.startswith("#")]
        if not names:  # A step that failed to write the list must not turn the gate green.
            raise InputError(label(path), "this --need-file names no symbol")
        named += ((name, f"--need-file {label(path)}") for name in names)
    # HSA's messages and llvm-nm name a kernel by its descriptor.
    return [
        Need(name.removesuffix(".kd"), "kernel" if name.endswith(".kd") else "any", evidence, "option")
        for name, evidence in named
    ]


def keep_patterns(path: PathLike) -> tuple[list[str], list[str]]:
    """The patterns with stray spaces removed, and a warning for each way in which LLVM would misread the file."""
    data = read_bytes(path)
    lines = decode_text(data, label(path)).split("\n")
    patterns = [_trim(line) for line in lines]
    warnings = []
    if json.detect_encoding(data) != "utf-8":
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
