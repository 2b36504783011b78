"""The exceptions that this package raises."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class InternalizeError(Exception):
    """Base class of every error below."""


class UsageError(InternalizeError):
    """An option or setting is wrong, whatever the inputs hold."""


class InputError(InternalizeError):
    """A file, or something inside it, could not be read or written."""

    def __init__(self, origin: object, cause: str) -> None:
        super().__init__(str(origin), cause)
        self.origin = str(origin)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.origin}: {self.cause}" if self.origin else self.cause


class LimitError(InputError):
    """An input is past one of the `Limits`, so the rest of that file is not read."""


class TooNewError(InputError):
    """IR from a newer LLVM than llvmlite holds."""


class PluginError(InternalizeError):
    """A third-party predicate or policy failed to load or raised."""


def attempt(origin: object, read: Callable[[], T]) -> T | InputError:
    """The result of `read`, or its failure as a value, so that one bad part does not stop the others."""
    try:
        return read()
    except InputError as error:
        return error
    except MemoryError:
        return InputError(origin, "out of memory while reading it")
    except RecursionError:
        return InputError(origin, "its containers are nested too deeply to read, whatever --max-depth allows")
