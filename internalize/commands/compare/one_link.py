"""Scores each policy on one link."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Literal, TypeVar

from ...base.worker import Task, run_all
from ...errors import InputError
from ...ir.optimizer import loaded_size, optimized
from ...model import Module
from ...options import Options
from ...policy.policies import Policy, fitting
from ...programs.images import SimulatedImage
from ...results import Comparison, Difference, PolicyScore
from ...rules.inspection import Inspection
from ...rules.link_inspection import LinkInspector
from ...simulation.simulator import SimulatedLink
from ..analysis import Analysis

T = TypeVar("T")
U = TypeVar("U")
_MOST_INSTRUCTIONS = 100_000  # Beyond this, compiling every policy would take minutes.


def compare_link(
    analysis: Analysis, policies: Sequence[str | Policy], with_bytes: bool, image: SimulatedImage
) -> tuple[Comparison, list[Inspection]]:
    link, planner = image.link, analysis.pipelines
    asked = (planner.pipeline(link, policy) for policy in policies or fitting(link.triple))
    pipelines = list({pipeline.policy.name: pipeline for pipeline in asked}.values())
    inspector = LinkInspector(image, planner, pipelines)
    simulations = list(map(inspector.simulator.run, pipelines))
    inspections = [inspector.of_simulation(simulation, symbols=True) for simulation in simulations]
    scores, unit = list(map(_score, simulations, inspections)), None
    if with_bytes:
        unit, scores = _with_sizes(scores, [simulation.result for simulation in simulations], image, analysis.options)
    safe = [score for score in scores if inspector.needs and not score.lost and not score.other_errors]
    tightest = min(safe, key=lambda s: (s.bytes or 0, s.exported, s.instructions)).policy if safe else None
    differences = _differences({score.policy: found for score, found in zip(scores, inspections, strict=True)})
    shared = tuple(name for name in scores[0].other_errors if all(name in score.other_errors for score in scores))
    return Comparison(
        link.name, link.arch or link.triple, tuple(scores), differences, tightest, unit, shared
    ), inspections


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


def _with_sizes(
    scores: list[PolicyScore], modules: Sequence[Module], image: SimulatedImage, options: Options
) -> tuple[Literal["machine code", "bitcode"] | None, list[PolicyScore]]:
    """All in one unit, or none."""

    def each(work: Callable[[T, str], U], items: Iterable[T]) -> list[U]:
        """Empty if any fails."""
        tasks = [Task(image.origin, partial(work, item, image.arch)) for item in items]
        results = [r for r in run_all(tasks, options.limits, options.jobs) if not isinstance(r, InputError)]
        return results if len(results) == len(tasks) else []

    is_small = all(sum(s.instructions for s in module.symbols.values()) <= _MOST_INSTRUCTIONS for module in modules)
    if not (bitcode := each(optimized, modules if is_small else ())):
        return None, scores
    distinct = list(dict.fromkeys(bitcode))  # Many policies come to the same code.
    if not (sizes := each(loaded_size, distinct)):
        # NVPTX and SPIR-V have no machine code, and a back end may refuse a broken link.
        return "bitcode", [score._replace(bytes=len(code)) for score, code in zip(scores, bitcode, strict=True)]
    pairs = zip(scores, (sizes[distinct.index(code)] for code in bitcode), strict=True)
    return "machine code", [
        s._replace(bytes=code + data, code_bytes=code, data_bytes=data) for s, (code, data) in pairs
    ]


def _score(simulation: SimulatedLink, inspection: Inspection) -> PolicyScore:
    rows = inspection.symbols or ()
    fates = Counter(row.fate for row in rows)
    lost = tuple(sorted(inspection.lost))
    errors = {fault.symbol for fault in inspection.faults if fault.is_error and not fault.is_lookup}
    return PolicyScore(
        simulation.pipeline.policy.name,
        lost,
        tuple(sorted(errors)),
        sum(row.exported for row in rows),
        fates["internalized"],
        fates["removed"],
        sum(symbol.instructions for symbol in simulation.result.symbols.values() if symbol.defined_for_linker),
    )
