"""`compare`: several policies over one parse."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Literal, TypeVar

from ..base.fork_lock import turn
from ..base.textio import PathLike
from ..base.worker import Task, run_all
from ..errors import InputError
from ..ir.optimizer import loaded_size, optimized
from ..model import Module
from ..options import Options
from ..policy.policies import fitting
from ..programs.images import SimulatedImage
from ..results import Comparison, Difference, PolicyScore, Report
from ..rules.inspection import Inspection
from ..rules.link_inspection import LinkInspector
from ..simulation.simulator import Simulation
from .analysis import Analysis
from .command import DEFAULTS, INPUTS, Argument, Command

T = TypeVar("T")
U = TypeVar("U")
_MOST_INSTRUCTIONS = 100_000  # Beyond this, compiling every policy would take minutes.


@turn()
def compare(
    inputs: Sequence[PathLike],
    options: Options = DEFAULTS,
    *,
    policies: Sequence[str] = (),
    summary: bool = False,
    with_bytes: bool = True,
) -> Report:
    """Policies side by side; by default all the built-in ones that fit the target.

    With `summary`, the symbols on which they differ are left out. Without `with_bytes`, nothing is compiled.
    """
    analysis = Analysis.of(COMMAND, inputs, options)
    compared = analysis.each(analysis.only_links(), partial(_compare, analysis, policies, with_bytes))
    for image, (_, inspections) in compared.items():
        for inspection in inspections:
            analysis.list_images({image: inspection})
            analysis.report.faults += inspection.faults
            analysis.report.add(inspection.notes)
    analysis.account_for({image: Inspection(found[0].needs) for image, (_, found) in compared.items()}, "required")
    analysis.require_gpus()
    tables = tuple(table._replace(differences=()) if summary else table for table, _ in compared.values())
    return analysis.report.build(comparisons=tables)


def _run(given: Namespace, options: Options) -> Report:
    names = [name for text in given.policies or () for name in text.split(",") if name]
    return compare(given.inputs, options, policies=names, summary=given.summary, with_bytes=not given.no_bytes)


def _compare(
    analysis: Analysis, names: Sequence[str], with_bytes: bool, image: SimulatedImage
) -> tuple[Comparison, list[Inspection]]:
    link, planner = image.link, analysis.pipelines
    pipelines = [planner.pipeline(link, name) for name in dict.fromkeys(names) or fitting(link.triple)]
    inspector = LinkInspector(image, planner, pipelines)
    simulations = list(map(inspector.simulator.run, pipelines))
    inspections = [inspector.of_simulation(simulation, symbols=True) for simulation in simulations]
    modules = [simulation.result for simulation in simulations]
    kind, sizes = _sizes(modules, image, analysis.options) if with_bytes else (None, [None] * len(modules))
    scores = tuple(
        _score(s, i)._replace(bytes=size) for s, i, size in zip(simulations, inspections, sizes, strict=True)
    )
    safe = [score for score in scores if inspector.needs and not score.lost and not score.other_errors]
    tightest = min(safe, key=lambda s: (s.bytes or 0, s.exported, s.instructions)).policy if safe else None
    differences = _differences({score.policy: found for score, found in zip(scores, inspections, strict=True)})
    return Comparison(link.name, link.arch or link.triple, scores, differences, tightest, kind), inspections


def _differences(inspections: Mapping[str, Inspection]) -> tuple[Difference, ...]:
    """The symbols on which the policies differ, with the host's first."""
    needed = {need.symbol for inspection in inspections.values() for need in inspection.needs}
    rows = {policy: {row.name: row for row in found.symbols or ()} for policy, found in inspections.items()}
    differences = []
    for name in sorted({name for table in rows.values() for name in table}, key=lambda n: (n not in needed, n)):
        outcomes = {policy: table[name] for policy, table in rows.items() if name in table}
        if len(outcomes) < len(rows) or len({(row.fate, row.exported) for row in outcomes.values()}) > 1:
            differences.append(Difference(name, name in needed, outcomes))
    return tuple(differences)


def _sizes(
    modules: Sequence[Module], image: SimulatedImage, options: Options
) -> tuple[Literal["machine code", "bitcode"] | None, Sequence[int | None]]:
    """All in one unit, or none."""

    def each(work: Callable[[T, str], U], items: Iterable[T]) -> list[U]:
        """Empty if any fails."""
        tasks = [Task(image.origin, partial(work, item, image.arch)) for item in items]
        results = [r for r in run_all(tasks, options.limits, options.jobs) if not isinstance(r, InputError)]
        return results if len(results) == len(tasks) else []

    is_small = all(sum(s.instructions for s in module.symbols.values()) <= _MOST_INSTRUCTIONS for module in modules)
    if not (bitcode := each(optimized, modules if is_small else ())):
        return None, [None] * len(modules)
    distinct = list(dict.fromkeys(bitcode))  # Many policies come to the same code.
    if sizes := each(loaded_size, distinct):
        return "machine code", [sizes[distinct.index(code)] for code in bitcode]
    # NVPTX and SPIR-V have no machine code, and a back end may refuse a broken link.
    return "bitcode", list(map(len, bitcode))


def _score(simulation: Simulation, inspection: Inspection) -> PolicyScore:
    rows = inspection.symbols or ()
    fates = Counter(row.fate for row in rows)
    lost = tuple(sorted(inspection.lost))
    errors = {fault.symbol for fault in inspection.faults if fault.is_error}
    return PolicyScore(
        simulation.pipeline.policy.name,
        lost,
        tuple(sorted(errors.difference(lost))),
        sum(row.exported for row in rows),
        fates["internalized"],
        fates["removed"],
        sum(symbol.instructions for symbol in simulation.result.symbols.values() if symbol.defined_for_linker),
    )


COMMAND = Command(
    "compare", _run, ("grid.o", "grid.o --policy amdgpu-lto --policy entry-points"),
    (
        INPUTS,
        Argument("--policy", dest="policies", action="append", help="repeat it; default: all that fit the target"),
        Argument("--summary", action="store_true", help="only the table, without the symbols on which they differ"),
        Argument("--no-bytes", action="store_true", help="do not compile each policy's result, which takes longest"),
    ),
    formats=("text", "json", "markdown", "html"), view="comparisons",
)  # fmt: skip
