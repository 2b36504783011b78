"""Finds the GPU device symbols that the host looks up and LLVM's Internalize pass removes.

The names in `__all__` are the public API. They load on first use, so that `--help` stays quick.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import (
        Simulation,
        apply,
        check,
        compare,
        diagnose,
        diff,
        images,
        parse_ir,
        reduce,
        runs_on,
        simulate,
        symbols,
        why,
    )
    from .errors import InputError, InternalizeError, PluginError, UsageError
    from .indexes.format import Index, Lookup
    from .model import Module, Symbol
    from .options import Limits, Options
    from .policy.policies import Policy
    from .policy.predicates import Context
    from .policy.registry import get_policy
    from .report.render import render
    from .results import Finding, Image, Report

__version__ = "0.2.0"
__all__ = [
    "Context", "Finding", "Image", "Index", "InputError", "InternalizeError", "Limits", "Lookup", "Module",
    "Options", "PluginError", "Policy", "Report", "Simulation", "Symbol", "UsageError",
    "apply", "check", "compare", "diagnose", "diff", "get_policy", "images", "parse_ir", "reduce", "render",
    "runs_on", "simulate", "symbols", "why",
]  # fmt: skip

_HOMES = ("errors", "model", "options", "results", "indexes.format", "policy.registry", "report.render", "api")


def __getattr__(name: str) -> object:
    if name in __all__:
        for home in _HOMES:
            value = getattr(importlib.import_module(f"{__name__}.{home}"), name, None)
            if getattr(value, "__module__", "").startswith(f"{__name__}."):  # Not functools.reduce, say.
                return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
