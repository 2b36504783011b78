"""Builds the module model from the text that LLVM prints.

llvmlite has no getter for calling conventions, comdats, initializers or aliases, and walking its
operands is ten times slower than printing. So this reads canonical output only, never a user's text.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import cast

from ..errors import InputError
from ..gpus.processors import MODES, target_id
from ..gpus.triples import processor_in
from ..model import STRUCTOR_LISTS, Code, Kind, Module, Source, Structor, Symbol
from . import metadata
from .syntax import NAME, SECTION_OR_COMDAT, STRING, end_of_operand, globals_in, initializer, operands, parse_name

_LINKAGE = (
    r"(?:(private|internal|available_externally|linkonce_odr|linkonce|weak_odr|weak|common|appending"
    r"|extern_weak|external) )?(dso_local )?(?:(hidden|protected) )?(?:(dllimport|dllexport) )?"
)
_VARIABLE = re.compile(
    rf"@({NAME}) = {_LINKAGE}(thread_local(?:\(\w+\))? )?(?:((?:local_)?unnamed_addr) )?"
    r"((?:addrspace\((\d+)\) )?(externally_initialized )?(global|constant|alias|ifunc) )"
)
_FUNCTION = re.compile(
    rf"de(?:fine|clare) (?:![-\w$.\\]+ !\d+ )*{_LINKAGE}"
    rf'((?:(\w+cc|(?:amdgpu|ptx|spir)_\w+|cc ?\d+) )?[^@"]*(?:{STRING}[^@"]*)*)@({NAME})(?=\()'
)
_AFTER_PARAMETERS = re.compile(r"\) (?:((?:local_)?unnamed_addr)|addrspace)")
_COMDAT = re.compile(rf"\$({NAME}) = comdat (\w+)")
# Strings, comments, debug records and block addresses can hold an @ that is not a use.
_REFERENCE = re.compile(rf"@({NAME})|{STRING}|;.*|#dbg_.*|blockaddress\(@{NAME}")
_PLAIN_REFERENCE = re.compile(r"@([-\w$.]+)")  # With one fixed character to search for, it is ten times as fast.
_METADATA_OPERAND = re.compile(rf"{STRING}|[( ](metadata) ")
_RETURNS_AT_ONCE = re.compile(r"\n(?:\S.*\n)?(?:    #dbg.*\n|  call void @llvm\.pseudoprobe.*\n)*  ret void")
_POINTER = re.compile(r"ptr(?: addrspace\((\d+)\))?")
_CPU = re.compile(r'"target-cpu"="([^"]+)"(?: "target-features"="([^"]*)")?')
_DEVICE_GLOBAL = re.compile(
    r'attributes (#\d+) = \{[^\n]*"sycl-device-global-size"(?:[^\n]*"sycl-unique-id"="([^"\n]*)")?'
)
_HEADER = re.compile(rf"^(source_filename =|target triple =|module asm) ({STRING})", re.M)
_NEXT_LINE = re.compile(r"(?:\n|;.*+\n)*+(.++)\n")  # That is neither blank nor a comment.
_LONGEST_STUB = 64
_SOURCE_NAME = Symbol._fields.index("source_name")
_Alike = dict[tuple[str, str, str], list[object]]
"""A symbol's fields, by the text before the name, the rest of that line, and the body."""


def scan(text: str, unit: str) -> Module:
    source = Source()
    comdats: dict[str, str] = {}
    other: list[str] = []
    alike: _Alike = {}
    text, at = text if text.endswith("\n") else text + "\n", 0
    while found := _NEXT_LINE.match(text, at):
        line, at, symbol = found[1], found.end(), None
        if line.startswith("define "):
            body_end = text.find("\n}\n", at - 1)
            if body_end < 0:
                raise _unexpected(unit, line)
            symbol = _function_like(alike, line, text[at - 1 : body_end + 2], source, unit)
            at = body_end + 3
        elif line.startswith("declare "):
            symbol = _function_like(alike, line, "", source, unit)
        elif line.startswith("@"):
            symbol = _variable(line, source, unit)
        elif comdat := _COMDAT.match(line):
            comdats[parse_name(comdat[1])] = comdat[2]
        else:
            other.append(line)
        if symbol and source.symbols.setdefault(symbol.name, symbol) is not symbol:
            raise _unexpected(unit, line)
    source.preamble = "\n".join(other)
    return _module(source, comdats, unit)


def _unexpected(unit: str, line: str) -> InputError:
    return InputError(unit, f"cannot model this IR: {line[:120]}")


def _module(source: Source, comdats: dict[str, str], unit: str) -> Module:
    header: dict[str, str] = {}
    for key, value in _HEADER.findall(source.preamble):
        header[key] = header[key] + "\n" + parse_name(value) if key in header else parse_name(value)
    for symbol in source.symbols.values():
        for name in symbol.refs:
            if name not in source.symbols:
                raise _unexpected(unit, f"{symbol.name} refers to {name}, which is not declared")
    nodes = metadata.Nodes(source.preamble)
    triple, flags = header.get("target triple =", ""), metadata.module_flags(nodes)
    return Module(
        unit,
        source.symbols,
        triple=triple,
        arch=_target_id(source.preamble, triple, flags),
        comdats=comdats,
        flags=flags,
        source_filename=header.get("source_filename =", ""),
        producer=metadata.producer(nodes),
        offload_info=metadata.offload_info(nodes),
        device_globals=_device_globals(source),
        assembly=header.get("module asm", ""),
    )


def _device_globals(source: Source) -> dict[str, str]:
    ids = dict(_DEVICE_GLOBAL.findall(source.preamble))
    variables = (symbol for symbol in source.symbols.values() if symbol.kind == "variable") if ids else ()
    groups = {symbol.name: symbol.code[0].text.rpartition(" ")[2] for symbol in variables}
    return {name: ids[group] for name, group in groups.items() if group in ids}


def _target_id(preamble: str, triple: str, flags: Mapping[str, int]) -> str:
    """Up to LLVM 23 the functions' attributes have it. Later, the triple and the module flags do."""
    targets = Counter(_CPU.findall(preamble))
    cpu, features = targets.most_common(1)[0][0] if targets else (processor_in(triple), "")
    modes = {feature[1:]: feature[0] for feature in features.split(",") if feature[1:] in MODES}
    modes |= {mode: "+" if flags[f"amdgpu.{mode}"] else "-" for mode in MODES if f"amdgpu.{mode}" in flags}
    return "" if cpu in ("", "generic") else target_id(cpu, modes)


def _references(text: str) -> tuple[str, ...]:
    if "@" not in text:
        return ()
    if "metadata " in text:
        text = _without_metadata_operands(text)
    is_plain = '"' not in text and "#dbg_" not in text and "blockaddress" not in text and "; (" not in text
    tokens = (_PLAIN_REFERENCE if is_plain else _REFERENCE).findall(text)
    return tuple([parse_name(token) for token in dict.fromkeys(tokens) if token])


def _without_metadata_operands(text: str) -> str:
    kept = []
    at = 0
    for match in _METADATA_OPERAND.finditer(text):
        if match[1] and match.start() >= at:
            kept.append(text[at : match.start()])
            at = end_of_operand(text, match.end())
    return " ".join((*kept, text[at:]))


def _section_and_comdat(text: str, name: str) -> tuple[str, str | None]:
    section, comdat = "", None
    if " section " in text or " comdat" in text:
        for quoted, keyword, group in SECTION_OR_COMDAT.findall(text):
            if quoted:
                section = parse_name(quoted)
            elif keyword:
                comdat = parse_name(group) if group else name
    return section, comdat


def _function_like(alike: _Alike, line: str, body: str, source: Source, unit: str) -> Symbol:
    """In a library's outline, thousands of functions differ only in their names. Each kind is scanned once."""
    if len(body) > _LONGEST_STUB or '"' in line or " comdat" in line:
        return _function(line, body, source, unit)
    before, _, rest = line.partition("@")
    token, _, after = rest.partition("(")
    if (fields := alike.get(key := (before, after, body))) is None:
        fields = alike[key] = list(_function(line, body, source, unit))
    fields[0] = fields[_SOURCE_NAME] = parse_name(token)
    return tuple.__new__(Symbol, fields)


def _function(line: str, body: str, source: Source, unit: str) -> Symbol:
    match = _FUNCTION.match(line)
    if not match:
        raise _unexpected(unit, line)
    linkage, dso_local, visibility, dll_storage, lead, convention, token = match.groups("")
    name = parse_name(token)
    header = line[match.end() :]
    section, comdat = _section_and_comdat(header, name)
    after = _AFTER_PARAMETERS.search(header)
    text = header + body
    return Symbol(
        name,
        "function",
        linkage or "external",
        bool(body),
        visibility or "default",
        dll_storage,
        (after and after[1]) or "",
        bool(dso_local),
        convention,
        comdat,
        section,
        refs=_references(text),
        # Debug records, switch cases and the second line of an invoke are indented further.
        instructions=body.count("\n  ") - body.count("\n    ") - body.count("\n  ]"),
        returns_at_once=bool(_RETURNS_AT_ONCE.match(body)),
        unit=unit,
        source_name=name,
        code=(Code(source, lead, text),),
    )


def _variable(line: str, source: Source, unit: str) -> Symbol:
    match = _VARIABLE.match(line)
    if not match:
        raise _unexpected(unit, line)
    token, linkage, dso_local, visibility, dll_storage, lead, unnamed, _, space, external, keyword = match.groups("")
    name = parse_name(token)
    text = line[match.start(8) :]
    section, comdat = _section_and_comdat(text, name)
    kind = cast("Kind", keyword if keyword in ("alias", "ifunc") else "variable")
    return Symbol(
        name,
        kind,
        linkage or "external",
        linkage not in ("external", "extern_weak"),
        visibility or "default",
        dll_storage,
        unnamed,
        bool(dso_local),
        comdat=comdat,
        section=section,
        externally_initialized=bool(external),
        constant=keyword == "constant",
        address_space=_alias_address_space(text) if kind == "alias" else int(space or 0),
        refs=_references(text),
        structors=_structors(text) if name in STRUCTOR_LISTS else (),
        unit=unit,
        source_name=name,
        code=(Code(source, lead, text),),
    )


def _alias_address_space(text: str) -> int:
    start = end_of_operand(text, 0) + 2
    aliasee = text[start : end_of_operand(text, start)]
    at = aliasee.rfind(" to ptr") if aliasee.startswith(("addrspacecast", "inttoptr")) else 0
    pointer = _POINTER.search(aliasee, at)
    return int(pointer[1] or 0) if pointer else 0


def structor(element: str) -> Structor | None:
    """One `{ i32, ptr, ptr } { i32 65535, ptr @function, ptr @key }`."""
    names = globals_in(element)
    return Structor(names[0], names[1] if len(names) > 1 else None) if names else None


def _structors(text: str) -> tuple[Structor, ...]:
    return tuple(filter(None, map(structor, operands(initializer(text), 0))))
