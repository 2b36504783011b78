"""The commands as functions. Each returns a `Report` and prints nothing.

An input that cannot be read becomes one of the report's `problems`. A wrong option, an unreadable
list, log or baseline, and a faulty plugin raise an `InternalizeError`.
"""

from .commands.apply import apply
from .commands.check import check
from .commands.compare import compare
from .commands.diagnose import diagnose
from .commands.diff import diff
from .commands.images import images
from .commands.in_memory import Simulation, parse_ir, simulate
from .commands.reduce import reduce
from .commands.runs_on import runs_on
from .commands.symbols import symbols
from .commands.why import why

__all__ = [
    "Simulation", "apply", "check", "compare", "diagnose", "diff", "images", "parse_ir", "reduce", "runs_on",
    "simulate", "symbols", "why",
]  # fmt: skip
