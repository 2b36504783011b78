"""The built-in preserve predicates. Each returns its reason for keeping a symbol, or None."""

from __future__ import annotations

from collections.abc import Callable, Set
from dataclasses import dataclass, field

from ..base.glob import GlobList
from ..base.names import listing
from ..errors import UsageError
from ..facts.releases import RPC_CLIENTS
from ..model import KERNEL_CONVENTIONS, Module, Symbol

# AMDGPU::isEntryFunctionCC. It has neither ptx_kernel nor amdgpu_cs_chain.
_AMDGPU_ENTRIES = frozenset(
    {
        "spir_kernel",
        "amdgpu_kernel",
        *(f"amdgpu_{stage}" for stage in ("vs", "gs", "ps", "cs", "hs", "ls", "es")),
    }
)
_ALL_ENTRIES = _AMDGPU_ENTRIES | KERNEL_CONVENTIONS


@dataclass(frozen=True, kw_only=True)
class Context:
    """What a predicate may consult besides the symbol."""

    module: Module
    """The module as the pass finds it. `module.users` says who refers to whom."""
    needs: Set[str] = frozenset()
    """The names that the host looks up."""
    amdgpu_flag: bool = False
    """Whether this pass is the one that -amdgpu-internalize-symbols adds."""
    _api_list: GlobList = field(default_factory=GlobList)


Predicate = Callable[[Symbol, Context], str | None]
PredicateLike = Predicate | str


def name_of(predicate: PredicateLike) -> str:
    """What a predicate is called in reports. A built-in function has the name that it is registered under."""
    if isinstance(predicate, str):
        return predicate
    if not callable(predicate):
        raise UsageError(
            f"a predicate is a name or a function of a symbol and a context, not {type(predicate).__name__}"
        )
    return str(getattr(predicate, "__name__", type(predicate).__name__)).strip("<>").replace("_", "-")


def entry_points(symbol: Symbol, context: Context) -> str | None:
    """Functions with a kernel or shader calling convention."""
    entries = _AMDGPU_ENTRIES if context.amdgpu_flag else _ALL_ENTRIES
    return f"it is an entry point ({symbol.calling_convention})" if symbol.calling_convention in entries else None


def rpc_client(symbol: Symbol, context: Context) -> str | None:
    """The RPC client that the offload runtime initializes."""
    return "it is the RPC client" if symbol.name in RPC_CLIENTS else None


def sanitizer(symbol: Symbol, context: Context) -> str | None:
    """Functions named __asan_* or __sanitizer_*, which instrumentation calls later."""
    if symbol.kind == "function" and symbol.name.startswith(("__asan_", "__sanitizer_")):
        return "it is a sanitizer function"
    return None


def host_referenced(symbol: Symbol, context: Context) -> str | None:
    """Everything that the host looks up."""
    return "the host looks it up" if symbol.linker_name in context.needs else None


def has_uses(symbol: Symbol, context: Context) -> str | None:
    """Variables and aliases that anything refers to, live or not."""
    users = None if symbol.kind == "function" else context.module.users.get(symbol.name)
    return f"it is used by {listing(users)}" if users else None


def api_list(symbol: Symbol, context: Context) -> str | None:
    """Names that match --keep or --keep-file."""
    pattern = context._api_list.match("" if symbol.is_unnamed else symbol.name)
    return None if pattern is None else f"it matches '{pattern}' in the public API list"


BUILT_IN: dict[str, Predicate] = {
    name_of(predicate): predicate
    for predicate in (entry_points, rpc_client, sanitizer, host_referenced, has_uses, api_list)
}
