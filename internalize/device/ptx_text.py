"""Cuts PTX down to its declarations. A library can hold hundreds of megabytes of it, nearly all function bodies."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Set

import stringzilla

from ..base.names import decode, encode
from ..base.textio import decode_text
from ..containers.reader import Bytes

_COMMENT, _STRING = re.compile(r"/(?:/[^\n]*|\*.*?(?:\*/|\Z))", re.S), re.compile(r'"[^"\n]*"')
_COMMENT_OR_STRING = re.compile(f"{_COMMENT.pattern}|{_STRING.pattern}", re.S)
_COMMENT_AFTER_QUOTE = re.compile(r'"[^"\n]*/[/*]')
_STRING_WITH_NO_BRACE = re.compile(rb'"[^"\r\n{}]*"')
_UNBALANCED = "truncated or damaged PTX: its braces do not match"


def code(data: Bytes) -> str:
    """The text without its comments and strings."""
    return _without_comments(decode_text(data.all().rstrip(b"\0"), data.origin))


def top_level(data: Bytes) -> str:
    """The `code`, with every body and initializer emptied."""
    if _every_brace_is_code(data):  # So it is in a fatbin, and then the bodies need not even be decoded.
        return _without_comments(decode_text(_emptied(data), data.origin))
    return decode(_emptied(Bytes(encode(code(data)), data.origin)))


def mentions(data: Bytes, names: Set[str]) -> Counter[str]:
    """How often the `code` has each name as a word. Searching for how they start is far quicker than reading it all."""
    text, initials = code(data), {re.escape(name[0]) for name in names}
    words = (word for initial in initials for word in re.findall(rf"{initial}(?<![\w$%].)[\w$%]*", text))
    return Counter(filter(names.__contains__, words))


def _every_brace_is_code(data: Bytes) -> bool:
    if data.find(b"/") >= 0 or data.find(b"\0") >= 0:
        return False
    at, text = data.find(b'"'), data.view()
    while at >= 0 and (string := _STRING_WITH_NO_BRACE.match(text, at)):
        at = stringzilla.find(text, b'"', string.end())
    return at < 0


def _without_comments(text: str) -> str:
    """And without strings. A pattern that starts with one fixed character is many times faster to search for."""
    if '"' not in text:
        return _COMMENT.sub(" ", text) if "/" in text else text
    if _COMMENT_AFTER_QUOTE.search(text):
        return _COMMENT_OR_STRING.sub(" ", text)
    return _STRING.sub(" ", _COMMENT.sub(" ", text))


def _emptied(data: Bytes) -> bytes:
    kept, text, find = [], data.view(), stringzilla.find
    start, opening, closing = 0, find(text, b"{"), find(text, b"}")
    while 0 <= opening < closing:
        kept.append(text[start : opening + 1])
        while 0 <= (opening := find(text, b"{", opening + 1)) < closing:  # Each inner brace takes one more to close.
            closing = find(text, b"}", closing + 1)
        if closing < 0:
            raise data.error(_UNBALANCED)
        start, closing = closing, find(text, b"}", closing + 1)
    if opening != closing:
        raise data.error(_UNBALANCED)
    kept.append(text[start:])
    return b"".join(kept)
