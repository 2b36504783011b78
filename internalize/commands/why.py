"""`why`: the story of each symbol that matches a name."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from ..model import Symbol
from ..names import demangle
from ..policy.glob import GlobList
from ..program.images import FinishedImage, LinkedImage
from ..results import Report, Story
from ..rules.judge import ImageResult, LinkJudge, judge_finished
from ..rules.unresolved.nearest import NameIndex, base_name
from ..simulation.simulator import Simulation
from ..simulation.uses import Uses, as_users
from .record import in_order
from .run import Run


def matcher(wanted: str) -> Callable[[str], bool]:
    """Matches a raw name, a demangled one with or without its parameters, or a glob over either."""
    glob = GlobList([wanted])
    squeezed = wanted.replace(" ", "")

    def matches(name: str) -> bool:
        if wanted in (name, name + ".kd") or glob.match(name):
            return True
        pretty = demangle(name)
        return pretty != name and (
            squeezed in (pretty.replace(" ", ""), base_name(name).replace(" ", "")) or bool(glob.match(pretty))
        )

    return matches


def why(run: Run, wanted: str) -> Report:
    matches = matcher(wanted)
    run.restrict(run.program.with_sources_judged())
    told = [
        *run.each_link(run.program.links, partial(_of_link, run, matches)),
        *run.each_finished(run.program.finished, partial(_of_finished, run, matches)),
    ]
    stories = tuple(story for _, found in told for story in found)
    run.notes += (note for result, _ in told for note in result.notes)
    if not stories and told:
        near = NameIndex(row.name for result, _ in told for row in result.image.symbols or ()).nearest(wanted)
        run.notes.append(f"no symbol or need matches '{wanted}'" + (f"; the nearest is {near.name}" if near else ""))
    images = [replace(result.image, needs=None, symbols=None) for result, _ in told]
    findings = (*(story.finding for story in stories if story.finding), *run.program_findings(gate=False))
    return run.conclude(images, in_order(findings), needs="unused", stories=stories)


def _of_finished(run: Run, matches: Callable[[str], bool], image: FinishedImage) -> tuple[ImageResult, list[Story]]:
    result = judge_finished(image, run.program, run.options, symbols=True)
    return result, list(_outlines(result, matches))


def _of_link(run: Run, matches: Callable[[str], bool], image: LinkedImage) -> tuple[ImageResult, list[Story]]:
    judge = LinkJudge(image, run.pipelines, depth="bodies")
    simulation = judge.simulator.run(judge.pipelines[0])
    result = judge.judge(simulation, symbols=True)
    stories = list(_outlines(result, matches))
    return result, list(_with_references(stories, simulation)) if stories else []


def _outlines(result: ImageResult, matches: Callable[[str], bool]) -> Iterator[Story]:
    image = result.image
    rows = {row.name: row for row in image.symbols or ()}
    needs = {need.symbol: need for need in image.needs or ()}
    findings = {finding.symbol: finding for finding in reversed(result.findings)}
    for name in sorted(filter(matches, rows.keys() | needs.keys())):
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
        yield story._replace(
            definition="; ".join(dict.fromkeys(map(_describe, [s for s in copies if s.defined] or copies))),
            users=as_users(uses.of(name)),
            refs=tuple(dict.fromkeys(ref for symbol in copies for ref in symbol.refs)),
            decisions=tuple(dict.fromkeys(simulation.history.get(name, ()))),
            chain=tuple(chain),
            root_reason=root.reason if root else "it is an external definition" if chain else "",
            keeps_alive=tuple(n for n in graph.keeps_alive(name) if simulation.result.symbols[n].defined),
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
