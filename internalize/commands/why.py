"""`why`: the story of each symbol that matches a name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from ..base.fork_lock import turn
from ..base.textio import PathLike
from ..base.typed_names import Names
from ..model import Symbol
from ..options import Options
from ..programs.images import CompiledImage, DeviceImage, SimulatedImage
from ..results import Report, Story
from ..rules.inspection import Inspection, inspect_compiled
from ..rules.link_inspection import LinkInspector
from ..rules.unresolved.nearest import NameIndex
from ..simulation.simulator import SimulatedLink
from ..simulation.uses import Uses, as_users
from .analysis import Analysis
from .command import DEFAULTS, INPUTS, Argument, Command
from .rows import finding_of, need_rows

_Told = tuple[Inspection, list[Story]]


@turn()
def why(symbol: str, inputs: Sequence[PathLike], options: Options = DEFAULTS) -> Report:
    """The story of each symbol that matches a raw name, a demangled name or a glob."""
    analysis = Analysis.of(COMMAND, inputs, options)
    analysis.look_into_sources()
    told = analysis.each(analysis.build.links, partial(_of_link, analysis, symbol))
    told |= analysis.each(analysis.build.compiled, partial(_of_compiled, analysis, symbol))
    report, stories = analysis.report, tuple(story for _, found in told.values() for story in found)
    for inspection, found in told.values():
        names = {story.symbol for story in found}
        report.faults += (fault for fault in inspection.faults if fault.symbol in names)
        report.add(inspection.notes)
    if not stories and told:
        near = NameIndex(row.name for inspection, _ in told.values() for row in inspection.symbols or ()).nearest(
            symbol
        )
        report.notes.append(f"no symbol or need matches '{symbol}'" + (f"; the nearest is {near.name}" if near else ""))
    analysis.list_images({image: told[image][0]._replace(symbols=None) for image in told}, with_needs=False)
    analysis.require_gpus()
    return report.build(stories=stories)


def _of_compiled(analysis: Analysis, wanted: str, image: CompiledImage) -> _Told:
    inspection = inspect_compiled(image, analysis.build, analysis.options, symbols=True)
    return inspection, list(_outlines(image, inspection, wanted))


def _of_link(analysis: Analysis, wanted: str, image: SimulatedImage) -> _Told:
    inspector = LinkInspector(image, analysis.pipelines, depth="bodies")
    simulation = inspector.simulator.run(inspector.pipelines[0])
    inspection = inspector.of_simulation(simulation, symbols=True)
    stories = list(_outlines(image, inspection, wanted))
    return inspection, list(_with_references(stories, simulation)) if stories else []


def _outlines(image: DeviceImage, inspection: Inspection, wanted: str) -> Iterator[Story]:
    rows = {row.name: row for row in inspection.symbols or ()}
    needs = {need.symbol: need for need in need_rows(inspection)}
    faults = {fault.symbol: fault for fault in reversed(inspection.faults)}
    policy = inspection.simulated.policy if inspection.simulated else None
    for name in sorted(Names(rows.keys() | needs.keys()).matching(wanted, bare=True)):
        definition = f"{rows[name].kind} in compiled code" if name in rows and policy is None else ""
        finding = finding_of(faults[name]) if name in faults else None
        yield Story(name, image.origin, image.target, policy, definition, rows.get(name), needs.get(name), finding)


def _with_references(stories: list[Story], simulation: SimulatedLink) -> Iterator[Story]:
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
