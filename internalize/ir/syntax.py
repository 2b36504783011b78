"""The tokens of LLVM's printed IR that the scanner and the writer share."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..base.names import decode, encode

# LLVM prints a quote inside a string as \22, so a string ends at the next quote.
STRING = r'"[^"]*"'
NAME = rf"(?:{STRING}|[-\w$.]+)"
GLOBAL_OR_STRING = re.compile(rf"@({NAME})|{STRING}")
SECTION_OR_COMDAT = re.compile(rf" section ({STRING})|(,? comdat)(?![-\w$.])(?:\(\$({NAME})\))?|{STRING}")

_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_PLAIN = re.compile(r"[-a-zA-Z$._][-\w$.]*", re.ASCII)
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
_PUNCTUATION = re.compile(rf"{STRING}|[\[\](){{}}<>,]")
_TYPE_WORD = re.compile(rf"%{NAME}|\w+(?: addrspace(?=\())?")


def unescape(quoted: str) -> bytes:
    """The bytes of a string literal, given with its quotes."""
    raw = quoted[1:-1].encode()
    if b"\\" not in raw:
        return raw
    # A fat binary in host IR is megabytes of escapes, so they go through a codec, not a callback.
    if len(raw) > 4096:
        pieces = (piece.replace(b"\\", b"\\x") for piece in raw.split(b"\\\\"))
        return b"\\\\".join(pieces).decode("unicode_escape").encode("latin-1")
    return _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), raw)


def escape_stray_bytes(text: str) -> str:
    """For bytes that are not UTF-8. An escape means the same byte in a string, and nothing in a comment."""
    return text if text.isascii() else _STRAY_BYTE.sub(lambda match: f"\\{ord(match[0]) - 0xDC00:02X}", text)


def parse_name(token: str) -> str:
    """The model's name for what follows `@` or `$`."""
    if token[0] == '"':
        return decode(unescape(token))
    return "@" + token if token.isdigit() else token


def quote(name: str) -> str:
    if _PLAIN.fullmatch(name):
        return name
    return '"' + _NEEDS_ESCAPE.sub(lambda m: b"\\%02X" % m[0][0], encode(name)).decode() + '"'


def _delimiters(text: str, start: int) -> Iterator[tuple[str, int, int]]:
    """Each bracket and comma outside strings, its position, and the depth after it."""
    depth = 0
    for match in _PUNCTUATION.finditer(text, start):
        token = match[0]
        if token[0] != '"':
            depth += (token in "([{<") - (token in ")]}>")
            yield token, match.start(), depth


def end_of_group(text: str, start: int) -> int:
    """The position after the bracket that closes the one at `start`."""
    return next((at + 1 for _, at, depth in _delimiters(text, start) if depth == 0), len(text))


def end_of_operand(text: str, start: int) -> int:
    """The position of the comma or bracket that ends the operand at `start`."""
    ends = (at for token, at, depth in _delimiters(text, start) if depth < 0 or (token, depth) == (",", 0))
    return next(ends, len(text))


def end_of_type(text: str, start: int) -> int:
    word = _TYPE_WORD.match(text, start)
    if word and not text.startswith("(", word.end()):
        return word.end()
    return end_of_group(text, word.end() if word else start)


def operands(text: str, start: int) -> list[str]:
    """The comma-separated items of the bracket at `start`."""
    items = []
    begin = start + 1
    for token, at, depth in _delimiters(text, start):
        if depth == 0 or (token, depth) == (",", 1):
            items.append(text[begin:at].strip())
            begin = at + 1
        if depth == 0:
            break
    return [item for item in items if item]


def globals_in(text: str) -> list[str]:
    return [parse_name(token) for token in GLOBAL_OR_STRING.findall(text) if token]


def initializer_span(text: str) -> slice:
    """Where the initializer is in a variable's `Code.text`."""
    keyword = re.search(r"(?:global|constant) ", text)
    start = end_of_type(text, keyword.end()) + 1 if keyword else len(text)
    return slice(start, end_of_operand(text, start))


def initializer(text: str) -> str:
    return text[initializer_span(text)]
