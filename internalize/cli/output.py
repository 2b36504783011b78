"""Sends a report to the terminal or a file, and diagnostics to stderr."""

from __future__ import annotations

import argparse
import contextlib
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from typing import TextIO

from ..base import log
from ..base.names import printable
from ..base.textio import refuse_to_overwrite, write_atomically
from ..commands.command import Listing
from ..errors import InputError
from ..report.render import render
from ..results import Problem, Report

_LIST_LIMIT, _PIPED_WIDTH = 50, 120


def _send(stream: TextIO | None, name: str, text: str, *, as_utf8: bool = False) -> None:
    if stream is None:
        raise InputError(name, "cannot write to it: it is closed")
    try:
        if as_utf8:
            stream.buffer.write(text.encode())
        else:
            stream.write(text.encode(encoding := stream.encoding or "utf-8", "backslashreplace").decode(encoding))
        stream.flush()
    except OSError as fault:
        # Python would flush again on its way out, and fail again.
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(fault, BrokenPipeError):  # There the reader has seen enough, and the verdict stands.
            raise InputError(name, f"cannot write to it: {fault.strerror}") from None


def say(message: object) -> None:
    _send(sys.stderr, "standard error", f"internalize: {printable(str(message))}\n")


@contextlib.contextmanager
def verbosely() -> Iterator[None]:
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            say(record.getMessage())

    logger, handler = logging.getLogger(log.NAME), Handler()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def last_words(message: object) -> None:
    """The exit status already says that the run failed, even if this cannot be written."""
    with contextlib.suppress(InputError):
        say(f"error: {message}")


def _destination(arguments: argparse.Namespace) -> str | None:
    path: str | None = getattr(arguments, "output", None)
    return None if path == "-" else path


def _stream(arguments: argparse.Namespace) -> tuple[TextIO | None, str]:
    is_jobs = arguments.job and getattr(arguments, "output", None) != "-"
    return (sys.stderr, "standard error") if is_jobs else (sys.stdout, "standard output")


def _wants_colour(arguments: argparse.Namespace) -> bool:
    if arguments.color != "auto":
        return bool(arguments.color == "always")
    plain = _destination(arguments) or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return bool((stream := _stream(arguments)[0]) and stream.isatty()) and not plain


def write(text: str, arguments: argparse.Namespace) -> None:
    if path := _destination(arguments):
        write_atomically(path, text.encode())
    else:  # The other formats are UTF-8 whatever the locale.
        _send(*_stream(arguments), text, as_utf8=arguments.format not in (None, "text"))


def _width() -> int:
    return shutil.get_terminal_size((_PIPED_WIDTH, 0)).columns


def _say_problems(problems: Sequence[Problem], limit: int | None) -> None:
    from ..report.wording import counted

    kinds = counted(problems, limit is not None)
    for problem in kinds[:limit]:
        say(f"error: {problem}")
    if limit and len(kinds) > limit:
        say(f"error: and {len(kinds) - limit:,} more problems; --all shows them")


def show(report: Report, arguments: argparse.Namespace) -> None:
    path = _destination(arguments)
    copies = getattr(arguments, "also_write", ())
    for file in filter(None, (path, *(file for _, file in copies))):
        refuse_to_overwrite(file, (*report.files, *arguments.job, arguments.config or ""))
    for format, file in copies:
        write_atomically(file, render(report, format).encode())
    limit = None if arguments.all else _LIST_LIMIT
    # After a job, the report shares standard error with the job's own output.
    is_inline = bool(arguments.job) and not arguments.output
    if arguments.format in (None, "text"):
        from ..report import text

        page = text.render(
            report, colour=_wants_colour(arguments), limit=None if path else limit, width=None if path else _width(),
            problems=bool(path) or is_inline, verbose=arguments.verbose,
        )  # fmt: skip
        write(f"internalize: {page}" if is_inline else page, arguments)
    else:
        write(render(report, arguments.format), arguments)
    if not is_inline:
        _say_problems(report.problems, limit)
    if path and report.is_gate:
        from ..report.verdict import verdict

        say(f"{verdict(report)}; wrote {path}")


def show_listing(result: Listing, command: str, arguments: argparse.Namespace) -> None:
    from ..report import listing

    write(listing.render(result, command, arguments.format, colour=_wants_colour(arguments)), arguments)


def rank() -> int:
    """Under srun or mpirun."""
    values = (os.environ.get(name, "") for name in ("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"))
    return next((int(value) for value in values if value.isdecimal()), 0)


def _of_this_rank(path: str) -> str:
    """The ranks of one job share a folder. job.json is job.3.json for rank 3."""
    stem, ending = os.path.splitext(path)
    return f"{stem}.{rank()}{ending}" if rank() and path != "-" and not path.startswith("/dev/") else path


def show_after_job(report: Report, arguments: argparse.Namespace) -> None:
    """Nothing that goes wrong here may change the job's exit status."""
    arguments.output = arguments.output and _of_this_rank(arguments.output)
    arguments.also_write = [(format, _of_this_rank(path)) for format, path in arguments.also_write]
    for write_one in (show, _save_record):
        try:
            write_one(report, arguments)
        except Exception as error:
            last_words(error)


def _save_record(report: Report, arguments: argparse.Namespace) -> None:
    if arguments.save:
        from ..jobs import record
        from ..report.json import dumps

        refuse_to_overwrite(path := _of_this_rank(arguments.save), (*report.files, *arguments.job))
        write_atomically(path, dumps(record.document(report)).encode())
