"""Symbol names: demangled for display, and stripped of what changes between builds."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .demangler import demangled

# Most runs use none of these patterns, so `re` is left to compile each on its first use.
_UNIT_SUFFIX = r"(\.static\.|\.intern\.|__static__|__intern__)[0-9a-f]+|(\.llvm\.|\.__uniq\.)\d+"
_VOLATILE = (
    # OpenMP: device number, inode and line. A second region on one line has a count after that.
    (r"(?s)__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l\d+(?:_\d+)?(?![0-9a-zA-Z])",
     r"__omp_offloading_*_\1_l*"),
    (_UNIT_SUFFIX, r"\1\2*"),
    (r"\A(__hip_cuid_|__llvm_profile_sections_|__llvm_prf_nm_)[0-9a-f]+\Z", r"\1*"),
    # nvcc: anonymous namespaces and internal names carry a hash of the file's path.
    (r"(_GLOBAL__N__|_INTERNAL_)[0-9a-f]{8}_(\d+_\w+?_cu_)[0-9a-f]{8}", r"\1*_\2*"),
)  # fmt: skip
_OFFLOAD_LINE = r"(?s)__omp_offloading_[0-9a-f]+_[0-9a-f]+_.+_l(\d{1,9})(?![0-9a-zA-Z])"
# flang writes names in lower case, and marks a module with M, a variable with E and a procedure with P.
_FORTRAN = r"_QM([a-z0-9_]+)(?:EC?|P)([a-z0-9_]+)"
_LONGEST_SHOWN = 72
ABI_TAG = r"\[abi:\w+\]"
_CI_COMMAND = r"\A\s*::|##(?=(?:vso)?\[)"  # GitHub and Azure act on these in a job's output.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def decode(raw: bytes) -> str:
    """A name is any bytes; those that are not UTF-8 survive as surrogates."""
    return raw.decode("utf-8", "surrogateescape")


def encode(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


def printable(text: str) -> str:
    """Text with control characters, stray bytes and the marks of a CI command in LLVM's `\\0A` notation."""
    if "##" in text or "::" in text:
        text = re.sub(_CI_COMMAND, lambda match: match[0][:-1] + f"\\{ord(match[0][-1]):02X}", text)
    return text if text.isprintable() else re.sub(_UNPRINTABLE, _escape, text)


def _escape(match: re.Match[str]) -> str:
    stray = "\udc80" <= match[0] <= "\udcff"
    raw = match[0].encode("utf-8", "surrogateescape" if stray else "surrogatepass")
    return "".join(f"\\{byte:02X}" for byte in raw)


def without_unit_suffix(name: str) -> str:
    return re.sub(_UNIT_SUFFIX, "", name)


def demangle(name: str) -> str:
    """The C++ or Fortran spelling, or the name itself when it is not mangled."""
    if name.startswith("_QM") and (fortran := re.fullmatch(_FORTRAN, name)):
        return f"{fortran[1]}::{fortran[2]}"
    return (name.startswith("_Z") and demangled(without_unit_suffix(name))) or name


def short_name(name: str) -> str:
    """As `demangle`, but a long one loses its return type, template arguments and parameters."""
    if len(text := demangle(name)) <= _LONGEST_SHOWN:
        return text
    if text != name:
        text = re.sub(r"(?s)<.*>", "<...>", base_name(name)) + ("(...)" if text.endswith(")") else "")
    if len(text) > _LONGEST_SHOWN and text.count("::") > 1:
        text = f"{text.partition('::')[0]}::...::{text.rpartition('::')[2]}"
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 23]}...{text[-20:]}"


def untagged(name: str) -> str:
    return re.sub(ABI_TAG, "", demangle(name))


def _qualified_name(signature: str) -> tuple[int, int]:
    """Where it starts and ends. Only a template has a return type before it: `void fill<float>(float*)`."""
    depth = start = 0
    for mark in re.finditer(r"\(anonymous namespace\)|[<>( ]", signature):
        depth += (mark[0] == "<") - (mark[0] == ">")
        if depth == 0 and mark[0] == "(":
            return start, mark.start()
        if depth == 0 and mark[0] == " ":
            start = mark.end()
    return start, len(signature)


def without_return_type(signature: str) -> str:
    return signature[_qualified_name(signature)[0] :]


def base_name(name: str) -> str:
    """The qualified C++ name without return type, parameters or ABI tags."""
    text = untagged(name)
    start, end = _qualified_name(text)
    return text if end == len(text) else text[start:end]


def stable(name: str) -> str:
    """The name with `*` for inode numbers, line numbers and per-unit hashes."""
    for pattern, replacement in _VOLATILE:
        name = re.sub(pattern, replacement, name)
    return name


def offload_line(name: str) -> int | None:
    """The source line in the name of an OpenMP kernel or indirect function."""
    match = re.match(_OFFLOAD_LINE, name)
    return int(match[1]) if match else None


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else re.sub('(?<=r)y$', 'ie', noun) + 's'}"


def listing(items: Sequence[str], most: int = 3) -> str:
    """`a`, `a and b`, or `a, b, c and 4 more`."""
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def did_you_mean(word: str, known: list[str]) -> str:
    import difflib

    close = difflib.get_close_matches(word, known, n=1)
    return f" (did you mean '{close[0]}'?)" if close else ""
