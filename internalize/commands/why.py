"""`why`: the story of each symbol that matches a name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..base.fork_lock import turn
from ..base.textio import PathLike
from ..base.typed_names import Names
from ..model import Symbol
from ..options import Options
from ..programs.images import CompiledImage, SimulatedImage
from ..results import Report, Story
from ..rules.judge import ImageResult, judge_finished
from ..rules.link_judge import LinkJudge
from ..rules.unresolved.nearest import NameIndex
from ..simulation.simulator import Simulation
from ..simulation.uses import Uses, as_users
from .command import DEFAULTS, INPUTS, Argument, Command
from .record import in_order
from .run import Run


@turn()
def why(symbol: str, inputs: Sequence[PathLike], options: Options = DEFAULTS) -> Report:
    """The story of each symbol that matches a raw name, a demangled name or a glob."""
    run = Run(COMMAND, inputs, options)
    run.restrict(run.build.with_sources_judged())
    told = [
        *run.each_link(run.build.links, partial(_of_link, run, symbol)),
        *run.each(run.build.finished, partial(_of_finished, run, symbol)),
    ]
    stories = tuple(story for _, found in told for story in found)
    run.add(note for result, _ in told for note in result.notes)
    if not stories and told:
        near = NameIndex(row.name for result, _ in told for row in result.image.symbols or ()).nearest(symbol)
        run.notes.append(f"no symbol or need matches '{symbol}'" + (f"; the nearest is {near.name}" if near else ""))
    images = [replace(result.image, needs=None, symbols=None) for result, _ in told]
    findings = (*(story.finding for story in stories if story.finding), *run.build_findings(gate=False))
    return run.conclude(images, in_order(findings), needs="unused", stories=stories)


def _of_finished(run: Run, wanted: str, image: CompiledImage) -> tuple[ImageResult, list[Story]]:
    result = judge_finished(image, run.build, run.options, symbols=True)
    return result, list(_outlines(result, wanted))


def _of_link(run: Run, wanted: str, image: SimulatedImage) -> tuple[ImageResult, list[Story]]:
    judge = LinkJudge(image, run.pipelines, depth="bodies")
    simulation = judge.simulator.run(judge.pipelines[0])
    result = judge.judge(simulation, symbols=True)
    stories = list(_outlines(result, wanted))
    return result, list(_with_references(stories, simulation)) if stories else []


def _outlines(result: ImageResult, wanted: str) -> Iterator[Story]:
    image = result.image
    rows = {row.name: row for row in image.symbols or ()}
    needs = {need.symbol: need for need in image.needs or ()}
    findings = {finding.symbol: finding for finding in reversed(result.findings)}
    for name in sorted(Names(rows.keys() | needs.keys()).matching(wanted, bare=True)):
        definition = f"{rows[name].kind} in finished code" if name in rows and image.policy is None else ""
        yield Story(
            name,
            image.origin,
            image.target,
            image.policy,
            definition,
            rows.get(name),
            needs.get(name),
            findings.get(name),
        )


def _with_references(stories: list[Story], simulation: Simulation) -> Iterator[Story]:
    from ..simulation.graph import ReferenceGraph

    graph, uses = ReferenceGraph(simulation.result), Uses(simulation)
    for story in stories:
        name = story.symbol
        copies = simulation.copies.get(name, [])
        chain = graph.chain(name)
        root = simulation.last(chain[0], "preserved") if chain else None
        symbols = simulation.result.symbols
        kept = tuple(other for other in graph.keeps_alive(name) if symbols[other].defined)
        yield story._replace(
            instructions=sum(symbols[n].instructions for n in (name, *kept)) if name in symbols else None,
            definition="; ".join(dict.fromkeys(map(_describe, [s for s in copies if s.defined] or copies))),
            users=as_users(uses.of(name)),
            refs=tuple(dict.fromkeys(ref for symbol in copies for ref in symbol.refs)),
            decisions=tuple(dict.fromkeys(simulation.history.get(name, ()))),
            chain=tuple(chain),
            root_reason=root.reason if root else "it is an external definition" if chain else "",
            keeps_alive=kept,
        )


def _describe(symbol: Symbol) -> str:
    words = (
        symbol.linkage,
        symbol.visibility if symbol.visibility != "default" else "",
        symbol.dll_storage,
        symbol.unnamed_addr,
        "externally_initialized" if symbol.externally_initialized else "",
        symbol.calling_convention,
        "constant" if symbol.constant else symbol.kind,
        "" if symbol.defined else "declaration",
        f"in comdat {symbol.comdat}" if symbol.comdat else "",
        f"from {symbol.unit}",
    )
    return " ".join(filter(None, words))


COMMAND = Command(
    "why", lambda given, options: why(given.symbol, given.inputs, options),
    ("grid_points grid.o", "'ns::*' grid.o --format dot | dot -Tsvg > why.svg"),
    (Argument("symbol", metavar="SYMBOL", help="a raw name, a demangled name or a glob"), INPUTS), "SYMBOL INPUT...",
    formats=("text", "json", "dot"), view="stories",
)  # fmt: skip
