"""Graphviz: each symbol of `why` with its users, its chain from a root, and what it refers to."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ..base.names import demangle, printable
from ..results import Report, Story, UseState


def _quoted(text: str) -> str:
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def render(report: Report) -> str:
    lines = ["digraph internalize {", "  rankdir=LR;", '  node [shape=box, fontname="monospace"];']
    for number, story in enumerate(report.stories):
        lines += (f"  subgraph cluster_{number} {{", *(f"    {line};" for line in _story(story, number)), "  }")
    return "\n".join((*lines, "}\n"))


def _story(story: Story, number: int) -> Iterator[str]:
    names = dict.fromkeys((story.symbol, *story.chain, *(user.name for user in story.users), *story.refs))
    nodes = {name: f"n{number}_{index}" for index, name in enumerate(names)}
    focus = nodes[story.symbol]
    alone = set(story.keeps_alive)
    fate = story.outcome.fate if story.outcome else "missing"
    yield f"label={_quoted(', '.join(filter(None, (story.arch, story.policy, fate))))}"
    for name, node in nodes.items():
        lost = story.need and not story.need.resolvable
        fill = ("mistyrose" if lost else "palegreen") if node == focus else "lightyellow" if name in alone else "white"
        yield f"{node} [label={_quoted(demangle(name))}, style=filled, fillcolor={fill}]"
    if story.need:
        yield f"host{number} [label=host, shape=ellipse]"
        yield f'host{number} -> {focus} [label="looks up", color={"darkgreen" if story.need.resolvable else "red"}]'
    chain = list(itertools.pairwise(story.chain))
    yield from (f"{nodes[user]} -> {nodes[used]} [style=bold]" for user, used in chain)
    for user in story.users:
        if (user.name, story.symbol) not in chain[-1:]:
            style = "solid" if user.note == UseState.LIVE else "dashed"
            yield f"{nodes[user.name]} -> {focus} [label={_quoted(user.note)}, style={style}]"
    yield from (f"{focus} -> {nodes[name]}" for name in story.refs)
