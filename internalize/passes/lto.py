"""Full LTO up to its optimizer (llvm/lib/LTO/LTO.cpp): link what prevails, internalize what is not exported."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from ..model import LINKONCE, Decision, Module, Symbol
from .global_dce import follow
from .ir_mover import Mover
from .object_link import LOST_COMDAT
from .symbol_resolution import SymbolResolution, hidden_elsewhere, resolve, table_order

STEP = "LTO"
ODR = ("linkonce_odr", "weak_odr", "available_externally")


def _linked(modules: Sequence[Module], resolution: SymbolResolution, name: str) -> Module:
    # clang -flto writes a summary, and with it the link leaves dead symbols out at once.
    summarized = [module for module in modules if has_summary(module)]
    others = (n for module in modules if not has_summary(module) for n in module.symbols)
    live = live_by_summary(summarized, resolution, others)
    mover = Mover(name)
    for index, module in enumerate(modules):
        source, chosen = _resolved(module, index, resolution)
        wanted = [
            key
            for key in chosen
            if (key in live or not has_summary(module))
            and (source[key].defined_for_linker or not (key in mover.symbols and mover.symbols[key].defined))
        ]
        mover.move(module, source, wanted)
    return mover.finish()


def lto_link(modules: Sequence[Module], name: str) -> tuple[Module, list[Decision]]:
    resolution = resolve(modules)
    linked = _linked(modules, resolution, name)
    decisions = hidden_elsewhere(modules, linked, STEP) + list(resolution_decisions(resolution))
    symbols = dict(linked.symbols)
    for key in resolution.prevailing.keys() & symbols.keys():
        if symbols[key].linkage == "available_externally":
            decisions.append(Decision(key, STEP, "removed", LOST_COMDAT))
        if symbols[key].defined and not resolution.visible_outside(key):
            symbols[key] = symbols[key].internalized()
    dead = (key for key in resolution.prevailing if key not in symbols or not symbols[key].defined)
    decisions += (Decision(key, STEP, "removed", "nothing live refers to it") for key in dead)
    return replace(linked, symbols=symbols), decisions


def has_summary(module: Module) -> bool:
    return "EnableSplitLTOUnit" in module.flags


def is_thin(module: Module) -> bool:
    return has_summary(module) and module.flags.get("ThinLTO", 1) != 0


def live_by_summary(modules: Sequence[Module], resolution: SymbolResolution, roots: Iterable[str] = ()) -> set[str]:
    """computeDeadSymbols. Unlike GlobalDCE it ignores comdats, and follows every copy of a name."""
    if not modules:
        return set()
    refs: dict[str, list[str]] = {}
    preserved = {*roots, *filter(resolution.visible_outside, resolution.prevailing)}
    edges = Edges(modules, resolution)
    lists = []
    for module in modules:
        for name, symbol in module.symbols.items():
            refs.setdefault(name, []).extend(edges.targets(symbol, symbol.refs))
            if symbol.linkage == "appending" and name.startswith("llvm."):
                lists.append(name)
    return follow(refs, [*preserved, *lists]) if preserved else set(refs)


class Edges:
    """If a called name has no summary, and only one local function had that name, the index takes that one."""

    def __init__(self, modules: Sequence[Module], resolution: SymbolResolution) -> None:
        self._resolution = resolution
        self._first: dict[str, Symbol] = {}
        self._mistaken: dict[str, str] = {}
        originals: set[str] = set()
        for module in modules:
            for symbol in (symbol for symbol in module.symbols.values() if symbol.defined):
                original = symbol.source_name
                self._first.setdefault(symbol.name, symbol)
                if original in originals:
                    self._mistaken.pop(original, None)
                elif symbol.name != original and module.base_object(symbol).kind == "function":
                    self._mistaken[original] = symbol.name
                originals.add(original)

    def targets(self, caller: Symbol, names: Collection[str]) -> Collection[str]:
        """These names, and the local functions that the index assumes they mean."""
        if not self._mistaken or not caller.defined:
            return names
        # The loop that changes the edges stops at the first copy of a root.
        is_root = caller.in_symbol_table and self._resolution.visible_outside(caller.name)
        skipped = is_root and self._first[caller.name] is not caller
        return names if skipped else [*names, *filter(None, map(self._mistaken.get, names))]


def resolution_decisions(resolution: SymbolResolution) -> Iterable[Decision]:
    for name in resolution.prevailing:
        if resolution.is_exported(name) and not resolution.visible_outside(name):
            yield Decision(name, STEP, "internalized", "it has no name")
        elif resolution.is_exported(name):
            yield Decision(name, STEP, "preserved", "the shared object exports it")
        elif name in resolution.pinned:
            yield Decision(name, STEP, "preserved", "it is in a used list, or the linker refers to it")
        elif resolution.visibility[name] == "hidden":
            yield Decision(name, STEP, "hidden", "it is hidden, so LTO makes it internal")
        else:
            yield Decision(name, STEP, "discarded", "no address of it matters")


def promoted(symbol: Symbol) -> Symbol:
    """A prevailing linkonce definition becomes weak, so that it is not dropped when unused."""
    if symbol.linkage in LINKONCE:
        return symbol._replace(linkage=symbol.linkage.replace("linkonce", "weak"))
    return symbol


def aliased_objects(module: Module) -> set[str]:
    return {module.base_object(s).name for s in module.symbols.values() if s.kind == "alias"}


def _resolved(module: Module, index: int, resolution: SymbolResolution) -> tuple[dict[str, Symbol], list[str]]:
    """addRegularLTO: the module's symbols after resolution, and those to link."""
    source = dict(module.symbols)
    chosen = []
    aliased = aliased_objects(module)
    lost_comdats = set()
    for symbol in sorted(module.symbols.values(), key=table_order):
        name = symbol.name
        if symbol.linkage == "appending":
            chosen.append(name)
        elif symbol.in_symbol_table:
            # Only one copy of a kernel is compiled, so its K.kd is as visible as that copy.
            source[name] = symbol = symbol if name in resolution.descriptors else resolution.with_visibility(symbol)
            if resolution.prevailing.get(name) == index:
                source[name] = promoted(resolution.as_linked(symbol))
                chosen.append(name)
            elif symbol.kind != "alias" and symbol.linkage in ODR and name not in aliased:
                # An equivalent copy can still be inlined, unless the real one is linked first.
                source[name] = symbol._replace(linkage="available_externally", comdat=None)
                chosen.append(name)
                lost_comdats.add(symbol.comdat)
    for comdat in filter(None, lost_comdats):
        for name in module.comdat_members[comdat]:
            if source[name].kind != "alias":
                source[name] = source[name]._replace(linkage="available_externally", comdat=None)
    return source, chosen
