"""Sends a report to the terminal or a file, and diagnostics to stderr."""

from __future__ import annotations

import argparse
import os
import sys

from ..names import printable
from ..report.render import render
from ..results import Report
from ..textio import refuse_to_overwrite, write_atomically

_LIST_LIMIT = 50


def error(message: object) -> None:
    print(f"internalize: error: {printable(str(message))}", file=sys.stderr)


def _destination(arguments: argparse.Namespace) -> str | None:
    path: str | None = getattr(arguments, "output", None)
    return None if path == "-" else path


def _wants_colour(arguments: argparse.Namespace) -> bool:
    if arguments.color != "auto":
        return bool(arguments.color == "always")
    plain = _destination(arguments) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not plain


def write(text: str, arguments: argparse.Namespace) -> None:
    if path := _destination(arguments):
        write_atomically(path, text.encode())
    elif arguments.format in (None, "text"):
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
    else:
        sys.stdout.buffer.write(text.encode())  # These formats are UTF-8 whatever the locale.
    sys.stdout.flush()


def show(report: Report, arguments: argparse.Namespace) -> None:
    path = _destination(arguments)
    if path:
        refuse_to_overwrite(path, (*report.files, arguments.config or ""))
    limit = None if arguments.all else _LIST_LIMIT
    for problem in report.problems[:limit]:
        error(problem)
    if limit and len(report.problems) > limit:
        error(f"and {len(report.problems) - limit:,} more problems; --all shows them")
    if arguments.format in (None, "text"):
        from ..report import text

        write(
            text.render(report, colour=_wants_colour(arguments), limit=None if path else limit, problems=bool(path)),
            arguments,
        )
    else:
        write(render(report, arguments.format), arguments)
    if path and report.command in ("check", "diagnose", "diff"):
        from ..report.wording import summary

        print(f"internalize: {summary(report)}; wrote {printable(path)}", file=sys.stderr)


def show_policies(arguments: argparse.Namespace) -> None:
    from ..policy.policies import DRIVER
    from ..policy.registry import POLICIES, PREDICATES, Entry
    from ..report import catalogue

    policies, predicates = POLICIES.entries(), PREDICATES.entries()
    policies.append(Entry(DRIVER, "whichever of these the compiler driver uses by default", False))
    if arguments.format == "json":
        write(catalogue.render_json(policies, predicates), arguments)
    else:
        write(catalogue.render_text(policies, predicates, colour=_wants_colour(arguments)), arguments)
