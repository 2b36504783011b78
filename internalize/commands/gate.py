"""What `check` and `runs-on` share: every program, with its own options, on each of its machines."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

from ..base.names import plural
from ..base.textio import PathLike
from ..gpus.machine import Machine
from ..inputs.files import as_meant
from ..inputs.machines import deployment_of
from ..inputs.outcomes import Unchecked
from ..inputs.shares import Division, Override
from ..options import Options
from ..resolution.table import Resolution
from ..results import Report, Support
from ..rules.faults import Fault
from .acceptance import by_ignore
from .advice import Adviser
from .analysis import Analysis
from .command import Command
from .report_builder import ReportBuilder
from .rows import oldest_release, support_rows


def gate(
    command: Command,
    query: Callable[[Resolution], Iterable[Fault]],
    paths: Sequence[PathLike],
    options: Options,
    overrides: Sequence[Override] = (),
    *,
    with_symbols: bool = False,
) -> Report:
    """`query` picks the faults that the command reports."""
    report, deployment = ReportBuilder(command, options), deployment_of(options)
    paths = as_meant(paths, report.notes)
    division, gpus = Division(paths, options, overrides), list[Support]()
    for share in division.shares:
        analysis = Analysis(report, share, None if share.override else deployment)
        inspections = analysis.with_contradicting_links(analysis.inspect(symbols=lambda _: with_symbols))
        resolutions = analysis.resolve(analysis.programs(inspections))
        analysis.list_images(inspections)
        analysis.list_omitted_images()
        report.add(_notes(analysis, resolutions))
        faults = [fault for resolution in resolutions for fault in query(resolution)]
        faults = list(map(Adviser(analysis, resolutions), faults))
        ignored = share.options.ignore if share.override else ()
        report.faults += report.remaining(by_ignore(faults, ignored, analysis.deployment))
        gpus += support_rows(resolutions)
    report.add(division.unmatched())
    if (options.need or options.need_file) and all(share.override for share in division.shares):
        report.add([Unchecked("", "no input is left for --need; put it in an override")])
    if "accept" in command.uses:
        report.accept(deployment, paths)
    return report.build(gpus=tuple(gpus))


def _notes(analysis: Analysis, resolutions: Sequence[Resolution]) -> Iterator[str]:
    build = analysis.build
    if idle := sum(analysis.deployment.arch_selects(image.code) for image in build.all_images) - len(build.images):
        yield f"the code for other GPUs ({plural(idle, 'image')}) was not checked; leave out --machine to check it"
    on_machines = (r for r in resolutions if isinstance(r.machine, Machine))
    floors = ((r.machine, oldest_release(column)) for r in on_machines for column in r.columns)
    if newest := max(
        (floor for machine, floor in floors if floor and not machine.release(floor.runtime)), default=None
    ):
        yield f"the code is known to load from {newest.title} on; --runtime {newest.runtime}-X.Y checks your release"
