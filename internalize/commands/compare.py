"""`compare`: several policies over one parse."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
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
from ..rules.judge import ImageResult
from ..rules.link_judge import LinkJudge
from ..simulation.simulator import Simulation
from .command import DEFAULTS, INPUTS, Argument, Command
from .run import Run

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
    run = Run(COMMAND, inputs, options)
    compared = run.each_link(run.only_links(), partial(_compare, run, policies, with_bytes))
    results = [result for _, found in compared for result in found]
    tables = tuple(table._replace(differences=()) if summary else table for table, _ in compared)
    return run.conclude([result.image for result in results], run.findings(results), comparisons=tables)


def _run(given: Namespace, options: Options) -> Report:
    names = [name for text in given.policies or () for name in text.split(",") if name]
    return compare(given.inputs, options, policies=names, summary=given.summary, with_bytes=not given.no_bytes)


def _compare(
    run: Run, names: Sequence[str], with_bytes: bool, image: SimulatedImage
) -> tuple[Comparison, list[ImageResult]]:
    link = image.link
    judge = LinkJudge(image, run.pipelines, list(dict.fromkeys(names)) or fitting(link.triple))
    scores, results, modules = [], [], []
    for pipeline in judge.pipelines:
        simulation = judge.simulator.run(pipeline)
        result = judge.judge(simulation, symbols=True)
        modules.append(simulation.result)
        scores.append(_score(simulation, result))
        findings = tuple(finding._replace(policy=pipeline.policy.name) for finding in result.findings)
        results.append(result._replace(findings=findings))
    kind, sizes = _sizes(modules, image, run.options) if with_bytes else (None, [None] * len(modules))
    scores = [score._replace(bytes=size) for score, size in zip(scores, sizes, strict=True)]
    needed = {need.symbol for result in results for need in result.image.needs or ()}
    rows = {
        score.policy: {row.name: row for row in v.image.symbols or ()} for score, v in zip(scores, results, strict=True)
    }
    differences = []
    for name in sorted({name for table in rows.values() for name in table}):
        outcomes = {policy: table[name] for policy, table in rows.items() if name in table}
        if len(outcomes) < len(rows) or len({(row.fate, row.exported) for row in outcomes.values()}) > 1:
            differences.append(Difference(name, name in needed, outcomes))
    differences.sort(key=lambda difference: not difference.needed)
    safe = [score for score in scores if needed and not score.lost and not score.other_errors]
    tightest = (
        min(safe, key=lambda score: (score.bytes or 0, score.exported, score.instructions)).policy if safe else None
    )
    return Comparison(link.name, link.arch or link.triple, tuple(scores), tuple(differences), tightest, kind), results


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


def _score(simulation: Simulation, result: ImageResult) -> PolicyScore:
    rows = result.image.symbols or ()
    fates = Counter(row.fate for row in rows)
    lost = tuple(need.symbol for need in result.image.needs or () if not need.resolvable)
    errors = {finding.symbol for finding in result.findings if finding.severity == "error"}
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
