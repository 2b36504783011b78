"""`compare`: several policies over one parse."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...base.fork_lock import turn
from ...base.textio import PathLike
from ...errors import UsageError
from ...inputs.shares import Share
from ...options import Options
from ...policy.policies import DRIVER, Policy
from ...policy.registry import get_policy
from ...programs.images import DeviceImage
from ...results import Report
from ...rules.inspection import Inspection
from ..analysis import Analysis
from ..command import DEFAULTS, INPUTS, Argument, Command, policy_names
from ..report_builder import ReportBuilder
from .one_link import compare_link
from .totals import shifts_of, totals_of


@turn()
def compare(
    inputs: Sequence[PathLike],
    options: Options = DEFAULTS,
    *,
    policies: Sequence[str | Policy] = (),
    summary: bool = False,
    with_bytes: bool = True,
    each: bool = False,
) -> Report:
    """Policies side by side; by default all the built-in ones that fit the target.

    With `summary`, the symbols on which they differ are left out. Without `with_bytes`, nothing is compiled.
    With `each`, every input file is a program of its own.
    """
    if not isinstance(policies, list | tuple):
        raise UsageError("policies takes a list of names or Policy values")
    chosen = [policy if policy == DRIVER else get_policy(policy) for policy in policies]
    analysis = Analysis(ReportBuilder(COMMAND, options), Share(inputs, options, is_corpus=each))
    compared = analysis.each(analysis.only_links(), partial(compare_link, analysis, chosen, with_bytes))
    _record(analysis, {image: inspections for image, (_, inspections) in compared.items()}, each=each)
    tables = [table._replace(origin=str(image.inputs[0])) if each else table for image, (table, _) in compared.items()]
    totals = totals_of(tables)
    report = analysis.report.build(
        comparisons=tuple(table._replace(differences=()) if summary else table for table in tables),
        totals=totals,
        shifts=() if summary or not each else tuple(shifts_of(tables)),
        is_corpus=each,
    )
    is_worse = options.strict and any(total.newly_lost for total in totals)
    return replace(report, has_unmet_demand=report.has_unmet_demand or is_worse)


def _record(analysis: Analysis, compared: Mapping[DeviceImage, Sequence[Inspection]], *, each: bool) -> None:
    for image, inspections in compared.items():
        for inspection in inspections:
            analysis.list_images({image: inspection._replace(symbols=None) if each else inspection})
            analysis.report.faults += inspection.faults
            analysis.report.add(inspection.notes)
    needs = {image: Inspection(inspections[0].needs) for image, inspections in compared.items()}
    # A corpus has files in which the host needs nothing, and they still count for the sizes.
    is_optional = each and (not analysis.options.strict or any(inspection.needs for inspection in needs.values()))
    analysis.account_for(needs, "optional" if is_optional else "required")
    analysis.require_gpus()


def _run(given: Namespace, options: Options) -> Report:
    policies, with_bytes = policy_names(given.policies), not given.no_bytes
    return compare(
        given.inputs, options, policies=policies, summary=given.summary, with_bytes=with_bytes, each=given.each
    )


COMMAND = Command(
    "compare", _run,
    ("grid.o", "grid.o --policy amdgpu-lto,entry-points", "corpus/ --each --policy amdgpu-lto,amdgpu-lto+rpc-client"),
    (
        INPUTS,
        Argument("--policy", dest="policies", action="append", help="as A,B; default: all that fit the target"),
        Argument("--each", action="store_true", help="take every file for a program of its own, and show the totals"),
        Argument("--strict", action="store_true", help="exit 1 if a later policy loses a need that the first keeps"),
        Argument("--summary", action="store_true", help="only the table, without the symbols on which they differ"),
        Argument("--no-bytes", action="store_true", help="do not compile each policy's result, which takes longest"),
    ),
    formats=("text", "json", "markdown", "html"), view="comparisons",
)  # fmt: skip
