"""InternalizePass (llvm/lib/Transforms/IPO/Internalize.cpp).

A symbol stays external if a fixed rule or the policy preserves it. A comdat is decided as a whole.
Everything else becomes internal.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import replace

from ..facts.releases import RPC_CLIENT, LlvmRelease
from ..gpus.triples import family
from ..model import STRUCTOR_LISTS, USED_LISTS, Decision, Module, Symbol

Preserve = Callable[[Symbol], str | None]


def _always_kept(module: Module, release: LlvmRelease) -> dict[str, str]:
    kept = dict.fromkeys(module.members("llvm.used"), "it is in llvm.used")
    guard = "__ssp_canary_word" if "-aix" in module.triple else "__stack_chk_guard"
    for name in (*USED_LISTS, *STRUCTOR_LISTS, "llvm.global.annotations", "__stack_chk_fail", guard):
        kept[name] = "Internalize always keeps this name"
    if release.keeps_nvptx_rpc_client and family(module.triple) == "nvptx":
        kept[RPC_CLIENT] = "Internalize keeps this name on NVPTX"
    return kept


def _must_preserve(symbol: Symbol, always_kept: dict[str, str], policy: Preserve) -> str | None:
    if not symbol.defined:
        return "it is a declaration"
    if symbol.linkage == "available_externally":
        return "it is available_externally"
    if symbol.dll_storage == "dllexport":
        return "it is dllexport"
    if symbol.externally_initialized:
        return "it is externally_initialized"
    if symbol.is_local:
        return None
    return always_kept.get(symbol.name) or policy(symbol)


def _external_comdats(module: Module, policy: Preserve) -> dict[str, tuple[str, str]]:
    """For each comdat that stays, a preserved member and its reason."""
    external = {}
    for comdat, members in module.comdat_members.items():
        for name in members:
            # LLVM fills the always-kept set after this scan, so llvm.used does not save a comdat.
            if reason := _must_preserve(module.symbols[name], {}, policy):
                external[comdat] = name, reason
                break
    return external


def preserved(module: Module, policy: Preserve, release: LlvmRelease) -> list[str]:
    """The definitions that something preserves. Only these and the other members of their comdats stay external."""
    always_kept = _always_kept(module, release)
    return [
        name
        for name, symbol in module.symbols.items()
        if symbol.defined and (symbol.kind == "ifunc" or _must_preserve(symbol, always_kept, policy))
    ]


def internalize(
    module: Module, policy: Preserve, release: LlvmRelease, step: str, refusal: str, only: Container[str] | None = None
) -> tuple[Module, list[Decision]]:
    """`refusal` is the reason given when nothing preserves a symbol. `only` limits what is recorded."""
    always_kept = _always_kept(module, release)
    external = _external_comdats(module, policy)
    symbols, comdats = dict(module.symbols), dict(module.comdats)
    decisions = []
    for name, symbol in module.symbols.items():
        comdat = module.comdat_of(symbol)
        lost = refusal
        if symbol.kind == "ifunc":
            reason: str | None = "Internalize does not touch ifuncs"
        elif comdat is None:
            reason = _must_preserve(symbol, always_kept, policy)
        elif comdat in external:
            member, why = external[comdat]
            reason = why if member == name else f"it shares a comdat with {member}, and of that one: {why}"
        else:
            reason = None
            if name in always_kept:
                lost = f"{always_kept[name]}, but that does not count in a comdat, and {refusal}"
            if symbol.kind != "alias" and len(module.comdat_members[comdat]) == 1:
                symbols[name] = symbol = symbol._replace(comdat=None)
            elif symbol.kind != "alias" and not module.triple.startswith("wasm"):
                comdats[comdat] = "nodeduplicate"
        if symbol.is_local or not symbol.defined:
            continue
        if reason is None:
            symbols[name] = symbol.internalized()
            decisions.append(Decision(name, step, "internalized", lost, tuple(module.users.get(name, ()))))
        elif only is None or name in only:
            decisions.append(Decision(name, step, "preserved", reason))
    return replace(module, symbols=symbols, comdats=comdats), decisions
