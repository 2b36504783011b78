"""Reads a report that `check` or `symbols` saved as JSON."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...base.textio import PathLike, open_binary, read_json, text_of
from ...errors import InputError
from ...model import NestedPath
from ...results import SCHEMA, Finding, Image, NeedResult, SymbolResult

_FACTS = {"fat_binary": int, "language": str, "version": str, "compiler": str, "bundle": int, "indexed": bool}


def is_saved_report(path: PathLike) -> bool:
    if not os.path.isfile(path):
        return False
    with open_binary(path) as file:
        return text_of(file.read(4096)).lstrip().startswith("{")


def read(path: PathLike) -> tuple[list[Image], list[Finding], list[str]]:
    """Its images, its findings, and what it could not check."""
    name = os.fspath(path)
    document: Any = read_json(path)
    try:
        if document["schema"] != SCHEMA:
            raise InputError(
                name, f"report schema {document['schema']!r} is unknown to this release, which reads {SCHEMA}"
            )
        if document.get("command", "check") not in ("check", "runs-on", "symbols"):
            raise InputError(name, "only a report from check or symbols describes a whole build")
        if any(image.get("omitted_needs") for image in document["images"]):
            raise InputError(name, "it was saved with --omit-resolved, and so does not say which names resolved")
        found = [*document["findings"], *(item["finding"] for item in document.get("accepted", ()))]
        inputs = {item["path"] for item in document.get("inputs", ())}
        images = list(_with_fat_binaries([_image(item, _program(item, inputs)) for item in document["images"]]))
        programs = {image.origin: image.program for image in images}
        findings = [
            _finding(item)._replace(file=name, program=programs.get(item.get("origin", "")) or _program(item, inputs))
            for item in found
        ]
        problems = [problem["message"] for problem in document["problems"]]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(name, f"not a report from internalize: {error} is missing or of the wrong type") from None
    if not problems and not any(image.needs or image.symbols for image in images):
        raise InputError(name, "this report lists no needs and no symbols")
    return images, findings, problems


def _origin(label: str) -> NestedPath:
    file, *parts = label.split(" > ")
    return NestedPath(file, tuple(parts))


def _program(item: Any, inputs: set[str]) -> NestedPath:
    """The first reports do not name programs. There it is the input file that an origin starts with."""
    if item.get("program"):
        return _origin(_typed(item["program"], str))
    file, parts = _origin(re.split(", | and ", item["origin"])[0] if item.get("policy") else item.get("origin", ""))
    prefixes = (NestedPath(file, parts[:end]) for end in range(len(parts), 0, -1))
    return next((prefix for prefix in prefixes if str(prefix) in inputs), NestedPath(file))


def _with_fat_binaries(images: list[Image]) -> Iterator[Image]:
    """Nor do they number fat binaries, but the images of one have the same origin up to their own label."""
    numbers: dict[NestedPath | None, int] = {}
    for image in images:
        file, parts = _origin(image.origin)
        end = parts.index(".llvm.offloading") if ".llvm.offloading" in parts else -1
        key = NestedPath(file, parts[:end]) if image.basis == "observed" and parts else None
        program = image.program if key else next(i.program for i in images if i.basis == image.basis)
        guessed = replace(image, program=program, fat_binary=numbers.setdefault(key, len(numbers)))
        yield guessed if image.fat_binary is None else image


def _typed(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(repr(value)[:40])
    return value


def _finding(item: Any) -> Finding:
    keys = ("rule", "severity", "symbol", "arch", "needed_by", "cause", "effect", "fix")
    return Finding(**{key: _typed(item[key], str) for key in keys}, origin=_typed(item.get("origin", ""), str))


def _image(item: Any, program: NestedPath) -> Image:
    needs = (
        NeedResult(
            _typed(n["symbol"], str),
            _typed(n["resolvable"], bool),
            n.get("kind", "any"),
            n.get("source", "host"),
            n.get("needed_by", ""),
        )
        for n in item.get("needs", ())
    )
    rows = (
        SymbolResult(_typed(s["name"], str), s["kind"], s["fate"], _typed(s["exported"], bool), s["reason"])
        for s in item.get("symbols", ())
    )
    return Image(
        origin=_typed(item["origin"], str),
        triple=_typed(item["triple"], str),
        arch=_typed(item["arch"], str),
        basis=item["basis"],
        format=item.get("format", ""),
        policy=item["policy"],
        llvm=item.get("llvm"),
        opt_level=item.get("opt_level"),
        needs=tuple(needs),
        program=program,
        **{key: _typed(item[key], kind) for key, kind in _FACTS.items() if key in item},
        file=_origin(item["origin"]).file,
        symbols=tuple(rows) if "symbols" in item else None,
    )
