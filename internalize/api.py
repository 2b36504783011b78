"""The commands as functions. Each returns a `Report` and prints nothing.

An input that cannot be read becomes one of the report's `problems`. A wrong option, an unreadable
list, log or baseline, and a faulty plugin raise an `InternalizeError`.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from .analysis.project import Project
from .options import Options, PathLike
from .results import Report
from .textio import label, refuse_to_overwrite

_DEFAULTS = Options()

# Each command imports its own analysis, so that a quick check loads no more than it needs.


def check(inputs: Sequence[PathLike], options: Options = _DEFAULTS, *, with_symbols: bool = False) -> Report:
    """Finds the names that the host looks up and cannot resolve. `with_symbols` adds every symbol's fate."""
    from .analysis.check import check

    return _gate(check(Project(inputs, options), symbols=with_symbols), options)


def symbols(
    inputs: Sequence[PathLike],
    options: Options = _DEFAULTS,
    *,
    names: Sequence[str] = (),
    fates: Sequence[str] = (),
) -> Report:
    """Every symbol's fate and its reason, or only those that match the globs in `names` and one of `fates`."""
    from .analysis.check import symbols

    return symbols(Project(inputs, options), names, fates)


def why(symbol: str, inputs: Sequence[PathLike], options: Options = _DEFAULTS) -> Report:
    """The story of each symbol that matches a raw name, a demangled name or a glob."""
    from .analysis.why import why

    return why(Project(inputs, options), symbol)


def compare(inputs: Sequence[PathLike], options: Options = _DEFAULTS, *, policies: Sequence[str] = ()) -> Report:
    """Policies side by side; by default all the built-in ones that fit the target."""
    from .analysis.compare import compare

    return compare(Project(inputs, options), policies)


def apply(
    inputs: Sequence[PathLike],
    options: Options = _DEFAULTS,
    *,
    output: PathLike | None = None,
    keep_file: PathLike | None = None,
) -> Report:
    """Writes the resulting module (text if `output` ends in .ll), the smallest public API list, or both."""
    from .analysis.apply import apply

    return apply(Project(inputs, options), output, keep_file)


def images(inputs: Sequence[PathLike], options: Options = _DEFAULTS, *, extract: PathLike | None = None) -> Report:
    """Lists the device images, and writes them into the folder `extract`."""
    from .analysis.images import images

    return images(Project(inputs, options, keep_data=True), extract)


def diagnose(log: PathLike, inputs: Sequence[PathLike], options: Options = _DEFAULTS) -> Report:
    """Explains the failed look-ups in a runtime log."""
    from .analysis.diagnose import diagnose
    from .analysis.logs import read_log

    failures = read_log(log, options.progress)
    report = diagnose(Project(inputs, options), failures, label(log))
    return replace(report, strict=options.strict, files=(*report.files, os.fspath(log)))


def diff(old: PathLike, new: PathLike, options: Options = _DEFAULTS) -> Report:
    """What the host can no longer resolve. Each side is a file, a directory or a saved JSON report."""
    from .analysis import saved
    from .analysis.check import snapshot
    from .analysis.diff import diff

    def side(path: PathLike) -> Report:
        if not saved.is_saved_report(path):
            return snapshot(Project([path], options))
        report = saved.read(path)
        return replace(report, images=tuple(image for image in report.images if options.selects(image.arch)))

    # A baseline is written for check, so here an entry that matches nothing is not stale.
    return replace(_gate(diff(side(old), side(new), label(old), label(new)), options), stale=())


def _gate(report: Report, options: Options) -> Report:
    report = replace(report, strict=options.strict)
    if options.baseline is None and options.write_baseline is None:
        return report
    from .analysis import baseline

    entries = []
    is_new = options.baseline == options.write_baseline and not os.path.exists(options.baseline or "")
    if options.baseline is not None and not is_new:
        entries = baseline.read(options.baseline)
    if options.write_baseline is not None and report.problems:
        report = replace(report, notes=(*report.notes, "the baseline was not written, because the check is incomplete"))
    elif options.write_baseline is not None:
        refuse_to_overwrite(options.write_baseline, report.files)
        entries = baseline.write(options.write_baseline, report, entries, options.selects)
        report = replace(report, written=(os.fspath(options.write_baseline),))
    paths = (os.fspath(path) for path in (options.baseline, options.write_baseline) if path is not None)
    return replace(baseline.accept(report, entries, options.selects), files=(*report.files, *paths))
