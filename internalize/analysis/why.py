"""`why`: the story of each symbol that matches a name."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from ..model import Symbol
from ..names import demangle
from ..policy.glob import GlobList
from ..results import Report, Story
from .links import Link
from .nearest import NameIndex, base_name
from .project import Project
from .simulator import Simulation
from .subjects import Subject
from .uses import Uses
from .verdicts import LinkJudge, Verdict, judge_finished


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


def why(project: Project, wanted: str) -> Report:
    results = list(project.each(partial(_stories, project, matcher(wanted))))
    stories = [story for _, found in results for story in found]
    notes = [note for verdict, _ in results for note in verdict.notes]
    if not stories and results:
        near = NameIndex(row.name for verdict, _ in results for row in verdict.image.symbols or ()).nearest(wanted)
        notes.append(f"no symbol or need matches '{wanted}'" + (f"; the nearest is {near.name}" if near else ""))
    images = (replace(verdict.image, needs=None, symbols=None) for verdict, _ in results)
    findings = (*(story.finding for story in stories if story.finding), *project.missing_archs)
    return replace(project.report("why", images, findings, notes), stories=tuple(stories))


def _stories(project: Project, matches: Callable[[str], bool], subject: Subject) -> tuple[Verdict, list[Story]]:
    if not isinstance(subject.code, Link):
        verdict = judge_finished(project, subject, subject.code, symbols=True)
        return verdict, list(_outlines(verdict, matches))
    judge = LinkJudge(project, subject, depth="bodies")
    simulation = judge.simulator.run(judge.builds[0])
    verdict = judge.judge(simulation, symbols=True)
    stories = list(_outlines(verdict, matches))
    return verdict, list(_with_references(stories, simulation)) if stories else []


def _outlines(verdict: Verdict, matches: Callable[[str], bool]) -> Iterator[Story]:
    image = verdict.image
    rows = {row.name: row for row in image.symbols or ()}
    needs = {need.symbol: need for need in image.needs or ()}
    findings = {finding.symbol: finding for finding in reversed(verdict.findings)}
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
    from .graph import ReferenceGraph

    graph, uses = ReferenceGraph(simulation.result), Uses(simulation)
    for story in stories:
        name = story.symbol
        copies = simulation.copies.get(name, [])
        chain = graph.chain(name)
        root = simulation.last(chain[0], "preserved") if chain else None
        yield story._replace(
            definition="; ".join(dict.fromkeys(map(_describe, [s for s in copies if s.defined] or copies))),
            users=uses.of(name),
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
