"""An SVG of a lost symbol, between its users on the device and the host that looks it up."""

from __future__ import annotations

from ..base.names import demangle
from ..results import Finding
from .markup import Markup, tag

_USERS_DRAWN = 6
_ROW = 46
_BOX_CHARACTERS = 32


def _box(x: int, y: int, name: str, note: str, style: str) -> Markup:
    label = name if len(name) <= _BOX_CHARACTERS else name[: _BOX_CHARACTERS - 1] + "…"
    return tag(
        "g",
        tag("title", name),
        tag("rect", x=x, y=y, width=250, height=38, rx=5),
        tag("text", label, x=x + 8, y=y + 16),
        tag("text", note, x=x + 8, y=y + 31, class_="note"),
        class_=style,
    )


def picture(finding: Finding) -> Markup:
    users = [(demangle(user.name), user.note) for user in finding.users[:_USERS_DRAWN]]
    if len(finding.users) > _USERS_DRAWN:
        users.append((f"{len(finding.users) - _USERS_DRAWN:,} more users", ""))
    height = _ROW * max(len(users), 1)
    top = (height - _ROW) // 2 + 2
    shapes = [] if users else [_box(1, 2, "no user", "no device code refers to it", "none")]
    for row, (name, note) in enumerate(users):
        shapes.append(_box(1, row * _ROW + 2, name, note, "user"))
        shapes.append(tag("path", d=f"M251 {row * _ROW + 21}L288 {top + 19}H300l-8 -4m8 4l-8 4"))
    return tag(
        "svg",
        *shapes,
        _box(301, top, demangle(finding.symbol), finding.rule, "lost"),
        tag("path", d=f"M600 {top + 19}H552l8 -4m-8 4l8 4", class_="lookup"),
        tag("text", "host look-up", x=606, y=top + 23),
        role="img",
        aria_label="Users of the symbol",
        width=720,
        height=height,
    )
