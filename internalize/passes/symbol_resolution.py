"""ld.lld's symbol resolution: which definition prevails, and how visible the name is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..model import USED_LISTS, WEAK_FOR_LINKER, Decision, Module, Symbol

_KINDS = ("function", "variable", "alias", "ifunc")
_VISIBILITY = ("hidden", "protected", "default")
# The code generator may add references to these, so LTO treats them as used.
_RUNTIME_NAMES = ("__stack_chk_guard", "__ssp_canary_word")


def least_visible(first: str, second: str) -> str:
    return min(first, second, key=_VISIBILITY.index)


def table_order(symbol: Symbol) -> int:
    """Sorts a module's symbols as a linker meets them."""
    return -1 if symbol.linkage == "appending" else _KINDS.index(symbol.kind)


def can_be_omitted(symbol: Symbol) -> bool:
    """GlobalValue::canBeOmittedFromSymbolTable: every user has a copy, and none compares addresses."""
    if symbol.linkage != "linkonce_odr":
        return False
    if symbol.kind == "variable" and not symbol.constant:
        return symbol.unnamed_addr == "unnamed_addr"
    return bool(symbol.unnamed_addr)


@dataclass
class SymbolResolution:
    prevailing: dict[str, int] = field(default_factory=dict)
    """For each defined name, the index of the module whose definition wins."""
    visibility: dict[str, str] = field(default_factory=dict)
    descriptors: dict[str, str] = field(default_factory=dict)
    """The visibility of each K.kd, which a hidden declaration of the kernel K does not change."""
    discarded_comdats: list[set[str]] = field(default_factory=list)
    """For each module, the comdats that an earlier one supplied."""
    duplicates: list[tuple[str, int, int]] = field(default_factory=list)
    omittable: set[str] = field(default_factory=set)
    pinned: set[str] = field(default_factory=set)
    """What LTO must keep external though it may be hidden."""

    def is_exported(self, name: str) -> bool:
        return self.visibility[name] != "hidden" and name in self.prevailing and name not in self.omittable

    def with_visibility(self, symbol: Symbol) -> Symbol:
        """The symbol with its visibility after the link. A kernel takes that of its K.kd, which the host looks up."""
        return symbol.with_visibility(self.descriptors.get(symbol.name) or self.visibility[symbol.name])

    def as_linked(self, symbol: Symbol) -> Symbol:
        """lld exports any definition that outlasts LTO, except a common one whose other copies can be omitted."""
        omitted = symbol.linkage == "common" and symbol.name in self.omittable
        return symbol.with_visibility("hidden") if omitted else symbol

    def visible_outside(self, name: str) -> bool:
        """LTO matches the linker's answers to globals by name, so it never keeps an unnamed one such as @0."""
        is_unnamed = name[:1] == "@" and name[1:].isdigit()
        return not is_unnamed and (name in self.pinned or self.is_exported(name))


def _strength(symbol: Symbol) -> int:
    return 1 if symbol.linkage == "common" else 0 if symbol.linkage in WEAK_FOR_LINKER else 2


def resolve(modules: Sequence[Module]) -> SymbolResolution:
    result = SymbolResolution(pinned=set(_RUNTIME_NAMES))
    comdats: set[str] = set()
    for index, module in enumerate(modules):
        offered = {name for name in module.comdat_members if module.comdats[name] != "nodeduplicate"}
        result.discarded_comdats.append(offered & comdats)
        comdats |= offered
        result.pinned.update(name for array in USED_LISTS for name in module.members(array))
        for name, symbol in module.symbols.items():
            if not symbol.in_symbol_table:
                continue
            seen = result.visibility.get(name)
            result.visibility[name] = least_visible(seen, symbol.visibility) if seen else symbol.visibility
            if symbol.defined_for_linker:
                _define(result, modules, index, symbol)
    sections = {name.split("_", 3)[3] for name in result.visibility if name.startswith(("__start_", "__stop_"))}
    if sections:
        result.pinned.update(n for module in modules for n, s in module.symbols.items() if s.section in sections)
    return result


def _define(result: SymbolResolution, modules: Sequence[Module], index: int, symbol: Symbol) -> None:
    name = symbol.name
    if symbol.calling_convention == "amdgpu_kernel":
        result.descriptors[name] = least_visible(result.descriptors.get(name, "default"), symbol.visibility)
    holder = result.prevailing.setdefault(name, index)
    # To lld a common symbol is not yet a definition, so it does not stop a name from being omitted.
    if symbol.linkage != "common" and not can_be_omitted(symbol):
        result.omittable.discard(name)
    elif can_be_omitted(symbol) and (holder == index or modules[holder].symbols[name].linkage == "common"):
        result.omittable.add(name)
    if holder != index:
        old, new = _strength(modules[holder].symbols[name]), _strength(symbol)
        if new > old:
            result.prevailing[name] = index
        elif new == old == 2 and modules[index].comdat_of(symbol) not in result.discarded_comdats[index]:
            result.duplicates.append((name, holder, index))


def hidden_elsewhere(modules: Sequence[Module], linked: Module, step: str) -> list[Decision]:
    """A decision for each visible definition that another file's hidden mention of the name hides."""
    if len(modules) < 2:
        return []
    hiders = {n: s for module in modules for n, s in module.symbols.items() if s.visibility == "hidden"}
    names = {
        name: hiders[name]
        for module in modules
        for name, symbol in module.symbols.items()
        if name in hiders and symbol.defined_for_linker and symbol.visibility != "hidden"
    }
    return [
        Decision(name, step, "hidden", f"{hider.unit} {'defines' if hider.defined else 'declares'} it hidden")
        for name, hider in names.items()
        if name not in linked.symbols or linked.symbols[name].visibility == "hidden"
    ]
