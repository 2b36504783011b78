"""From parsed arguments to a call of the library."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Callable

from .. import api
from ..errors import UsageError
from ..options import Limits, Options, declared
from ..results import Report
from ..textio import STDIN

_SEPARATORS = {option.name: option.flag.separators for option in declared() if option.flag.separators}
_SEPARATORS["policies"] = ","


def run(arguments: argparse.Namespace, progress: Callable[[str], None]) -> Report:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    for key in given.keys() & _SEPARATORS:
        given[key] = [item for items in given[key] for item in re.split(f"[{_SEPARATORS[key]}]", items) if item]
    read = [given.get(key) for key in ("log", "old", "new")] + [
        p for key in ("inputs", "need_file", "keep_file", "link_command") for p in given.get(key, ())
    ]
    if read.count(STDIN) > 1:
        raise UsageError("standard input can be read only once")
    if any(":" in name for name in (given.get("policy", ""), *given.get("preserve", ()), *given.get("policies", ()))):
        sys.path.append(os.getcwd())  # Last, so that a file here cannot stand in for an installed module.
    given.setdefault("jobs", len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
    limits = Limits(**{option.name: given[option.name] for option in declared(Limits) if option.name in given})
    chosen = {option.name: given[option.name] for option in declared(Options) if option.name in given}
    options = Options(**chosen, limits=limits, progress=progress)
    inputs = given.get("inputs", [])
    match arguments.command:
        case "check":
            return api.check(inputs, options, with_symbols=arguments.format == "html")
        case "symbols":
            return api.symbols(inputs, options, names=given.get("name", ()), fates=given.get("fate", ()))
        case "why":
            return api.why(arguments.symbol, inputs, options)
        case "compare":
            return api.compare(inputs, options, policies=given.get("policies", ()))
        case "apply":
            return api.apply(
                inputs,
                options,
                output=arguments.module,
                keep_file=arguments.emit_keep_file,
                keep_module=arguments.emit_keep_module,
            )
        case "images":
            return api.images(inputs, options, extract=arguments.extract)
        case "diagnose":
            return api.diagnose(arguments.log, inputs, options)
    return api.diff(arguments.old, arguments.new, options)
