"""Tells textual IR from other text."""

from __future__ import annotations

import re

from ..reader import SNIFFED, Bytes

AS_PRINTED = b"; ModuleID = '"
_IR_LINE = r"""[ \t]*(?:target\s+(?:triple|datalayout)\s*=|source_filename\s*=|de(?:fine|clare)\s[^\n@]*@
    |[@$%!](?:"[^"\n]*"|[-\w$.]+)\s*=|attributes\s+\#|module\s+asm|;\ ModuleID)"""
_IR = re.compile("^" + _IR_LINE, re.M | re.X)
_IR_AT_ONCE = re.compile(r"(?:[ \t]*(?:;[^\n]*)?\n)*+" + _IR_LINE, re.X)


def starts_as_ir(data: Bytes) -> bool:
    """The first line that is not a comment is IR. Strict, for the files that a search finds."""
    head = data.text_head()
    # An assignment to source_filename could be Python's or a Makefile's.
    return bool(_IR_AT_ONCE.match(head) and _IR.search(head.replace("source_filename", "")))


def require_ir(data: Bytes) -> None:
    """For data that no format recognised. If any line looks like IR, LLVM's parser can best say what is wrong."""
    head = data.text_head()
    if head.startswith("#!") or data.origin.path.endswith((".py", ".sh")):
        raise data.error(
            "it is a script, with no device code. `internalize run -- COMMAND` finds the code that it loads"
        )
    if _IR.search(head) or (data.size > SNIFFED and head.lstrip().startswith(";")):
        return
    if all(line.lstrip()[:1] in ("", ";") for line in head.split("\n")):
        raise data.error("it is empty but for blank lines and comments")
    raise data.error("not LLVM IR, bitcode, ELF, PTX, an archive, a package or an offload container")
