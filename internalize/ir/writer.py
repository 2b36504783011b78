"""Prints the model as IR again, with the linkage that the passes gave it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..gpus.triples import family
from ..model import STRUCTOR_LISTS, Code, Module, Source, Symbol
from .scanner import structor
from .syntax import (
    GLOBAL_OR_STRING,
    NAME,
    SECTION_OR_COMDAT,
    STRING,
    end_of_group,
    end_of_operand,
    end_of_type,
    globals_in,
    initializer,
    initializer_span,
    operands,
    parse_name,
    quote,
)

_FUNCTION_ATTRIBUTES = re.compile(r"(?: (?:local_)?unnamed_addr)?(?: addrspace\(\d+\))?(?: #\d+)?")
_BLOCK_ADDRESS = re.compile(rf"blockaddress\(@({NAME}), %{NAME}\)|{STRING}")
_KEYWORD = re.compile(r".*?(?:global|constant) ")


def print_parts(module: Module) -> list[str]:
    """One text for each source that the module's symbols came from.

    With several, every definition is external and every comdat unique, so that LLVM's linker joins
    them without making choices of its own. `rejoined` then restores the linkage.
    """
    by_source: dict[Source, list[tuple[Symbol, Code]]] = {}
    for symbol in module.symbols.values():
        for code in symbol.code:
            by_source.setdefault(code.source, []).append((symbol, code))
    if not by_source:
        return [f'target triple = "{quote(module.triple).strip(chr(34))}"\n']
    joined = len(by_source) > 1
    return [
        _Part(module, source, f"{number}." if joined else None).print(symbols)
        for number, (source, symbols) in enumerate(by_source.items())
    ]


def rejoined(module: Module, linked: Module) -> Module:
    """The module with the code of its linked parts. LLVM's linker leaves out unused declarations."""

    def graft(symbol: Symbol, new: Symbol) -> Symbol:
        stand_ins = dict(zip(new.refs, symbol.refs, strict=False)) if new.kind in ("alias", "ifunc") else None
        return symbol._replace(kind=new.kind, code=(new.code[0]._replace(renames=stand_ins),))

    return module.with_symbols(graft(s, linked.symbols[n]) for n, s in module.symbols.items() if n in linked.symbols)


def zero_initialized(variable: Symbol) -> Symbol:
    [code] = variable.code
    span = initializer_span(code.text)
    text = f"{code.text[: span.start]}zeroinitializer{code.text[span.stop :]}"
    return variable._replace(refs=(), code=(code._replace(text=text),))


def keep_module(link: Sequence[Module], symbols: Iterable[Symbol]) -> str:
    """IR for the same target as `link` that only declares these symbols and lists them in llvm.used."""
    preambles = (code.source.preamble for symbol in link[0].symbols.values() for code in symbol.code)
    lines, members = re.findall(r"(?m)^target .*", next(preambles, "")), []
    for symbol in symbols:
        name, space = quote(symbol.name), symbol.address_space
        is_function = symbol.kind == "function"
        lines.append(f"declare void @{name}()" if is_function else f"@{name} = external addrspace({space}) global i8")
        members.append(f"ptr addrspacecast (ptr addrspace({space}) @{name} to ptr)" if space else f"ptr @{name}")
    if members:
        # LLVM refuses to join lists in different address spaces. On AMDGPU, clang's is in 1.
        spaces = (module.symbols["llvm.used"].address_space for module in link if "llvm.used" in module.symbols)
        space = next(spaces, int(family(link[0].triple) == "amdgpu"))
        array = f"[{len(members)} x ptr] [{', '.join(members)}]"
        lines.append(f'@llvm.used = appending addrspace({space}) global {array}, section "llvm.metadata"')
    return "\n".join(lines) + "\n"


class _Part:
    def __init__(self, module: Module, source: Source, tag: str | None) -> None:
        """`tag` makes names unique to this part, and is None for a module in one part."""
        self._module = module
        self._source = source
        self._tag = tag
        self._comdats: dict[str, str] = {}
        self._stand_ins: dict[str, str] = {}
        self._mentioned: dict[str, str] = {}

    def print(self, symbols: list[tuple[Symbol, Code]]) -> str:
        lines = [self._rename(self._source.preamble, symbols[0][1].renames)]
        lines += (self._print_symbol(symbol, code) for symbol, code in symbols)
        lines += self._stand_ins.values()
        for name in (*self._stand_ins, *(symbol.name for symbol, _ in symbols)):
            self._mentioned.pop(name, None)
        lines += self._foreign_declarations()
        lines += (f"${quote(name)} = comdat {kind}" for name, kind in self._comdats.items())
        return "\n".join(lines) + "\n"

    def _foreign_declarations(self) -> Iterator[str]:
        """What another part defines, and deleted symbols that metadata still names."""
        for name, original in self._mentioned.items():
            symbol = self._source.symbols[original]
            plain = symbol.declaration()._replace(name=name, visibility="default", dll_storage="")
            yield _declaration(plain, symbol.code[0])

    def _rename(self, text: str, renames: Mapping[str, str] | None) -> str:
        def replace(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0]
            original = parse_name(match[1])
            name = renames.get(original, original) if renames else original
            self._mentioned[name] = original
            return "@" + quote(name)

        text = GLOBAL_OR_STRING.sub(replace, text) if "@" in text else text
        return _BLOCK_ADDRESS.sub(self._block_address, text) if "blockaddress" in text else text

    def _block_address(self, match: re.Match[str]) -> str:
        """What LLVM leaves of the address of a block in a deleted function."""
        function = self._module.symbols.get(parse_name(match[1])) if match[1] else None
        return match[0] if not match[1] or (function and function.defined) else "inttoptr (i32 1 to ptr)"

    def _print_symbol(self, symbol: Symbol, code: Code) -> str:
        if not symbol.defined:
            return _declaration(symbol, code)
        if self._tag is not None and symbol.linkage != "appending":
            symbol = symbol._replace(linkage="external")
            code = self._with_own_aliasee(symbol, code)
        text = _kept_structors(symbol, code) if symbol.name in STRUCTOR_LISTS else code.text
        header, newline, body = self._rename(text, code.renames).partition("\n")
        if " comdat" in header:
            header = SECTION_OR_COMDAT.sub(lambda match: self._comdat_clause(symbol, match), header)
        if symbol.kind == "function":
            return f"define {_prefix(symbol)}{code.lead}@{quote(symbol.name)}{header}{newline}{body}"
        unnamed_addr = symbol.unnamed_addr and symbol.unnamed_addr + " "
        return f"@{quote(symbol.name)} = {_prefix(symbol)}{code.lead}{unnamed_addr}{header}"

    def _with_own_aliasee(self, symbol: Symbol, code: Code) -> Code:
        """LLVM cannot link an alias of a declaration, so an aliasee from another part gets a stand-in."""
        target = self._module.symbols[symbol.refs[0]] if symbol.kind in ("alias", "ifunc") and symbol.refs else None
        if target is None or (target.defined and target.code[0].source is self._source):
            return code
        name = f"{self._tag}{target.name}.aliasee"
        self._stand_ins[name] = f"@{quote(name)} = addrspace({target.address_space}) global i8 0"
        return code._replace(renames=dict.fromkeys(globals_in(code.text), name))

    def _comdat_clause(self, symbol: Symbol, match: re.Match[str]) -> str:
        if not match[2]:
            return match[0]
        if symbol.comdat is None:
            return ""
        name = (self._tag or "") + symbol.comdat
        self._comdats[name] = self._module.comdats[symbol.comdat]
        return f"{match[2]}(${quote(name)})"


def _prefix(symbol: Symbol) -> str:
    words = (
        symbol.linkage if symbol.linkage != "external" or not symbol.defined else "",
        "dso_local" if symbol.dso_local else "",
        symbol.visibility if symbol.visibility != "default" else "",
        symbol.dll_storage,
    )
    return "".join(word + " " for word in words if word)


def _declaration(symbol: Symbol, code: Code) -> str:
    name, text = quote(symbol.name), code.text
    if symbol.kind == "function":
        attributes = _FUNCTION_ATTRIBUTES.match(text, end_of_group(text, 0))
        return f"declare {_prefix(symbol)}{code.lead}@{name}{text[: attributes.end() if attributes else 0]}"
    if symbol.kind == "variable":
        keyword = _KEYWORD.match(text)
        shape = text[: end_of_type(text, keyword.end() if keyword else 0)]
        return f"@{name} = {_prefix(symbol)}{code.lead}{shape}"
    start = len(symbol.kind) + 1
    result, end = end_of_type(text, start), end_of_operand(text, start)
    if result < end:
        return f"declare {_prefix(symbol)}{text[start:result]} @{name}{text[result + 1 : end]}"
    return f"@{name} = {_prefix(symbol)}addrspace({symbol.address_space}) global {text[start:end]}"


def _kept_structors(symbol: Symbol, code: Code) -> str:
    """A structor list without the elements that a link or GlobalDCE dropped."""
    renames = code.renames or {}
    wanted = set(symbol.structors)
    elements = operands(initializer(code.text), 0)
    kept = [
        element
        for element in elements
        if (entry := structor(element)) and tuple(name and renames.get(name, name) for name in entry) in wanted
    ]
    if kept == elements:
        return code.text
    head = code.text[: code.text.index("[")]
    return f"{head}[{len(kept)} x {elements[0][: end_of_type(elements[0], 0)]}] [{', '.join(kept)}]"
