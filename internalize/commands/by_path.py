"""Checks some paths with options of their own, and makes one report of all the runs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..inputs.machines import deployment_of
from ..inputs.patterns import ELSEWHERE, unused_note
from ..options import Options
from ..results import Problem, Report
from .command import Command, Override
from .record import in_order, with_accepted
from .run import Run

_JOINED = ("images", "findings", "problems", "inputs", "exempted", "accepted", "stale", "gpus", "files")


def _is_in(path: str, folder: str) -> bool:
    return os.path.join(os.path.realpath(path), "").startswith(os.path.join(os.path.realpath(folder), ""))


def check_by_path(
    command: Command, inputs: Sequence[str], options: Options, overrides: Sequence[Override], *, with_symbols: bool
) -> Report:
    """Of two overrides for one file, the one with the longer path wins, and then the later one."""
    owners = {os.path.realpath(path): (path, override) for override in overrides for path in override.paths}
    groups: dict[Override | None, list[str]] = {None: [], **{override: [] for override in overrides}}
    for path in inputs:
        around = [real for real in owners if _is_in(path, real)]
        groups[owners[max(around, key=len)][1] if around else None].append(path)
    for real, (path, override) in owners.items():
        if any(_is_in(real, top) and not _is_in(top, real) for top in inputs):
            groups[override].append(path)
    reports, untrue = [], set[str]()
    for own, paths in groups.items():
        if paths or (own is None and options.link_command):
            chosen = replace(own.options if own else replace(options, ignore=()), baseline=None, write_baseline=None)
            others = {r for r, (_, o) in owners.items() if o is not own and any(_is_in(r, top) for top in paths)}
            reports.append(Run(command, paths, chosen, elsewhere=others).check(with_symbols=with_symbols))
            # A pattern is unused only if no run has a use for it.
            untrue |= set(map(unused_note, chosen.exclude)).difference(reports[-1].notes)
    notes = [note for report in reports for note in report.notes if note not in untrue]
    notes += (f"the override for {own.name} matches none of the inputs" for own in overrides if not groups[own])
    report = _joined(reports, notes)
    if not groups[None] and (options.need or options.need_file) and not options.link_command:
        report = replace(
            report, problems=(*report.problems, Problem("", "no input is left for --need; put it in an override"))
        )
    return with_accepted(report, deployment_of(options), inputs)


def _joined(reports: Sequence[Report], notes: Sequence[str]) -> Report:
    fields: dict[str, Any] = {key: tuple(x for report in reports for x in getattr(report, key)) for key in _JOINED}
    fields["inputs"] = tuple(item for item in fields["inputs"] if item.reason != ELSEWHERE)
    fields["findings"] = tuple(in_order(fields["findings"]))
    return replace(reports[0], notes=tuple(dict.fromkeys(notes)), **fields)
