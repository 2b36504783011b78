"""The commands as functions. Each returns a `Report` and prints nothing.

An input that cannot be read becomes one of the report's `problems`. A wrong option, an unreadable
list, log or baseline, and a faulty plugin raise an `InternalizeError`.
"""

from __future__ import annotations

import os
from collections.abc import Sequence

from .commands.run import Run
from .options import Options, PathLike
from .results import Report
from .textio import label
from .turns import turn

_DEFAULTS = Options()

# Each command imports its own module, so that a quick check loads no more than it needs.


@turn()
def check(inputs: Sequence[PathLike], options: Options = _DEFAULTS, *, with_symbols: bool = False) -> Report:
    """Finds the names that the host looks up and cannot resolve. `with_symbols` adds every symbol's fate."""
    from .commands.check import check

    return check(Run("check", inputs, options), with_symbols=with_symbols)


@turn()
def symbols(
    inputs: Sequence[PathLike],
    options: Options = _DEFAULTS,
    *,
    names: Sequence[str] = (),
    fates: Sequence[str] = (),
) -> Report:
    """Every symbol's fate and its reason, or only those that match the globs in `names` and one of `fates`."""
    from .commands.symbols import symbols

    return symbols(Run("symbols", inputs, options), names, fates)


@turn()
def why(symbol: str, inputs: Sequence[PathLike], options: Options = _DEFAULTS) -> Report:
    """The story of each symbol that matches a raw name, a demangled name or a glob."""
    from .commands.why import why

    return why(Run("why", inputs, options), symbol)


@turn()
def compare(inputs: Sequence[PathLike], options: Options = _DEFAULTS, *, policies: Sequence[str] = ()) -> Report:
    """Policies side by side; by default all the built-in ones that fit the target."""
    from .commands.compare import compare

    return compare(Run("compare", inputs, options), policies)


@turn()
def apply(
    inputs: Sequence[PathLike],
    options: Options = _DEFAULTS,
    *,
    output: PathLike | None = None,
    keep_file: PathLike | None = None,
    keep_module: PathLike | None = None,
) -> Report:
    """Writes any of the resulting module, the smallest public API list and a keep module. A name in .ll gets text."""
    from .commands.apply import apply

    return apply(Run("apply", inputs, options), output, keep_file, keep_module)


@turn()
def images(inputs: Sequence[PathLike], options: Options = _DEFAULTS, *, extract: PathLike | None = None) -> Report:
    """Lists the device images, and writes them into the folder `extract`."""
    from .commands.images import images

    return images(Run("images", inputs, options, keep_data=True), extract)


@turn()
def diagnose(log: PathLike, inputs: Sequence[PathLike], options: Options = _DEFAULTS) -> Report:
    """Explains the failed look-ups in a runtime log."""
    from .commands.diagnose import diagnose
    from .commands.diagnose.logs import read_log

    failures = read_log(log, options.progress)
    run = Run("diagnose", inputs, options)
    run.files.append(os.fspath(log))
    return diagnose(run, failures, label(log))


@turn()
def diff(old: PathLike, new: PathLike, options: Options = _DEFAULTS) -> Report:
    """What the host can no longer resolve. Each side is a file, a directory or a saved JSON report."""
    from .commands.diff import diff

    return diff(old, new, options)
