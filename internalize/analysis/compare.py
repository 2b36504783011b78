"""`compare`: several policies over one parse."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..policy import policies
from ..results import Comparison, Difference, PolicyScore, Report
from .check import require_needs, summarize
from .links import Link
from .project import Project
from .simulator import Simulation
from .subjects import Subject
from .verdicts import LinkJudge, Verdict


def fitting_policies(link: Link) -> list[str]:
    return [name for name, policy in policies.BUILT_IN.items() if policy.fits(link.triple)]


def compare(project: Project, names: Sequence[str] = ()) -> Report:
    project.keep_only_links("compare")
    results = list(project.each(partial(_compare, project, names)))
    verdicts = [verdict for _, found in results for verdict in found]
    require_needs(project, [verdict.image for verdict in verdicts])
    return replace(summarize(project, "compare", verdicts), comparisons=tuple(table for table, _ in results))


def _compare(project: Project, names: Sequence[str], subject: Subject) -> tuple[Comparison, list[Verdict]]:
    link = subject.link
    judge = LinkJudge(project, subject, list(dict.fromkeys(names)) or fitting_policies(link))
    scores, verdicts = [], []
    for build in judge.builds:
        simulation = judge.simulator.run(build)
        verdict = judge.judge(simulation, symbols=True)
        scores.append(_score(simulation, verdict))
        findings = tuple(finding._replace(policy=build.policy.name) for finding in verdict.findings)
        verdicts.append(verdict._replace(findings=findings))
    needed = {need.symbol for verdict in verdicts for need in verdict.image.needs or ()}
    rows = {
        score.policy: {row.name: row for row in v.image.symbols or ()}
        for score, v in zip(scores, verdicts, strict=True)
    }
    differences = []
    for name in sorted({name for table in rows.values() for name in table}):
        outcomes = {policy: table[name] for policy, table in rows.items() if name in table}
        if len(outcomes) < len(rows) or len({(row.fate, row.exported) for row in outcomes.values()}) > 1:
            differences.append(Difference(name, name in needed, outcomes))
    differences.sort(key=lambda difference: not difference.needed)
    safe = [score for score in scores if needed and not score.lost and not score.other_errors]
    tightest = min(safe, key=lambda score: (score.exported, score.instructions)).policy if safe else None
    return Comparison(link.name, link.arch or link.triple, tuple(scores), tuple(differences), tightest), verdicts


def _score(simulation: Simulation, verdict: Verdict) -> PolicyScore:
    rows = verdict.image.symbols or ()
    fates = Counter(row.fate for row in rows)
    lost = tuple(need.symbol for need in verdict.image.needs or () if not need.resolvable)
    errors = {finding.symbol for finding in verdict.findings if finding.severity == "error"}
    return PolicyScore(
        simulation.build.policy.name,
        lost,
        tuple(sorted(errors.difference(lost))),
        sum(row.exported for row in rows),
        fates["internalized"],
        fates["removed"],
        sum(symbol.instructions for symbol in simulation.result.symbols.values() if symbol.defined_for_linker),
    )
